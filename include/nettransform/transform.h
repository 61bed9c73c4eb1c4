/* The transform: cuts out what each backend supports, and fuses it into Onnxifi ops. */
#ifndef NETTRANSFORM_TRANSFORM_H
#define NETTRANSFORM_TRANSFORM_H

#include "net.h"
#include "report.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Shapes and types of inputs, and upper bounds on the symbols in them. */
typedef struct nt_shape_hints nt_shape_hints;

NT_API nt_status nt_shape_hints_create(nt_context *ctx, nt_shape_hints **hints);
NT_API void nt_shape_hints_release(nt_shape_hints *hints);

/* Adds or replaces the hint for `name`. An axis whose size is NT_UNKNOWN varies between runs, and axes with
 * the same entry in `symbols` (which may be NULL) are equal. NT_UNDEFINED keeps the type that the net
 * declares, or is float32. A tensor that a hint names is an input of each run, even if the workspace holds
 * one of that name. */
NT_API nt_status nt_shape_hints_add(nt_shape_hints *hints, const char *name, nt_dtype dtype, int rank,
                                    const int64_t *dims, const char *const *symbols);

/* The same from "NAME:D0,D1[,TYPE]", split at the last colon. A dim is a number, a symbol, or "?" for a size
 * that varies and has no name: "ids:batch,128,int64". "NAME:" and "NAME:TYPE" are scalars. */
NT_API nt_status nt_shape_hints_parse(nt_shape_hints *hints, const char *text);

/* No run may give `symbol` a size above `bound`. The symbol comes from a hint or from the model's own inputs.
 */
NT_API nt_status nt_shape_hints_bound(nt_shape_hints *hints, const char *symbol, int64_t bound);

/* Ops that must stay on the host. */
typedef struct nt_blocklist nt_blocklist;

NT_API nt_status nt_blocklist_create(nt_context *ctx, nt_blocklist **blocklist);
NT_API void nt_blocklist_release(nt_blocklist *blocklist);

/* By net_pos, from `first` to `last` inclusive. In a net as first loaded, an op's net_pos is its index. */
NT_API nt_status nt_blocklist_add_range(nt_blocklist *blocklist, int64_t first, int64_t last);

/* The same from text such as "0,3,5-9". */
NT_API nt_status nt_blocklist_parse_positions(nt_blocklist *blocklist, const char *text);

/* By type, as the net's file spells it: "Tanh", or a list such as "Sigmoid,Tanh". */
NT_API nt_status nt_blocklist_add_types(nt_blocklist *blocklist, const char *types);

/* Rewrites `net`, using the context's backends and options. `shape_hints` and `blocklist` may be NULL.
 * The net remembers its hints; a net that was transformed before is cut afresh. On failure nothing changes.
 */
NT_API nt_status nt_transform(nt_workspace *ws, nt_net *net, const nt_shape_hints *shape_hints,
                              const nt_blocklist *blocklist);

/* The longer form. `options` and `report` may be NULL; the caller releases the report. */
NT_API nt_status nt_transform_with(nt_workspace *ws, nt_net *net, const nt_shape_hints *shape_hints,
                                   const nt_blocklist *blocklist, const nt_options *options,
                                   nt_report **report);

#ifdef __cplusplus
}
#endif

#endif
