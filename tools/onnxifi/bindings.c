/* Checks the client's inputs and outputs against a predictor's, and runs it on them. */
#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "server.h"

typedef struct slot {
    const nt_port *port;
    buffer buffer;
    nt_tensor *tensor; /* of an input, on the client's memory */
} slot;

struct bindings {
    atomic_size_t references;
    nt_context *ctx;
    nt_predictor *predictor;
    size_t n_inputs;
    size_t count;
    slot slots[]; /* the inputs, and then the outputs */
};

static const nt_port *find_port(const nt_predictor *predictor, bool is_input, const char *name)
{
    for (size_t i = 0;; i++) {
        const nt_port *port =
            is_input ? nt_predictor_input_at(predictor, i) : nt_predictor_output_at(predictor, i);
        if (!port || strcmp(port->name, name) == 0)
            return port;
    }
}

/* Caffe2 declares indices as int64, whatever it then passes. */
static bool needs_widening(const slot *input)
{
    return input->port->dtype == NT_INT64 && input->buffer.dtype == NT_INT32;
}

static onnxStatus check_input_shape(const nt_port *port, const buffer *given)
{
    if (port->rank != NT_UNKNOWN && port->rank != given->rank)
        return fail(ONNXIFI_STATUS_MISMATCHING_SHAPE, "input '%s' has %d axes, but the model has %d",
                    port->name, given->rank, port->rank);
    for (int axis = 0; axis < port->rank; axis++) {
        bool is_fixed = port->dims[axis] != NT_UNKNOWN;
        int64_t limit = is_fixed || !port->bounds ? port->dims[axis] : port->bounds[axis];
        if (is_fixed ? given->dims[axis] != limit : limit != NT_UNKNOWN && given->dims[axis] > limit)
            return fail(ONNXIFI_STATUS_MISMATCHING_SHAPE,
                        "axis %d of input '%s' is %" PRId64 ", but the model takes %s %" PRId64, axis,
                        port->name, given->dims[axis], is_fixed ? "only" : "at most", limit);
    }
    return ONNXIFI_STATUS_SUCCESS;
}

static onnxStatus bind_slot(bindings *b, size_t index, const onnxTensorDescriptorV1 *descriptor)
{
    slot *s = &b->slots[index];
    bool is_input = index < b->n_inputs;
    const char *role = is_input ? "input" : "output";
    TRY(buffer_read(descriptor, &s->buffer));
    s->port = find_port(b->predictor, is_input, descriptor->name);
    if (!s->port)
        return fail(ONNXIFI_STATUS_UNIDENTIFIED_NAME, "the model has no %s '%s'", role, descriptor->name);
    for (size_t i = is_input ? 0 : b->n_inputs; i < index; i++) {
        if (b->slots[i].port == s->port)
            return fail(ONNXIFI_STATUS_INVALID_NAME, "%s '%s' is given twice", role, descriptor->name);
    }
    nt_dtype dtype = s->port->dtype;
    if (dtype != NT_UNDEFINED && dtype != s->buffer.dtype && !(is_input && needs_widening(s)))
        return fail(ONNXIFI_STATUS_MISMATCHING_DATATYPE, "%s '%s' is described as %s, but is %s", role,
                    descriptor->name, nt_dtype_name(s->buffer.dtype), nt_dtype_name(dtype));
    if (!is_input)
        return ONNXIFI_STATUS_SUCCESS;
    TRY(check_input_shape(s->port, &s->buffer));
    return buffer_to_tensor(b->ctx, &s->buffer, false, &s->tensor);
}

onnxStatus bindings_create(nt_context *ctx, nt_predictor *predictor, uint32_t n_inputs,
                           const onnxTensorDescriptorV1 *inputs, uint32_t n_outputs,
                           const onnxTensorDescriptorV1 *outputs, bindings **created)
{
    if ((n_inputs > 0 && !inputs) || (n_outputs > 0 && !outputs))
        return fail_null("the list of inputs or outputs");
    if (n_inputs > nt_predictor_input_count(predictor) || n_outputs > nt_predictor_output_count(predictor))
        return fail(ONNXIFI_STATUS_UNIDENTIFIED_NAME, "the model has only %zu inputs and %zu outputs",
                    nt_predictor_input_count(predictor), nt_predictor_output_count(predictor));
    size_t count = (size_t)n_inputs + n_outputs;
    bindings *b = calloc(1, sizeof *b + count * sizeof(slot));
    if (!b)
        return fail_memory();
    atomic_init(&b->references, 1);
    b->ctx = ctx;
    b->predictor = predictor;
    b->n_inputs = n_inputs;
    b->count = count;
    for (size_t i = 0; i < count; i++) {
        onnxStatus status = bind_slot(b, i, i < n_inputs ? &inputs[i] : &outputs[i - n_inputs]);
        if (status != ONNXIFI_STATUS_SUCCESS) {
            bindings_release(b);
            return status;
        }
    }
    *created = b;
    return ONNXIFI_STATUS_SUCCESS;
}

bindings *bindings_retain(bindings *b)
{
    atomic_fetch_add(&b->references, 1);
    return b;
}

void bindings_release(bindings *b)
{
    if (!b || atomic_fetch_sub(&b->references, 1) > 1)
        return;
    for (size_t i = 0; i < b->n_inputs; i++)
        nt_tensor_release(b->slots[i].tensor);
    free(b);
}

int64_t bindings_batch_size(const bindings *b)
{
    for (size_t i = 0; i < b->n_inputs; i++) {
        const nt_port *port = b->slots[i].port;
        if (port->rank > 0 && port->dim_names && port->dim_names[0] &&
            strcmp(port->dim_names[0], "batch") == 0)
            return b->slots[i].buffer.dims[0];
    }
    return b->n_inputs > 0 && b->slots[0].buffer.rank > 0 ? b->slots[0].buffer.dims[0] : 1;
}

static onnxStatus run_with(const bindings *b, nt_binding *tensors)
{
    for (size_t i = 0; i < b->count; i++) {
        const slot *s = &b->slots[i];
        tensors[i].name = s->port->name;
        if (s->tensor && needs_widening(s))
            TRY(widen_indices(b->ctx, nt_tensor_view(s->tensor), &tensors[i].tensor));
        else if (s->tensor)
            tensors[i].tensor = nt_tensor_retain(s->tensor);
    }
    nt_status status = nt_predictor_run(b->predictor, tensors, b->n_inputs, tensors + b->n_inputs,
                                        b->count - b->n_inputs, NULL);
    if (status == NT_ERR_ARGUMENT)
        return fail(ONNXIFI_STATUS_MISMATCHING_SHAPE, "%s", nt_last_error());
    TRY(from_core(status));
    for (size_t i = b->n_inputs; i < b->count; i++)
        TRY(buffer_write(&b->slots[i].buffer, tensors[i].name, nt_tensor_view(tensors[i].tensor)));
    return ONNXIFI_STATUS_SUCCESS;
}

onnxStatus bindings_run(const bindings *b)
{
    nt_binding *tensors = calloc(b->count + 1, sizeof *tensors);
    if (!tensors)
        return fail_memory();
    onnxStatus status = run_with(b, tensors);
    for (size_t i = 0; i < b->count; i++)
        nt_tensor_release(tensors[i].tensor);
    free(tensors);
    return status;
}
