/* Running the passes. Each call gives a new model, and leaves the old one as it was. */
#ifndef NT_PASSES_PIPELINE_H
#define NT_PASSES_PIPELINE_H

#include "ir/model.h"

/* A valid model with no Onnxifi ops, in SSA form, numbered and in order. With `remembers_cuts`, an op that
 * was in an Onnxifi op has that as its detail->cut. Any other call of a function is inlined.
 * `model` may be such a result itself. */
nt_status nt_model_flatten(nt_workspace *ws, nt_model *model, bool remembers_cuts, nt_model **flat);

/* As nt_transform_with. */
nt_status nt_model_transform(nt_workspace *ws, nt_model *model, const nt_shape_hints *hints,
                             const nt_blocklist *blocklist, const nt_options *options, nt_model **transformed,
                             nt_report **report);

/* Whether it is an op that enforce_fp32_inputs_into_fp16 has put behind an input. */
bool nt_is_fp16_bridge(const nt_net_op *op);

/* As nt_net_export_onnx. */
nt_status nt_model_export(nt_workspace *ws, nt_model *model, const nt_shape_hints *hints,
                          const nt_options *options, const char *path);

#endif
