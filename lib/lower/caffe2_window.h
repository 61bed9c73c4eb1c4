/* The sliding window of a Caffe2 convolution or pooling, read from the many spellings of its arguments. */
#ifndef NT_LOWER_CAFFE2_WINDOW_H
#define NT_LOWER_CAFFE2_WINDOW_H

#include "lower/caffe2.h"

enum {
    NT_WINDOW_ATTRS = 4
};

typedef struct nt_caffe2_window {
    size_t rank; /* the number of spatial axes */
    int64_t kernel[NT_MAX_RANK];
    int64_t strides[NT_MAX_RANK];
    int64_t dilations[NT_MAX_RANK];
    int64_t pads[2 * NT_MAX_RANK]; /* all the heads, then all the tails */
    int64_t crops[NT_MAX_RANK];    /* how many of the first elements no window sees */
    bool keeps_size;               /* padded as ONNX's SAME_UPPER, and not by `pads` */
} nt_caffe2_window;

/* `x` has its channels first. `weights` is a convolution's, likewise, and NULL for a pooling. */
nt_caffe2_window nt_caffe2_read_window(nt_lower *l, nt_ir_value *x, nt_ir_value *weights);

/* The same for ConvTranspose. `adjustments` gets how much each axis of the result is lengthened. */
nt_caffe2_window nt_caffe2_read_transposed_window(nt_lower *l, nt_ir_value *x, nt_ir_value *weights,
                                                  int64_t *adjustments);

/* PadImage's top, left, bottom and right. */
void nt_caffe2_read_image_pads(nt_lower *l, int64_t sides[4]);

/* `x` without the window's `crops`. */
nt_ir_value *nt_caffe2_emit_cropped(nt_lower *l, const nt_caffe2_window *window, nt_ir_value *x);

/* Marks the window's arguments as read, for an op that has no use for them. */
void nt_caffe2_skip_window(nt_lower *l);

/* Writes the core operator's attributes, which point into `window`. */
void nt_caffe2_window_attrs(const nt_caffe2_window *window, nt_attr attrs[NT_WINDOW_ATTRS]);

#endif
