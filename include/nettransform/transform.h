/* The transform: cuts out what each backend supports, and fuses it into Onnxifi ops.
 *
 * A transform or an export gives NT_ERR_GRAPH for a malformed net, NT_ERR_SHAPE if its shapes or the hints
 * disagree, NT_ERR_ARGUMENT for a hint or bound that names nothing in it, and NT_ERR_UNSUPPORTED past a
 * limit. A transform also gives NT_ERR_NOT_FOUND for an unknown name in the option `backends`. An op that
 * nothing runs is no error until a predictor is made. A transform changes its net, so it needs that alone;
 * transforms of other nets may share the workspace, hints, blocklist and options. */
#ifndef NETTRANSFORM_TRANSFORM_H
#define NETTRANSFORM_TRANSFORM_H

#include "net.h"
#include "report.h"
#include "shape_hints.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Ops that must stay on the host. */
typedef struct nt_blocklist nt_blocklist;

NT_API nt_status nt_blocklist_create(nt_context *ctx, nt_blocklist **blocklist);
NT_API void nt_blocklist_release(nt_blocklist *blocklist);

/* By net_pos, from `first` to `last` inclusive. In a net as first loaded, an op's net_pos is its index.
 * A position that no op has blocks nothing. */
NT_API nt_status nt_blocklist_add_range(nt_blocklist *blocklist, int64_t first, int64_t last);

/* The same from text such as "0,3,5-9". */
NT_API nt_status nt_blocklist_parse_positions(nt_blocklist *blocklist, const char *text);

/* By type, as the net's file spells it: "Tanh", or a list such as "Sigmoid,Tanh". */
NT_API nt_status nt_blocklist_add_types(nt_blocklist *blocklist, const char *types);

/* By the name of an op's first input, as the net's file has it: "dense", or a list such as "ids,weights". */
NT_API nt_status nt_blocklist_add_inputs(nt_blocklist *blocklist, const char *names);

/* Rewrites `net`, using the context's backends and options. `shape_hints` and `blocklist` may be NULL.
 * The net remembers its hints; a net that was transformed before is cut afresh. On failure nothing changes.
 */
NT_API nt_status nt_transform(nt_workspace *ws, nt_net *net, const nt_shape_hints *shape_hints,
                              const nt_blocklist *blocklist);

/* The longer form. `options` and `report` may be NULL; the caller releases the report. */
NT_API nt_status nt_transform_with(nt_workspace *ws, nt_net *net, const nt_shape_hints *shape_hints,
                                   const nt_blocklist *blocklist, const nt_options *options,
                                   nt_report **report);

/* Writes a net of either format, transformed or not, as one standard ONNX model with its weights and no cut.
 * `shape_hints` and `options` may be NULL, and give the inputs their shapes as they do in a transform. The
 * net doesn't change, and the file is replaced whole or not at all. NT_ERR_UNSUPPORTED names an op that can't
 * be exported. */
NT_API nt_status nt_net_export_onnx(nt_workspace *ws, const nt_net *net, const nt_shape_hints *shape_hints,
                                    const nt_options *options, const char *path);

#ifdef __cplusplus
}
#endif

#endif
