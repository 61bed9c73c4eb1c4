/* A compiled segment on a backend that takes only fixed shapes, or no empty tensors. */
#ifndef NT_RUNTIME_SHAPING_H
#define NT_RUNTIME_SHAPING_H

#include "runtime/schedule.h"

/* Sets the segment's `padding`, its `stand_in` and the size of its cache, once it has its program. */
nt_status nt_segment_set_up_shapes(nt_schedule *schedule, nt_segment *segment);

/* If each run of a region's program has the same plan, sets *views to the shapes of its inputs. */
nt_status nt_find_fixed_inputs(nt_arena *arena, const nt_region *region, const nt_program *program,
                               const nt_view *const **views);

/* The plan for these inputs: on the segment's backend, or on the host if that one would meet an empty tensor,
 * or needs fixed shapes and can't compile for these. */
nt_status nt_segment_make_plan(const nt_schedule *schedule, const nt_segment *segment,
                               const nt_view *const *inputs, nt_plan **plan);

#endif
