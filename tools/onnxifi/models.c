/* The calls that take a model: the compatibility query, and the one that compiles a graph. */
#include <stdlib.h>

#include "server.h"

/* A model, cut for one device. */
typedef struct job {
    const device *device;
    nt_workspace *ws;
    nt_options *options;
    nt_net *net;
    nt_report *report;
    onnxStatus verdict; /* of a query */
} job;

static onnxStatus begin_job(job *j, size_t model_size, const void *model)
{
    if (!model)
        return fail_null("the model");
    if (model_size == 0)
        return fail(ONNXIFI_STATUS_INVALID_SIZE, "the model is empty");
    TRY(from_core(nt_workspace_create(j->device->ctx, &j->ws)));
    TRY(from_core(nt_options_create(j->device->ctx, &j->options)));
    TRY(from_core(nt_options_set(j->options, "use_costs", "0"))); /* the client chooses what to offload */
    TRY(from_core(nt_options_set(j->options, "strict_compile", "1"))); /* falling back is the caller's job */
    return from_core(nt_options_set(j->options, "backends", j->device->name));
}

static onnxStatus cut(job *j, size_t model_size, const void *model, nt_weight_supplier supply)
{
    nt_source source = { .data = model, .size = model_size };
    TRY(from_core(nt_net_load_onnxifi(j->ws, &source, supply, j, &j->net)));
    return from_core(nt_transform_with(j->ws, j->net, NULL, NULL, j->options, &j->report));
}

static void end_job(job *j)
{
    nt_report_release(j->report);
    nt_net_release(j->net);
    nt_options_release(j->options);
    nt_workspace_release(j->ws);
}

static void free_zeros(void *user, void *data)
{
    (void)user;
    free(data);
}

/* A query has no weights, and a backend may take an op only if they are constants. Zeros stand in, from
 * calloc so that a large table takes no pages. Plain integers may decide a shape, so they stay unknown. */
static nt_status stand_in_for_weight(void *user, const nt_bound_shape *shape)
{
    const job *j = user;
    if (!shape->quantization && (shape->dtype == NT_INT32 || shape->dtype == NT_INT64))
        return NT_OK;
    size_t bytes = nt_dtype_bytes(shape->dtype, 1);
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] > 0 && (uint64_t)shape->dims[axis] > PTRDIFF_MAX / (bytes + 1))
            return NT_OK;
        bytes *= (size_t)shape->dims[axis];
    }
    nt_tensor_memory zeros = {
        .struct_size = sizeof zeros, .data = calloc(bytes + 1, 1), .capacity = bytes, .release = free_zeros
    };
    if (!zeros.data)
        return NT_OK;
    nt_tensor *tensor = NULL;
    nt_status status =
        nt_tensor_wrap_memory(j->device->ctx, shape->dtype, shape->rank, shape->dims, &zeros, &tensor);
    if (status != NT_OK) {
        free(zeros.data);
        return status;
    }
    status = nt_tensor_set_quantization(tensor, shape->quantization);
    if (status == NT_OK)
        status = nt_workspace_set(j->ws, shape->name, tensor);
    nt_tensor_release(tensor);
    return status;
}

static void refuse_op(void *user, const nt_net_op *op, const char *reason)
{
    job *j = user;
    if (j->verdict == ONNXIFI_STATUS_SUCCESS)
        j->verdict = fail(ONNXIFI_STATUS_UNSUPPORTED_OPERATOR, "%s: %s", op->type, reason);
}

/* "cpu" stands for the host too, so it takes all that the library runs. */
static onnxStatus judge(job *j, size_t model_size, const void *model)
{
    TRY(begin_job(j, model_size, model));
    TRY(cut(j, model_size, model, stand_in_for_weight));
    if (strcmp(j->device->name, "cpu") == 0) {
        TRY(from_core(nt_net_each_unsupported_op(j->ws, j->net, refuse_op, j)));
        return j->verdict;
    }
    for (size_t i = 0; i < nt_report_op_count(j->report); i++) {
        const nt_placement *op = nt_report_op_at(j->report, i);
        if (op->place == NT_PLACE_HOST)
            return fail(ONNXIFI_STATUS_UNSUPPORTED_OPERATOR, "%s: %s", op->type, op->reason);
    }
    return ONNXIFI_STATUS_SUCCESS;
}

onnxStatus onnxGetBackendCompatibility(onnxBackendID id, size_t model_size, const void *model)
{
    job j = { .device = find_device(id) };
    if (!j.device)
        return ONNXIFI_STATUS_INVALID_ID;
    onnxStatus status = judge(&j, model_size, model);
    end_job(&j);
    return status;
}

static onnxStatus copy_weight(const job *j, const onnxTensorDescriptorV1 *descriptor)
{
    buffer given;
    nt_tensor *copy = NULL;
    TRY(buffer_read(descriptor, &given));
    TRY(buffer_to_tensor(j->device->ctx, &given, true, &copy));
    onnxStatus status = from_core(nt_workspace_set(j->ws, descriptor->name, copy));
    nt_tensor_release(copy);
    return status;
}

static onnxStatus compile(job *j, size_t model_size, const void *model, uint32_t n_weights,
                          const onnxTensorDescriptorV1 *weights, onnxGraph *out)
{
    if (n_weights > 0 && !weights)
        return fail_null("the list of weights");
    TRY(begin_job(j, model_size, model));
    for (size_t i = 0; i < n_weights; i++)
        TRY(copy_weight(j, &weights[i]));
    TRY(cut(j, model_size, model, NULL));
    nt_predictor *predictor = NULL;
    TRY(from_core(nt_predictor_create(j->ws, j->net, j->options, &predictor)));
    onnxStatus status = graph_create(j->device->ctx, predictor, out);
    if (status != ONNXIFI_STATUS_SUCCESS)
        nt_predictor_release(predictor);
    return status;
}

onnxStatus onnxInitGraph(onnxBackend backend, const uint64_t *properties, size_t model_size,
                         const void *model, uint32_t weight_count, const onnxTensorDescriptorV1 *weights,
                         onnxGraph *out, uint32_t max_seq_length, void *deferred_weight_reader)
{
    (void)max_seq_length;         /* the model's shapes hold the bounds */
    (void)deferred_weight_reader; /* only an offline weight needs it, and that is refused */
    if (!out)
        return fail_null("the place for the graph");
    *out = NULL;
    if (!is_handle(backend, HANDLE_BACKEND))
        return fail(ONNXIFI_STATUS_INVALID_BACKEND, "that is not a backend");
    if (properties && *properties != ONNXIFI_GRAPH_PROPERTY_NONE)
        return fail(ONNXIFI_STATUS_UNSUPPORTED_PROPERTY, "no graph property is supported");
    job j = { .device = ((const server_backend *)backend)->device };
    onnxStatus status = compile(&j, model_size, model, weight_count, weights, out);
    end_job(&j);
    return report("onnxInitGraph", status);
}
