/* The OpenCL backend's entry point. See docs/opencl.md. */
#include <nettransform/plugin.h>

#include "backends/opencl/ops/op.h"

/* There is no `stop`, as OpenCL can't take back what has been queued. */
static const nt_backend_vtable vtable = {
    .struct_size = sizeof vtable,
    .core_version = NT_CORE_VERSION,
    .name = "opencl",
    .supports = nt_cl_supports,
    .compile = nt_cl_compile,
    .release = nt_cl_release,
    .prepare = nt_cl_prepare,
    .release_plan = nt_cl_release_plan,
    .destroy = nt_cl_destroy,
    .target = nt_cl_target,
    .save = nt_cl_save,
    .load = nt_cl_load,
    .option_at = nt_cl_option_at,
    .set_option = nt_cl_set_option,
    .get_option = nt_cl_get_option,
    .option_is_in_key = nt_cl_option_is_in_key,
    .allocate_buffer = nt_cl_allocate_buffer,
    .free_buffer = nt_cl_free_buffer,
    .upload = nt_cl_upload,
    .download = nt_cl_download,
    .scratch_buffer_bytes = nt_cl_scratch_buffer_bytes,
    .start = nt_cl_start,
    .costs = nt_cl_costs,
    .open = nt_cl_open,
    .place_of = nt_cl_place_of,
};

static nt_status load(nt_loader *loader)
{
    nt_cl_instance *instance = nt_cl_instance_create(loader->host);
    if (!instance)
        return NT_ERR_MEMORY;
    nt_status status = nt_loader_add_backend(loader, NULL, &vtable, instance);
    if (status != NT_OK)
        nt_cl_destroy(instance);
    return status;
}

NT_DEFINE_PLUGIN(load)
