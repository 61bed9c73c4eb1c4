/* The plug-in's entry point: a backend for each backend id of an ONNXIFI library. See docs/onnxifi.md. */
#include <stdio.h>
#include <stdlib.h>

#include <nettransform/plugin.h>
#include <nettransform/serialize.h>

#include "instance.h"

enum {
    MAX_IDS = 256,
    TEXT_SIZE = 1024
};

typedef struct loading {
    nt_loader *loader;
    const char *path;
    const char *format;
    onnxBackendID ids[MAX_IDS];
    bool is_owned[MAX_IDS]; /* by an instance */
    size_t n_ids;
} loading;

static uint64_t capabilities_of(const nt_onnxifi_instance *instance)
{
    uint64_t bits = 0;
    size_t size = sizeof bits;
    onnxStatus status = instance->library.get_info(instance->id, ONNXIFI_BACKEND_CAPABILITIES, &bits, &size);
    return status == ONNXIFI_STATUS_SUCCESS ? bits : 0;
}

/* No query tells. Caffe2 looks for its name in the device's, so libraries put it there. */
static bool reads_netdef(const nt_onnxifi_instance *instance, const char *format)
{
    if (strcmp(format, "auto") != 0)
        return strcmp(format, "netdef") == 0;
    char device[TEXT_SIZE] = "";
    size_t size = sizeof device - 1;
    return instance->library.get_info(instance->id, ONNXIFI_BACKEND_DEVICE, device, &size) ==
               ONNXIFI_STATUS_SUCCESS &&
           strstr(device, "Caffe2");
}

static uint64_t flags_for(const nt_onnxifi_instance *instance)
{
    uint64_t capabilities = capabilities_of(instance);
    uint64_t flags = 0;
    if (!(capabilities & ONNXIFI_CAPABILITY_THREAD_SAFE) || !instance->library.set_io_and_run)
        flags |= NT_BACKEND_ONE_AT_A_TIME;
    if (!(capabilities & (ONNXIFI_CAPABILITY_SYMBOLIC_BATCH_SIZE | ONNXIFI_CAPABILITY_SYMBOLIC_SIZE_TENSORS)))
        flags |= NT_BACKEND_BOUNDED_SHAPES;
    return flags;
}

static nt_status add_instance(loading *l, size_t index, const char *name)
{
    nt_host *host = l->loader->host;
    nt_onnxifi_instance *instance = nt_host_allocate(host, sizeof *instance);
    if (!instance)
        return NT_ERR_MEMORY;
    *instance =
        (nt_onnxifi_instance){ .host = host, .id = l->ids[index], .serialize_flags = NT_SERIALIZE_BOUNDS };
    nt_status status = nt_onnxifi_open(host, l->path, &instance->library);
    if (status != NT_OK) {
        nt_host_free(host, instance);
        return status;
    }
    l->is_owned[index] = true;
    nt_onnxifi_find_extensions(&instance->library, instance->id);
    if (reads_netdef(instance, l->format))
        instance->serialize_flags |= NT_SERIALIZE_NETDEF;
    nt_backend_vtable vtable = nt_onnxifi_vtable;
    vtable.flags |= flags_for(instance);
    status = nt_loader_add_backend(l->loader, name, &vtable, instance);
    if (status != NT_OK)
        vtable.destroy(instance);
    return status;
}

static nt_status add_chosen_instance(loading *l, const char *chosen)
{
    char *end = NULL;
    unsigned long long index = strtoull(chosen, &end, 10);
    if (*chosen < '0' || *chosen > '9' || *end || index >= l->n_ids)
        return nt_host_fail(l->loader->host, NT_ERR_ARGUMENT,
                            "id is '%s', but the library's backends are 0 to %zu", chosen, l->n_ids - 1);
    return add_instance(l, (size_t)index, NULL);
}

static nt_status add_instances(loading *l)
{
    const char *chosen = nt_loader_argument(l->loader, "id");
    if (chosen)
        return add_chosen_instance(l, chosen);
    nt_status status = NT_OK;
    for (size_t i = 0; status == NT_OK && i < l->n_ids; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "%s%zu", nt_onnxifi_vtable.name, i);
        status = add_instance(l, i, l->n_ids > 1 ? name : NULL);
    }
    return status;
}

static nt_status list_ids(loading *l, const nt_onnxifi_library *library)
{
    nt_host *host = l->loader->host;
    size_t count = MAX_IDS;
    onnxStatus status = library->get_ids(l->ids, &count);
    if (count > MAX_IDS)
        return nt_host_fail(host, NT_ERR_BACKEND, "'%s' has more than %d backends", l->path, MAX_IDS);
    if (status != ONNXIFI_STATUS_SUCCESS)
        return nt_onnxifi_check(host, "onnxGetBackendIDs", status, "");
    l->n_ids = count;
    return count > 0 ? NT_OK : nt_host_fail(host, NT_ERR_BACKEND, "'%s' has no backends", l->path);
}

static nt_status read_arguments(loading *l)
{
    nt_host *host = l->loader->host;
    l->path = nt_loader_argument(l->loader, "library");
    if (!l->path || !*l->path)
        return nt_host_fail(host, NT_ERR_ARGUMENT, "it needs the argument library=PATH");
    const char *format = nt_loader_argument(l->loader, "format");
    l->format = format ? format : "auto";
    if (strcmp(l->format, "auto") != 0 && strcmp(l->format, "netdef") != 0 && strcmp(l->format, "onnx") != 0)
        return nt_host_fail(host, NT_ERR_ARGUMENT, "format is '%s', but must be auto, netdef or onnx",
                            l->format);
    return NT_OK;
}

static nt_status load(nt_loader *loader)
{
    loading l = { .loader = loader };
    nt_onnxifi_library library;
    nt_status status = read_arguments(&l);
    if (status == NT_OK)
        status = nt_onnxifi_open(loader->host, l.path, &library);
    if (status != NT_OK)
        return status;
    status = list_ids(&l, &library);
    if (status == NT_OK)
        status = add_instances(&l);
    for (size_t i = 0; i < l.n_ids; i++) {
        if (!l.is_owned[i])
            library.release_id(l.ids[i]);
    }
    nt_onnxifi_close(&library);
    return status;
}

NT_DEFINE_PLUGIN(load)
