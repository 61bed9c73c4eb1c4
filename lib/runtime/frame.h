/* The memory of one run. Frames are kept and reused, and only ever grow, so a warm run allocates nothing. */
#ifndef NT_RUNTIME_FRAME_H
#define NT_RUNTIME_FRAME_H

#include "base/recycler.h"
#include "runtime/schedule.h"

typedef struct nt_buffer {
    void *data;
    size_t capacity;
} nt_buffer;

typedef struct nt_frame {
    nt_arena arena;
    struct nt_frame *next;

    /* The caller fills these. They are NULL when the frame is taken. */
    const nt_view **inputs; /* as lowered->inputs */
    nt_tensor **outputs;    /* as the flow's outputs; NULL for one that isn't wanted */

    const nt_view **views;    /* as the flow's edges */
    const nt_view **operands; /* of the segment that is running */
    nt_tensor **slots;
    const nt_view **registers; /* of the control op that is running */
    nt_tensor **variables;
    nt_tensor **padded; /* as `operands`, at the sizes of their buckets */
    const nt_view **padded_views;
    nt_buffer scratch;
    nt_buffer key;
    nt_recycler temporaries;        /* of reference kernels */
    nt_profile *profile;            /* of the run in progress; may be NULL */
    struct nt_memory_place *places; /* see places.h */
} nt_frame;

nt_status nt_frame_take(nt_schedule *schedule, nt_frame **frame);
void nt_frame_put_back(nt_schedule *schedule, nt_frame *frame);

/* Every frame must have been put back. */
void nt_frames_destroy(nt_schedule *schedule);

/* Makes one of the frame's buffers hold at least `bytes`. Its contents are lost. */
nt_status nt_frame_reserve(const nt_frame *frame, nt_buffer *buffer, size_t bytes);

/* Runs the schedule, from the frame's inputs into its outputs. In a body, an input or an output that is NULL
 * afterwards is a Caffe2 blob that nothing has written. */
nt_status nt_frame_execute(const nt_schedule *schedule, nt_frame *frame, const nt_run *run);

/* Lends the cached plan of a compiled segment for these inputs, making it if need be. */
nt_status nt_segment_find_plan(const nt_schedule *schedule, nt_segment *segment, nt_frame *frame,
                               const nt_view *const *inputs, nt_cache_entry **entry);

/* Runs an interpreted segment. `outputs` are the views of tensors. */
nt_status nt_run_interpreted(const nt_segment *segment, const nt_frame *frame, const nt_view *const *inputs,
                             const nt_view *const *outputs);

/* How many of a frame's `variables` a control op uses. */
size_t nt_control_tensor_count(const nt_control *control);

/* Runs a control segment. `outputs` are the views of tensors. */
nt_status nt_run_control(const nt_segment *segment, nt_frame *frame, const nt_view *const *outputs,
                         const nt_run *run);

#endif
