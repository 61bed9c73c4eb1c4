/* CLBlast's kernels work on columns, and it would transpose a row-major result. So it is asked for the
 * column-major product of b and a, which has the same elements in the same places. */
#include "backends/opencl/device/blas.h"

#include <clblast_c.h>

/* CLBlast has one cache of kernels for the process, and two threads must not add the same one to it. */
static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static size_t n_users;

static CLBlastTranspose turn(const nt_cl_matrix *matrix)
{
    return matrix->is_transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

cl_int nt_cl_blas_multiply(const nt_cl_product *p, cl_command_queue queue, cl_mem workspace)
{
    const nt_cl_matrix *a = &p->a;
    const nt_cl_matrix *b = &p->b;
    const nt_cl_matrix *c = &p->c;
    if (p->batch > 1)
        return CLBlastSgemmStridedBatched(
            CLBlastLayoutColMajor, turn(b), turn(a), p->columns, p->rows, p->depth, p->alpha, b->buffer,
            b->offset, b->row_stride, b->batch_stride, a->buffer, a->offset, a->row_stride, a->batch_stride,
            0, c->buffer, c->offset, c->row_stride, c->batch_stride, p->batch, &queue, NULL);
    return CLBlastSgemmWithTempBuffer(CLBlastLayoutColMajor, turn(b), turn(a), p->columns, p->rows, p->depth,
                                      p->alpha, b->buffer, b->offset, b->row_stride, a->buffer, a->offset,
                                      a->row_stride, 0, c->buffer, c->offset, c->row_stride, &queue, NULL,
                                      workspace);
}

nt_status nt_cl_blas_workspace(nt_cl_instance *instance, nt_host *host, const nt_cl_product *p, size_t *bytes)
{
    *bytes = 0;
    if (p->batch > 1)
        return NT_OK; /* that routine allocates for itself */
    nt_cl_queue *queue = NULL;
    NT_CL_TRY(nt_cl_take_queue(instance, host, &queue));
    const size_t offset = 1; /* a matrix is copied unless its offset is 0, so this gives the most */
    cl_int error = CLBlastSGemmTempBufferSize(
        CLBlastLayoutColMajor, turn(&p->b), turn(&p->a), p->columns, p->rows, p->depth, offset,
        p->b.row_stride, offset, p->a.row_stride, offset, p->c.row_stride, &queue->handle, bytes);
    nt_cl_give_queue(instance, queue);
    return nt_cl_check(host, error, "planning a product in CLBlast");
}

/* Multiplies matrices of one element. */
static nt_status try_product(nt_cl_instance *instance, nt_host *host, cl_command_queue queue, bool is_batched)
{
    float elements[4] = { 0 };
    cl_int error = CL_SUCCESS;
    cl_mem buffer =
        clCreateBuffer(instance->context, CL_MEM_COPY_HOST_PTR, sizeof elements, elements, &error);
    NT_CL_TRY(nt_cl_check(host, error, "allocating a buffer"));
    const nt_cl_matrix operand = { buffer, 0, 1, 1, false };
    const nt_cl_matrix result = { buffer, 2, 1, 1, false };
    error = nt_cl_blas_multiply(&(nt_cl_product){ is_batched ? 2 : 1, 1, 1, 1, 1, operand, operand, result },
                                queue, NULL);
    cl_int finishing = clFinish(queue);
    clReleaseMemObject(buffer);
    return nt_cl_check(host, error != CL_SUCCESS ? error : finishing, "starting CLBlast");
}

static bool is_user(const nt_cl_instance *instance)
{
    return instance->has_blas[false] || instance->has_blas[true];
}

static nt_status build_locked(nt_cl_instance *instance, nt_host *host, bool is_batched)
{
    nt_cl_queue *queue = NULL;
    NT_CL_TRY(nt_cl_take_queue(instance, host, &queue));
    nt_status status = try_product(instance, host, queue->handle, is_batched);
    nt_cl_give_queue(instance, queue);
    n_users += status == NT_OK && !is_user(instance);
    instance->has_blas[is_batched] = status == NT_OK;
    return status;
}

nt_status nt_cl_blas_build(nt_cl_instance *instance, nt_host *host, bool is_batched)
{
    pthread_mutex_lock(&cache_lock);
    nt_status status = instance->has_blas[is_batched] ? NT_OK : build_locked(instance, host, is_batched);
    pthread_mutex_unlock(&cache_lock);
    return status;
}

/* The cache keeps each context alive, with all that a driver holds for one. It can only be cleared whole,
 * which would stall another instance's next run, so the last one to go does it. */
void nt_cl_blas_release(const nt_cl_instance *instance)
{
    pthread_mutex_lock(&cache_lock);
    if (is_user(instance) && --n_users == 0)
        CLBlastClearCache();
    pthread_mutex_unlock(&cache_lock);
}
