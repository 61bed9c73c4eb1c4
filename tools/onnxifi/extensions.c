/* The table of extensions, and the two for options. */
#include "server.h"

#define LAST_ERROR_OPTION "last_error"

static onnxStatus set_option(const char *name, const char *value)
{
    if (!name || !value)
        return fail_null("the option's name or value");
    nt_context *ctx = NULL;
    TRY(shared_context(&ctx));
    nt_status status = nt_context_set_option(ctx, name, value);
    if (status == NT_OK || status == NT_ERR_MEMORY)
        return from_core(status);
    return fail(status == NT_ERR_NOT_FOUND ? ONNXIFI_STATUS_INVALID_NAME
                                           : ONNXIFI_STATUS_UNSUPPORTED_ATTRIBUTE,
                "%s", nt_last_error());
}

static onnxStatus get_option(const char *name, char *value, size_t *length)
{
    if (!name || !length)
        return fail_null("the option's name or the length");
    nt_context *ctx = NULL;
    TRY(shared_context(&ctx));
    char kept[4096];
    const char *text = kept;
    if (strcmp(name, LAST_ERROR_OPTION) == 0) {
        text = last_failure();
    } else {
        nt_status status = nt_context_get_option(ctx, name, kept, sizeof kept);
        if (status != NT_OK)
            return fail(status == NT_ERR_NOT_FOUND ? ONNXIFI_STATUS_INVALID_NAME
                                                   : ONNXIFI_STATUS_INTERNAL_ERROR,
                        "%s", nt_last_error());
    }
    size_t capacity = *length;
    *length = strlen(text);
    if (!value || *length >= capacity)
        return ONNXIFI_STATUS_FALLBACK;
    memcpy(value, text, *length + 1);
    return ONNXIFI_STATUS_SUCCESS;
}

/* The one type that any function converts to without a warning. */
typedef void (*any_function)(void);

static const struct {
    const char *name;
    any_function address;
} extensions[] = {
    { "onnxSetIOAndRunGraphFunction", (any_function)set_io_and_run_graph },
    { "onnxWaitEventForFunction", (any_function)wait_event_for },
    { "onnxReleaseTraceEventsFunction", (any_function)release_trace_events },
    { "onnxGetCurrentBatchSizeFunction", (any_function)get_current_batch_size },
    { "onnxSetOptionFunction", (any_function)set_option },
    { "onnxGetOptionFunction", (any_function)get_option },
};

/* Caffe2 looks up those for options with a NULL ID. */
onnxStatus onnxGetExtensionFunctionAddress(onnxBackendID id, const char *name,
                                           onnxExtensionFunctionPointer *out)
{
    if (!name || !out)
        return fail_null("the extension's name or the place for it");
    *out = NULL;
    if (id && !find_device(id))
        return ONNXIFI_STATUS_INVALID_ID;
    for (size_t i = 0; i < sizeof extensions / sizeof extensions[0]; i++) {
        if (strcmp(extensions[i].name, name) == 0) {
            *out = (onnxExtensionFunctionPointer)extensions[i].address;
            return ONNXIFI_STATUS_SUCCESS;
        }
    }
    return fail(ONNXIFI_STATUS_UNIDENTIFIED_NAME, "there is no extension '%s'", name);
}
