/* The public calls that run passes. */
#include <nettransform/transform.h>

#include "base/error.h"
#include "passes/pipeline.h"

nt_status nt_transform_with(nt_workspace *ws, nt_net *net, const nt_shape_hints *shape_hints,
                            const nt_blocklist *blocklist, const nt_options *options, nt_report **report)
{
    if (report)
        *report = NULL;
    NT_REQUIRE(ws);
    NT_REQUIRE(net);
    nt_model *transformed = NULL;
    NT_TRY(nt_model_transform(ws, net->model, shape_hints, blocklist, options, &transformed, report));
    nt_model_release(net->model);
    net->model = transformed;
    return NT_OK;
}

nt_status nt_transform(nt_workspace *ws, nt_net *net, const nt_shape_hints *shape_hints,
                       const nt_blocklist *blocklist)
{
    NT_REQUIRE(ws);
    NT_REQUIRE(net);
    return nt_transform_with(ws, net, shape_hints, blocklist, NULL, NULL);
}

nt_status nt_net_export_onnx(nt_workspace *ws, const nt_net *net, const nt_shape_hints *shape_hints,
                             const nt_options *options, const char *path)
{
    NT_REQUIRE(ws);
    NT_REQUIRE(net);
    NT_REQUIRE(path);
    return nt_model_export(ws, net->model, shape_hints, options, path);
}

nt_status nt_net_check(nt_workspace *ws, const nt_net *net)
{
    NT_REQUIRE(ws);
    NT_REQUIRE(net);
    nt_model *flat = NULL;
    NT_TRY(nt_model_flatten(ws, net->model, false, &flat));
    nt_model_release(flat);
    return NT_OK;
}
