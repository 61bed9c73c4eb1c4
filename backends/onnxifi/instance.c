#include "instance.h"

#include "descriptors.h"
#include "graph.h"

static nt_status check_dtype(const nt_offer *offer, const char *name, nt_dtype dtype)
{
    if (nt_onnxifi_has_dtype(dtype))
        return NT_OK;
    return nt_refuse(offer, "'%s' is %s, which ONNXIFI can't pass", name, nt_dtype_name(dtype));
}

static nt_status check_output(const nt_offer *offer, const nt_value *output, nt_format format)
{
    if (output->rank == NT_UNKNOWN)
        return nt_refuse(offer, "ONNXIFI needs the shape of '%s' before a run", output->name);
    if (format == NT_FORMAT_CAFFE2 && output->quantization && output->quantization->count > 1)
        return nt_refuse(offer, "'%s' has several scales, and an ONNXIFI output has one", output->name);
    return check_dtype(offer, output->name, output->dtype);
}

/* Any of the op's operands may end up at the edge of a partition. */
static nt_status check_operands(const nt_offer *offer, const nt_serialized *model)
{
    const nt_graph *graph = offer->graph;
    nt_status status = NT_OK;
    for (size_t i = 0; status == NT_OK && i < graph->n_inputs; i++)
        status = check_dtype(offer, model->input_names[i], graph->inputs[i]->dtype);
    for (size_t i = 0; status == NT_OK && i < model->n_weights; i++)
        status = check_dtype(offer, model->weight_names[i], model->weights[i]->dtype);
    for (size_t i = 0; status == NT_OK && i < graph->n_outputs; i++)
        status = check_output(offer, graph->outputs[i], model->format);
    return status;
}

/* The other failures are the device's or the library's, and say nothing about the op. */
static bool is_refusal(onnxStatus status)
{
    return status < ONNXIFI_STATUS_NO_SYSTEM_MEMORY && status != ONNXIFI_STATUS_INVALID_ID;
}

static nt_status ask_library(const nt_onnxifi_instance *instance, const nt_offer *offer, nt_string bytes)
{
    onnxStatus answer = instance->library.get_compatibility(instance->id, bytes.size, bytes.data);
    nt_status status = nt_onnxifi_check(offer->host, "onnxGetBackendCompatibility", answer, "");
    return status != NT_OK && is_refusal(answer) ? NT_ERR_UNSUPPORTED : status;
}

static nt_status supports(void *self, const nt_offer *offer)
{
    const nt_onnxifi_instance *instance = self;
    const nt_serialized *model = NULL;
    nt_status status = nt_graph_serialize(offer->graph, instance->serialize_flags, &model);
    if (status == NT_OK)
        status = check_operands(offer, model);
    if (status == NT_OK)
        status = ask_library(instance, offer, model->bytes);
    nt_serialized_release(offer->graph, model);
    return status;
}

/* Each graph has a backend handle of its own. This one shows, before any run, that the device starts. */
static nt_status open_device(void *self, nt_host *host)
{
    static const uint64_t no_properties[] = { ONNXIFI_BACKEND_PROPERTY_NONE };
    const nt_onnxifi_instance *instance = self;
    onnxBackend backend = NULL;
    onnxStatus answer = instance->library.init_backend(instance->id, no_properties, &backend);
    if (answer == ONNXIFI_STATUS_SUCCESS)
        instance->library.release_backend(backend);
    return nt_onnxifi_check(host, "onnxInitBackend", answer, "");
}

static nt_status compile(void *self, const nt_graph *graph, void **program)
{
    const nt_onnxifi_instance *instance = self;
    nt_onnxifi_graph *made = NULL;
    nt_status status =
        nt_onnxifi_graph_create(&instance->library, instance->id, graph, instance->serialize_flags, &made);
    *program = made;
    return status;
}

static nt_status run(void *self, void *program, nt_call *call)
{
    (void)self;
    return nt_onnxifi_run(program, call);
}

static void release(void *self, void *program)
{
    (void)self;
    nt_onnxifi_graph_destroy(program);
}

static void destroy(void *self)
{
    nt_onnxifi_instance *instance = self;
    instance->library.release_id(instance->id);
    nt_onnxifi_close(&instance->library);
    nt_host_free(instance->host, instance);
}

static const nt_option_info *option_at(void *self, size_t index)
{
    static const nt_option_info any = { .struct_size = sizeof any,
                                        .key = "*",
                                        .values = "TEXT",
                                        .default_value = "",
                                        .help = "Any option of the ONNXIFI library" };
    const nt_onnxifi_instance *instance = self;
    return index == 0 && (instance->library.set_option || instance->library.get_option) ? &any : NULL;
}

static nt_status check_option(nt_host *host, const char *function, onnxStatus answer)
{
    nt_status status = nt_onnxifi_check(host, function, answer, "");
    if (answer == ONNXIFI_STATUS_INVALID_NAME)
        return NT_ERR_NOT_FOUND;
    return answer == ONNXIFI_STATUS_UNSUPPORTED_ATTRIBUTE ? NT_ERR_ARGUMENT : status;
}

static nt_status set_option(void *self, nt_host *host, const char *key, const char *value)
{
    const nt_onnxifi_instance *instance = self;
    if (!instance->library.set_option)
        return nt_host_fail(host, NT_ERR_NOT_FOUND, "the library can't set options");
    return check_option(host, "onnxSetOption", instance->library.set_option(key, value));
}

static nt_status get_option(void *self, nt_host *host, const char *key, char *buffer, size_t capacity)
{
    const nt_onnxifi_instance *instance = self;
    if (!instance->library.get_option)
        return nt_host_fail(host, NT_ERR_NOT_FOUND, "the library can't read options");
    size_t length = capacity;
    onnxStatus answer = instance->library.get_option(key, buffer, &length);
    if (answer == ONNXIFI_STATUS_FALLBACK || (answer == ONNXIFI_STATUS_SUCCESS && length >= capacity))
        return nt_host_fail(host, NT_ERR_BACKEND, "the value is longer than %zu bytes", capacity - 1);
    if (answer == ONNXIFI_STATUS_SUCCESS)
        buffer[length] = '\0';
    return check_option(host, "onnxGetOption", answer);
}

/* A library would pad short inputs whether or not that is safe, so it only ever gets a graph's own sizes. */
const nt_backend_vtable nt_onnxifi_vtable = {
    .struct_size = sizeof nt_onnxifi_vtable,
    .core_version = NT_CORE_VERSION,
    .name = "onnxifi",
    .flags = NT_BACKEND_FIXED_SHAPES | NT_BACKEND_NO_EMPTY_TENSORS,
    .supports = supports,
    .compile = compile,
    .run = run,
    .release = release,
    .destroy = destroy,
    .option_at = option_at,
    .set_option = set_option,
    .get_option = get_option,
    .open = open_device,
};
