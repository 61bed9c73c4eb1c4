/* Turning Caffe2's bound shapes into a model's hints and bounds. */
#ifndef NT_IR_BOUND_SHAPE_H
#define NT_IR_BOUND_SHAPE_H

#include "ir/model.h"

/* Scales the size of an axis from the batch and sequence that it was measured at to the model's. Any of the
 * four may be 0, for not stated. */
nt_status nt_rescale_axis(const nt_model *model, nt_dim_type type, int64_t batch, int64_t seq, int64_t *size);

/* The batch that a list of nt_bound_shape states, or else the smallest size that it calls the batch, leaving
 * out axes that the model knows to be something else. 0 if there is none. */
int64_t nt_implied_batch(const nt_model *model, const nt_list *shapes);

/* Adds or replaces a hint and the bounds of its symbols, at the model's batch and sequence. */
nt_status nt_model_put_bound_shape(nt_model *model, nt_arena *scratch, const nt_bound_shape *shape);

#endif
