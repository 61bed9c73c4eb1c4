/* Backend IDs, what they say of themselves, and the backends that are made from them. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "server.h"

#define PLUGINS_VARIABLE "NETTRANSFORM_ONNXIFI_PLUGINS"

enum {
    DEVICE_TEXT_SIZE = 64 /* the buffer that Caffe2 offers */
};

/* Options have no handle, and clients release IDs that their graphs still use, so this is never freed. */
static struct {
    pthread_mutex_t lock;
    nt_context *ctx; /* once it is set, nothing here changes */
    device *devices;
    size_t count;
} shared = { .lock = PTHREAD_MUTEX_INITIALIZER };

/* `list` is "PLUGIN[:KEY=VALUE,...];...", and is cut up in place. */
static onnxStatus load_each_plugin(nt_context *ctx, char *list)
{
    char *rest = NULL;
    for (char *name = strtok_r(list, ";", &rest); name; name = strtok_r(NULL, ";", &rest)) {
        char *arguments = strchr(name, ':');
        if (arguments)
            *arguments++ = '\0';
        if (nt_plugin_load(ctx, name, arguments, NULL) != NT_OK)
            return fail(ONNXIFI_STATUS_BACKEND_UNAVAILABLE, PLUGINS_VARIABLE ": %s", nt_last_error());
    }
    return ONNXIFI_STATUS_SUCCESS;
}

static onnxStatus load_plugins(nt_context *ctx)
{
    const char *variable = secure_getenv(PLUGINS_VARIABLE);
    char *list = strdup(variable ? variable : "");
    if (!list)
        return fail_memory();
    onnxStatus status = load_each_plugin(ctx, list);
    free(list);
    return status;
}

/* Clients take the first ID, so "cpu", which a context has first, goes last. */
static onnxStatus list_devices(nt_context *ctx)
{
    TRY(load_plugins(ctx));
    size_t count = 1;
    while (nt_backend_at(ctx, count))
        count++;
    shared.devices = calloc(count, sizeof *shared.devices);
    if (!shared.devices)
        return fail_memory();
    for (size_t i = 0; i < count; i++)
        shared.devices[i] = (device){ ctx, nt_backend_at(ctx, (i + 1) % count)->name };
    shared.count = count;
    return ONNXIFI_STATUS_SUCCESS;
}

static onnxStatus set_up(void)
{
    nt_context *ctx = NULL;
    TRY(from_core(nt_context_create(NULL, &ctx)));
    onnxStatus status = list_devices(ctx);
    if (status == ONNXIFI_STATUS_SUCCESS)
        shared.ctx = ctx;
    else
        nt_context_release(ctx);
    return status;
}

onnxStatus shared_context(nt_context **ctx)
{
    pthread_mutex_lock(&shared.lock);
    onnxStatus status = shared.ctx ? ONNXIFI_STATUS_SUCCESS : report("libonnxifi.so", set_up());
    *ctx = shared.ctx;
    pthread_mutex_unlock(&shared.lock);
    return status;
}

const device *find_device(onnxBackendID id)
{
    const device *found = NULL;
    pthread_mutex_lock(&shared.lock);
    for (size_t i = 0; i < shared.count && !found; i++)
        found = id == &shared.devices[i] ? id : NULL;
    pthread_mutex_unlock(&shared.lock);
    if (!found)
        fail(ONNXIFI_STATUS_INVALID_ID, "that is not a backend ID");
    return found;
}

onnxStatus onnxGetBackendIDs(onnxBackendID *ids, size_t *count)
{
    if (!count)
        return fail_null("the count");
    size_t capacity = ids ? *count : 0;
    *count = 0;
    nt_context *ctx = NULL;
    TRY(shared_context(&ctx));
    *count = shared.count;
    if (!ids || capacity < shared.count)
        return ONNXIFI_STATUS_FALLBACK;
    for (size_t i = 0; i < shared.count; i++)
        ids[i] = &shared.devices[i];
    return ONNXIFI_STATUS_SUCCESS;
}

onnxStatus onnxReleaseBackendID(onnxBackendID id)
{
    return find_device(id) ? ONNXIFI_STATUS_SUCCESS : ONNXIFI_STATUS_INVALID_ID;
}

static const char *text_info(const device *d, onnxBackendInfo what, char scratch[DEVICE_TEXT_SIZE])
{
    switch (what) {
    case ONNXIFI_BACKEND_NAME:
        return d->name;
    case ONNXIFI_BACKEND_VENDOR:
        return "libnettransform";
    case ONNXIFI_BACKEND_VERSION:
        return nt_version();
    case ONNXIFI_BACKEND_EXTENSIONS:
        return "onnxSetIOAndRunGraphFunction onnxWaitEventForFunction onnxReleaseTraceEventsFunction "
               "onnxGetCurrentBatchSizeFunction onnxSetOptionFunction onnxGetOptionFunction";
    case ONNXIFI_BACKEND_DEVICE:
        /* Caffe2 sends NetDefs to the first device that has its name. */
        (void)snprintf(scratch, DEVICE_TEXT_SIZE, "Caffe2 and ONNX on %s", d->name);
        return scratch;
    case ONNXIFI_BACKEND_ONNX_IR_VERSION:
        return "3 4 5 6 7 8 9 10 11 12 13";
    case ONNXIFI_BACKEND_OPSET_VERSION:
        return "ai.onnx:27";
    default:
        return NULL;
    }
}

static bool number_info(const device *d, onnxBackendInfo what, uint64_t *number)
{
    switch (what) {
    case ONNXIFI_BACKEND_ONNXIFI_VERSION:
        *number = UINT64_C(1) << 32;
        return true;
    case ONNXIFI_BACKEND_DEVICE_TYPE:
        *number = strcmp(d->name, "cpu") == 0 ? ONNXIFI_DEVICE_TYPE_CPU : ONNXIFI_DEVICE_TYPE_HETEROGENEOUS;
        return true;
    case ONNXIFI_BACKEND_CAPABILITIES:
        *number = ONNXIFI_CAPABILITY_THREAD_SAFE | ONNXIFI_CAPABILITY_SYMBOLIC_BATCH_SIZE |
                  ONNXIFI_CAPABILITY_SYMBOLIC_SIZE_TENSORS | ONNXIFI_CAPABILITY_VARIABLE_BATCH_SIZE;
        return true;
    case ONNXIFI_BACKEND_INIT_PROPERTIES:
    case ONNXIFI_BACKEND_GRAPH_INIT_PROPERTIES:
    case ONNXIFI_BACKEND_MEMORY_TYPES:
    case ONNXIFI_BACKEND_SYNCHRONIZATION_TYPES:
        *number = 0; /* host memory and events have no bit */
        return true;
    case ONNXIFI_BACKEND_MEMORY_SIZE:
        *number = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
        return true;
    case ONNXIFI_BACKEND_MAX_GRAPH_SIZE:
    case ONNXIFI_BACKEND_MAX_GRAPH_COUNT:
        *number = UINT64_MAX;
        return true;
    default:
        return false;
    }
}

onnxStatus onnxGetBackendInfo(onnxBackendID id, onnxBackendInfo what, void *value, size_t *size)
{
    const device *d = find_device(id);
    if (!d)
        return ONNXIFI_STATUS_INVALID_ID;
    if (!size)
        return fail_null("the size");
    char scratch[DEVICE_TEXT_SIZE];
    uint64_t number = 0;
    const char *text = text_info(d, what, scratch);
    if (!text && !number_info(d, what, &number))
        return fail(ONNXIFI_STATUS_UNSUPPORTED_ATTRIBUTE, "backend information %d is not known", (int)what);
    size_t capacity = *size;
    *size = text ? strlen(text) + 1 : sizeof number;
    if (!value || capacity < *size)
        return ONNXIFI_STATUS_FALLBACK;
    memcpy(value, text ? (const void *)text : &number, *size);
    return ONNXIFI_STATUS_SUCCESS;
}

onnxStatus onnxInitBackend(onnxBackendID id, const uint64_t *properties, onnxBackend *out)
{
    if (!out)
        return fail_null("the place for the backend");
    *out = NULL;
    const device *d = find_device(id);
    if (!d)
        return ONNXIFI_STATUS_INVALID_ID;
    /* These two are advice, which no result depends on. */
    for (; properties && *properties != ONNXIFI_BACKEND_PROPERTY_NONE; properties += 2) {
        if (*properties != ONNXIFI_BACKEND_PROPERTY_OPTIMIZATION &&
            *properties != ONNXIFI_BACKEND_PROPERTY_LOG_LEVEL)
            return fail(ONNXIFI_STATUS_UNSUPPORTED_PROPERTY, "a backend property is not supported");
    }
    server_backend *made = malloc(sizeof *made);
    if (!made)
        return fail_memory();
    *made = (server_backend){ HANDLE_BACKEND, d };
    *out = made;
    return ONNXIFI_STATUS_SUCCESS;
}

onnxStatus onnxReleaseBackend(onnxBackend backend)
{
    if (!is_handle(backend, HANDLE_BACKEND))
        return fail(ONNXIFI_STATUS_INVALID_BACKEND, "that is not a backend");
    free(backend);
    return ONNXIFI_STATUS_SUCCESS;
}
