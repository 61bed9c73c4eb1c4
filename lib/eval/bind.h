/* Giving types to the values that no shape rule computes, and checking hints against the net. */
#ifndef NT_EVAL_BIND_H
#define NT_EVAL_BIND_H

#include "eval/lowered.h"

/* Gives the edge a new value of unknown type. */
nt_status nt_bind_unknown(nt_lowered *lowered, const nt_edge *edge);

/* The same with the port's type. Its symbols get the model's bounds. */
nt_status nt_bind_port(nt_lowered *lowered, const nt_edge *edge, const nt_port *port);

/* Makes each name that no op writes a weight or an input. The model's declared inputs must have edges. */
nt_status nt_bind_sources(nt_lowered *lowered, nt_workspace *ws);

/* Gives a foreign op's output its hinted or declared type, if a run can work that out from the op's inputs.
 */
nt_status nt_bind_foreign_output(nt_lowered *lowered, const nt_edge *edge);

/* Whether each size of a result is a constant, or that of an input of its op. */
bool nt_is_sized_by_inputs(const nt_lowered *lowered, const nt_edge *edge);

/* Fails if a hint for this result contradicts its inferred type. */
nt_status nt_check_result_hint(const nt_lowered *lowered, const nt_edge *edge);

/* The symbol for an axis that varies. NULL if it has no name, or one that exporters use for "any size". */
const char *nt_port_symbol(const nt_port *port, int axis);

/* "float32[batch,3]", for messages. */
nt_shape_text nt_port_format(const nt_port *port);

#endif
