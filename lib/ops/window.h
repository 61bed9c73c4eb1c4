/* The sliding window of a convolution or a pool, over a tensor of shape [batch, channels, spatial axes...].
 */
#ifndef NT_OPS_WINDOW_H
#define NT_OPS_WINDOW_H

#include "ops/kernel.h"
#include "ops/rule.h"

enum {
    NT_MAX_SPATIAL = NT_MAX_RANK - 2
};

#define NT_WINDOW_RULES(kernel_shape_use)                                                                    \
    NT_RULE("kernel_shape", NT_ATTR_INTS, kernel_shape_use),                                                 \
        NT_RULE("strides", NT_ATTR_INTS, NT_USE_OPTIONAL),                                                   \
        NT_RULE("dilations", NT_ATTR_INTS, NT_USE_OPTIONAL), NT_RULE("pads", NT_ATTR_INTS, NT_USE_OPTIONAL), \
        NT_RULE_CHOICE("auto_pad", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")

/* Checks those attributes, of which `kernel_shape` must be there, and puts them in normal form. `shape`
 * becomes that of input 0 with the result's spatial sizes. */
nt_status nt_window_infer(nt_ir_graph *graph, nt_ir_node *node, nt_shape *shape);

typedef struct nt_window {
    int rank; /* the number of spatial axes */
    const int64_t *kernel;
    const int64_t *strides;
    const int64_t *dilations;
    const int64_t *pads;
    const int64_t *input;
    const int64_t *output;
    size_t input_plane;
    size_t output_plane;
} nt_window;

/* The parts of a shape rule, for an input 0 of rank 3 or more. The first is nt_window_infer without the
 * sizes. The second fills an absent list with `least`. The third takes `kernel_shape` from input 1, or checks
 * it. */
nt_status nt_window_normalise(nt_ir_graph *graph, nt_ir_node *node, nt_window *w);
nt_status nt_window_normalise_list(nt_ir_graph *graph, nt_ir_node *node, const char *name, size_t count,
                                   int64_t least);
nt_status nt_window_settle_kernel(nt_ir_graph *graph, nt_ir_node *node);

/* Fails unless the attribute `group` divides `count`. `what` is as in "filters". */
nt_status nt_window_check_groups(const nt_ir_node *node, nt_dim count, const char *what);

/* How far a window reaches along an axis, from its first tap to its last. */
static inline int64_t nt_window_extent(const nt_window *w, int axis)
{
    return (w->kernel[axis] - 1) * w->dilations[axis] + 1;
}

/* From the attributes, input 0 and output 0. */
nt_window nt_window_of(const nt_kernel_call *call);

/* The taps of one window that fall on the input, in row-major order:
 *
 *     for (bool more = nt_taps_start(&taps, window, position); more; more = nt_taps_next(&taps))
 */
typedef struct nt_taps {
    size_t in_input;  /* the current tap's offset in a plane of the input */
    size_t in_kernel; /* and in the kernel */
    double n_padded;  /* how many taps fall on the input or its pads; with ceil_mode some may hang beyond */

    const nt_window *window;
    int64_t origin[NT_MAX_SPATIAL];
    int64_t first[NT_MAX_SPATIAL];
    int64_t end[NT_MAX_SPATIAL];
    int64_t index[NT_MAX_SPATIAL];
} nt_taps;

/* `position` is an offset in a plane of the output. */
bool nt_taps_start(nt_taps *taps, const nt_window *w, size_t position);
bool nt_taps_next(nt_taps *taps);

#endif
