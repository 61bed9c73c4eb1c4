/* The arguments that kernels take by value. Both C and OpenCL C read this, so it has only 32-bit members. */
#ifndef NT_CL_GEOMETRY_H
#define NT_CL_GEOMETRY_H

#define NT_CL_MAX_RANK 8
#define NT_CL_GROUP_SIZE 64 /* one size for all kernels, as some drivers compile a kernel again for each */
#define NT_CL_MAX_LANES 32

/* Neighbouring axes of a result, along which an operand moves evenly. */
typedef struct nt_cl_stretch {
    unsigned divisor; /* the elements of the result that one step along them skips */
    unsigned size;
    unsigned stride; /* in the operand */
} nt_cl_stretch;

/* Turns a flat index into an offset. The fastest axis comes first. */
typedef struct nt_cl_walk {
    int rank;
    unsigned sizes[NT_CL_MAX_RANK];
    int strides[NT_CL_MAX_RANK];
} nt_cl_walk;

/* A sliding window along one axis. */
typedef struct nt_cl_slide {
    int input;
    int output;
    int taps;
    int stride;
    int dilation;
    int before;
    int after;
} nt_cl_slide;

typedef struct nt_cl_window {
    int channels; /* of the input */
    nt_cl_slide y;
    nt_cl_slide x;
} nt_cl_window;

/* Rows that are each worked through by `lanes` neighbouring work-items, a power of two. */
typedef struct nt_cl_rows {
    unsigned count;
    unsigned length;
    unsigned lanes;
} nt_cl_rows;

#endif
