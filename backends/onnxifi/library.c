#include "library.h"

#include <dlfcn.h>

typedef struct symbol {
    const char *name;
    void *slot; /* a function pointer */
} symbol;

static bool resolve(void *handle, symbol wanted)
{
    void *address = dlsym(handle, wanted.name);
    memcpy(wanted.slot, (const void *)&address, sizeof address);
    return address != NULL;
}

nt_status nt_onnxifi_open(nt_host *host, const char *path, nt_onnxifi_library *library)
{
    /* It stays mapped, as ONNXIFI has no call that stops a library's threads. */
    *library = (nt_onnxifi_library){ .handle = dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE) };
    if (!library->handle)
        return nt_host_fail(host, NT_ERR_IO, "can't load the ONNXIFI library: %s", dlerror());
    const symbol required[] = {
        { "onnxGetBackendIDs", (void *)&library->get_ids },
        { "onnxReleaseBackendID", (void *)&library->release_id },
        { "onnxGetBackendInfo", (void *)&library->get_info },
        { "onnxGetBackendCompatibility", (void *)&library->get_compatibility },
        { "onnxInitBackend", (void *)&library->init_backend },
        { "onnxReleaseBackend", (void *)&library->release_backend },
        { "onnxInitEvent", (void *)&library->init_event },
        { "onnxSignalEvent", (void *)&library->signal_event },
        { "onnxGetEventState", (void *)&library->get_event_state },
        { "onnxWaitEvent", (void *)&library->wait_event },
        { "onnxReleaseEvent", (void *)&library->release_event },
        { "onnxInitGraph", (void *)&library->init_graph },
        { "onnxSetGraphIO", (void *)&library->set_graph_io },
        { "onnxRunGraph", (void *)&library->run_graph },
        { "onnxReleaseGraph", (void *)&library->release_graph },
    };
    for (size_t i = 0; i < sizeof required / sizeof *required; i++) {
        if (!resolve(library->handle, required[i])) {
            nt_onnxifi_close(library);
            return nt_host_fail(host, NT_ERR_BACKEND, "'%s' is not an ONNXIFI library: it has no %s", path,
                                required[i].name);
        }
    }
    resolve(library->handle, (symbol){ "onnxGetExtensionFunctionAddress", (void *)&library->get_extension });
    return NT_OK;
}

void nt_onnxifi_close(nt_onnxifi_library *library)
{
    dlclose(library->handle);
    library->handle = NULL;
}

static void find_extension(const nt_onnxifi_library *library, onnxBackendID id, symbol wanted)
{
    onnxExtensionFunctionPointer function = NULL;
    if (library->get_extension &&
        library->get_extension(id, wanted.name, &function) == ONNXIFI_STATUS_SUCCESS)
        memcpy(wanted.slot, (const void *)&function, sizeof function);
}

void nt_onnxifi_find_extensions(nt_onnxifi_library *library, onnxBackendID id)
{
    find_extension(library, id, (symbol){ "onnxSetIOAndRunGraphFunction", (void *)&library->set_io_and_run });
    find_extension(library, id, (symbol){ "onnxWaitEventForFunction", (void *)&library->wait_event_for });
    /* Options belong to the whole library. */
    find_extension(library, NULL, (symbol){ "onnxSetOptionFunction", (void *)&library->set_option });
    find_extension(library, NULL, (symbol){ "onnxGetOptionFunction", (void *)&library->get_option });
}

typedef struct status_name {
    onnxStatus code;
    const char *name;
    const char *meaning;
} status_name;

#define STATUS(name, meaning)                                                                                \
    {                                                                                                        \
        ONNXIFI_STATUS_##name, #name, meaning                                                                \
    }

static const status_name status_names[] = {
    STATUS(FALLBACK, "it could only emulate this"),
    STATUS(INVALID_ID, "it doesn't know the backend id"),
    STATUS(INVALID_SIZE, "a size is wrong"),
    STATUS(INVALID_POINTER, "a pointer is missing"),
    STATUS(INVALID_PROTOBUF, "it can't parse the model"),
    STATUS(INVALID_MODEL, "it finds the model invalid"),
    STATUS(INVALID_BACKEND, "it doesn't know the backend"),
    STATUS(INVALID_GRAPH, "it doesn't know the graph"),
    STATUS(INVALID_EVENT, "it doesn't know the event"),
    STATUS(INVALID_STATE, "the call came at the wrong time"),
    STATUS(INVALID_NAME, "it doesn't know a name"),
    STATUS(INVALID_SHAPE, "a shape is invalid"),
    STATUS(INVALID_DATATYPE, "a type is invalid"),
    STATUS(INVALID_MEMORY_TYPE, "the kind of memory is invalid"),
    STATUS(INVALID_MEMORY_LOCATION, "a buffer's address is invalid"),
    STATUS(INVALID_FENCE_TYPE, "the kind of fence is invalid"),
    STATUS(INVALID_PROPERTY, "a property is invalid"),
    STATUS(UNSUPPORTED_TAG, "it doesn't take this version of a structure"),
    STATUS(UNSUPPORTED_VERSION, "it doesn't take the model's IR version or opset"),
    STATUS(UNSUPPORTED_OPERATOR, "it doesn't run an operator"),
    STATUS(UNSUPPORTED_ATTRIBUTE, "it doesn't take an attribute or value"),
    STATUS(UNSUPPORTED_SHAPE, "it doesn't take a shape"),
    STATUS(UNSUPPORTED_DATATYPE, "it doesn't take a type"),
    STATUS(UNSUPPORTED_MEMORY_TYPE, "it doesn't take host memory"),
    STATUS(UNSUPPORTED_FENCE_TYPE, "it doesn't take events as fences"),
    STATUS(UNSUPPORTED_PROPERTY, "it doesn't take a property"),
    STATUS(UNIDENTIFIED_NAME, "an input or output of the graph was not bound"),
    STATUS(MISMATCHING_SHAPE, "a shape differs from the model's"),
    STATUS(MISMATCHING_DATATYPE, "a type differs from the model's"),
    STATUS(NO_SYSTEM_MEMORY, "it is out of memory"),
    STATUS(NO_DEVICE_MEMORY, "the device is out of memory"),
    STATUS(NO_SYSTEM_RESOURCES, "the system is out of resources"),
    STATUS(NO_DEVICE_RESOURCES, "the device is out of resources"),
    STATUS(BACKEND_UNAVAILABLE, "the device is not available"),
    STATUS(INTERNAL_ERROR, "the library failed"),
    STATUS(FATAL_ERROR, "the library failed and can't recover"),
};

nt_status nt_onnxifi_check(nt_host *host, const char *function, onnxStatus status, const char *detail)
{
    if (status == ONNXIFI_STATUS_SUCCESS)
        return NT_OK;
    nt_status ours = status == ONNXIFI_STATUS_NO_SYSTEM_MEMORY ? NT_ERR_MEMORY : NT_ERR_BACKEND;
    const char *separator = *detail ? ": " : "";
    for (size_t i = 0; i < sizeof status_names / sizeof *status_names; i++) {
        const status_name *known = &status_names[i];
        if (known->code == status)
            return nt_host_fail(host, ours, "%s gave %s (%s)%s%s", function, known->name, known->meaning,
                                separator, detail);
    }
    return nt_host_fail(host, ours, "%s gave the unknown status %#x%s%s", function, (unsigned)status,
                        separator, detail);
}
