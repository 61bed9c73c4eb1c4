/* What the shape rule and the kernel of Resize share. */
#ifndef NT_OPS_RESIZE_H
#define NT_OPS_RESIZE_H

#include "ops/kernel.h"

enum {
    NT_RESIZE_ROI = 1,
    NT_RESIZE_SCALES,
    NT_RESIZE_SIZES
};

/* A scale is kept as a fraction, so that a point that falls on an element does so exactly. */
typedef struct nt_ratio {
    double to;
    double from;
} nt_ratio;

static inline bool nt_attr_says(const nt_attr *attr, const char *choice)
{
    return strcmp(attr->s, choice) == 0;
}

/* The one scale of all the resized axes, under a policy that keeps the aspect ratio. */
nt_ratio nt_common_ratio(const nt_attr *policy, const nt_ratio *ratios, size_t count);

nt_status nt_run_resize(const nt_kernel_call *call);

#endif
