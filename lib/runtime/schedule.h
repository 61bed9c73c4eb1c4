/* A lowered net made ready to run: its ops in segments, each a program on one backend, and where the values
 * that pass between them are kept. */
#ifndef NT_RUNTIME_SCHEDULE_H
#define NT_RUNTIME_SCHEDULE_H

#include "backend/program.h"
#include "eval/control.h"
#include "eval/liveness.h"
#include "runtime/cache.h"

typedef enum nt_segment_kind {
    NT_SEGMENT_COMPILED,
    NT_SEGMENT_CONTROL,     /* one op, which runs the schedules of its bodies */
    NT_SEGMENT_INTERPRETED, /* one op on strings, sequences or optionals */
    /* These are lowered at run time, into a schedule of their own. */
    NT_SEGMENT_NEEDS_RANKS, /* once for each set of input types and ranks */
    NT_SEGMENT_NEEDS_SIZES  /* one op, once for each set of input types and shapes */
} nt_segment_kind;

typedef struct nt_segment {
    nt_segment_kind kind;
    const nt_backend *backend;
    const nt_backend *device; /* the same if its operands are in device memory; otherwise NULL */
    nt_region region;
    nt_program *program;
    nt_cache cache; /* of nt_plan if it is compiled, and otherwise of nt_schedule */

    /* See shaping.h. Each is NULL unless the backend's flags call for it. */
    const struct nt_padding *padding;
    struct nt_stand_in *stand_in;

    struct nt_schedule *bodies[NT_MAX_BODIES];
    /* As a control op's reads: NULL but for the constants that the op itself uses. */
    const nt_view **constants;
} nt_segment;

/* Whether what is cached for the segment depends on the data of that input, and not only on its type. */
bool nt_segment_needs_data(const nt_segment *segment, size_t input);

/* Where a segment's result is kept. The net's inputs have slots too, past `n_slots`, for their copies. */
typedef struct nt_home {
    size_t slot;    /* a tensor of the frame, shared with values that are never alive at the same time */
    int64_t output; /* an output of the net, whose tensor is used in its place if given; or NT_UNKNOWN */
    const nt_backend *device; /* where it is computed; NULL for the host */
} nt_home;

typedef struct nt_schedule {
    nt_arena arena;
    const nt_env *env;
    nt_lowered *lowered;
    struct nt_fallback *fallback; /* only while a predictor is being created */
    const nt_backend *host_backend;
    int depth;          /* of schedules around it */
    bool is_body;       /* of a control op, whose schedule owns `lowered` */
    bool has_all_sizes; /* so what can't be lowered now never can */

    nt_list claims;       /* of nt_claim */
    bool *is_claimed;     /* as the ops */
    nt_list segments;     /* of nt_segment, in order */
    size_t most_operands; /* the inputs and outputs of any segment */
    nt_home *homes;       /* as the flow's edges */
    size_t n_slots;
    size_t most_registers; /* of any control op */
    size_t most_variable_tensors;
    size_t most_padded;        /* the operands of any segment that has padding */
    const nt_view **constants; /* as the flow's outputs; NULL for one that isn't a constant */

    pthread_mutex_t lock; /* guards `idle_frames` */
    struct nt_frame *idle_frames;
} nt_schedule;

/* Compiles the net. It takes over `lowered`, even if it fails. `env` must outlive it. If `fallback` comes
 * to need a recut, the schedule can't run. */
nt_status nt_schedule_create(const nt_env *env, struct nt_fallback *fallback, nt_lowered *lowered,
                             nt_schedule **schedule);

/* The schedule for a segment of `outer` that isn't compiled, given the inputs of a run. */
nt_status nt_schedule_create_inner(const nt_schedule *outer, const nt_segment *segment,
                                   const nt_view *const *inputs, nt_schedule **schedule);

void nt_schedule_destroy(nt_schedule *schedule);

/* Gives a compiled segment its program. */
nt_status nt_segment_compile(nt_schedule *s, nt_segment *segment);

/* Sets the inputs and outputs of a region whose vertices are one group. */
nt_status nt_region_find_boundary(nt_grouping *grouping, nt_region *region);

/* Sets `claims` and `is_claimed`. */
nt_status nt_schedule_find_claims(nt_schedule *s, const bool *is_live);

#endif
