/* Matrix products, by CLBlast. */
#ifndef NT_CL_BLAS_H
#define NT_CL_BLAS_H

#include "backends/opencl/device/instance.h"

/* A row-major matrix of floats. All is counted in elements. */
typedef struct nt_cl_matrix {
    cl_mem buffer;
    size_t offset;
    size_t row_stride;
    size_t batch_stride;
    bool is_transposed;
} nt_cl_matrix;

/* c = alpha * a * b, for each of the batch. No size is 0. */
typedef struct nt_cl_product {
    size_t batch;
    size_t rows;
    size_t columns;
    size_t depth;
    float alpha;
    nt_cl_matrix a;
    nt_cl_matrix b;
    nt_cl_matrix c;
} nt_cl_product;

/* Has CLBlast build its kernels now, while a failure can still move ops, and not in the first run. */
nt_status nt_cl_blas_build(nt_cl_instance *instance, nt_host *host, bool is_batched);

/* How much of the start of `workspace` the product overwrites, wherever its matrices lie. */
nt_status nt_cl_blas_workspace(nt_cl_instance *instance, nt_host *host, const nt_cl_product *p,
                               size_t *bytes);

cl_int nt_cl_blas_multiply(const nt_cl_product *p, cl_command_queue queue, cl_mem workspace);

void nt_cl_blas_release(const nt_cl_instance *instance);

#endif
