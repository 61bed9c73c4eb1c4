/* Transposes and changes of layout: both are a walk over the input (the first array) in the
 * order of the output (the second). One that leaves the bytes in order becomes a view. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/walk.h"

enum {
    BLOCK_SIDE = 128
};

/* At each position of `outer` there is a matrix to transpose, or a run to copy if `columns` is 0. */
typedef struct reordering {
    nt_cpu_walk outer;
    size_t rows; /* along the output's innermost axis */
    size_t columns;
    size_t in_pitch;
    size_t out_pitch;
    size_t element_bytes; /* 1 or 4 */
} reordering;

static nt_status prepare_reordering(const nt_cpu_sizing *sizing, const nt_cpu_walk *walk)
{
    if (walk->rank <= 1) {
        sizing->plan->action = NT_CPU_VIEW;
        return NT_OK;
    }
    reordering r = { .outer = *walk, .element_bytes = nt_dtype_bytes(nt_cpu_sized_output(sizing)->dtype, 1) };
    nt_cpu_walk_axis inner = nt_cpu_walk_remove(&r.outer, r.outer.rank - 1);
    r.rows = inner.size;
    r.in_pitch = inner.strides[0];
    for (int axis = 0; axis < r.outer.rank; axis++) {
        if (r.outer.axes[axis].strides[0] == 1) {
            nt_cpu_walk_axis across = nt_cpu_walk_remove(&r.outer, axis);
            r.columns = across.size;
            r.out_pitch = across.strides[1];
            break;
        }
    }
    return nt_cpu_keep_prepared(sizing, &r, sizeof r);
}

static void copy_runs(const nt_cpu_job *job, nt_cpu_range range)
{
    const reordering *r = job->plan->prepared;
    const char *in = nt_cpu_input(job, 0);
    char *out = nt_cpu_output(job);
    size_t size = r->element_bytes;
    nt_cpu_cursor at;
    nt_cpu_cursor_seek(&at, &r->outer, range.begin);
    for (size_t i = range.begin; i < range.end; i++) {
        memcpy(out + at.offsets[1] * size, in + at.offsets[0] * size, r->rows * size);
        nt_cpu_cursor_advance(&at, &r->outer);
    }
}

static size_t blocks_per_matrix(const reordering *r)
{
    return nt_cpu_divide_up(r->rows, BLOCK_SIDE) * nt_cpu_divide_up(r->columns, BLOCK_SIDE);
}

static void transpose_bytes(const char *in, size_t in_pitch, char *out, size_t out_pitch, size_t rows,
                            size_t columns)
{
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < columns; column++)
            out[column * out_pitch + row] = in[row * in_pitch + column];
    }
}

static void transpose_blocks(const nt_cpu_job *job, nt_cpu_range range)
{
    const reordering *r = job->plan->prepared;
    const char *in = nt_cpu_input(job, 0);
    char *out = nt_cpu_output(job);
    size_t blocks = blocks_per_matrix(r);
    size_t blocks_across = nt_cpu_divide_up(r->columns, BLOCK_SIDE);
    for (size_t i = range.begin; i < range.end; i++) {
        nt_cpu_cursor at;
        nt_cpu_cursor_seek(&at, &r->outer, i / blocks);
        size_t row = i % blocks / blocks_across * BLOCK_SIDE;
        size_t column = i % blocks_across * BLOCK_SIDE;
        const void *from = in + (at.offsets[0] + row * r->in_pitch + column) * r->element_bytes;
        void *to = out + (at.offsets[1] + column * r->out_pitch + row) * r->element_bytes;
        size_t rows = nt_cpu_min(BLOCK_SIDE, r->rows - row);
        size_t columns = nt_cpu_min(BLOCK_SIDE, r->columns - column);
        if (r->element_bytes == 1)
            transpose_bytes(from, r->in_pitch, to, r->out_pitch, rows, columns);
        else
            job->kernels->transpose(from, r->in_pitch, to, r->out_pitch, rows, columns);
    }
}

static nt_status run_reordering(const nt_cpu_job *job)
{
    const reordering *r = job->plan->prepared;
    size_t count = nt_cpu_walk_count(&r->outer);
    if (r->columns == 0) {
        nt_cpu_parallel(job, count, r->rows, copy_runs);
    } else {
        size_t blocks = blocks_per_matrix(r);
        nt_cpu_parallel(job, count * blocks, 2 * r->rows * r->columns / blocks, transpose_blocks);
    }
    return NT_OK;
}

static nt_status prepare_transpose(const nt_cpu_sizing *sizing)
{
    const nt_cpu_step *step = sizing->step;
    const nt_value *out = nt_cpu_sized_output(sizing);
    size_t in_strides[NT_MAX_RANK];
    size_t out_strides[NT_MAX_RANK];
    nt_cpu_strides(nt_cpu_sized_input(sizing, 0), step->inputs[0].layout, out->rank, in_strides);
    nt_cpu_strides(out, step->outputs[0].layout, out->rank, out_strides);

    const int64_t *perm = step->node ? nt_node_attr(step->node, "perm")->ints : NULL;
    nt_cpu_walk walk = { 0 };
    for (int position = 0; position < out->rank; position++) {
        int axis = nt_cpu_axis_at(step->outputs[0].layout, position);
        nt_cpu_walk_append(&walk, (size_t)out->dims[axis], in_strides[perm ? perm[axis] : axis],
                           out_strides[axis]);
    }
    return prepare_reordering(sizing, &walk);
}

const nt_cpu_op nt_cpu_op_transpose = { .name = "transpose",
                                        .prepare = prepare_transpose,
                                        .run = run_reordering };

static bool has_perm(const nt_node *node, const int64_t *perm, size_t rank)
{
    const nt_attr *attr = nt_node_attr(node, "perm");
    return attr->count == rank && memcmp(attr->ints, perm, rank * sizeof *perm) == 0;
}

nt_status nt_cpu_select_transpose(nt_cpu_compiler *compiler, const nt_node *node)
{
    nt_dtype dtype = node->outputs[0]->dtype;
    if (dtype != NT_FLOAT32 && dtype != NT_UINT8 && dtype != NT_INT8)
        return NT_OK;
    /* What a net that is itself channels-last does ahead of a convolution then costs nothing. */
    static const int64_t channels_to_front[] = { 0, 3, 1, 2 };
    nt_cpu_step_draft draft = {
        .op = &nt_cpu_op_transpose,
        .node = node,
        .rule = NT_CPU_READS_ANY,
        .inputs = node->inputs,
        .n_inputs = 1,
        .result_layout = has_perm(node, channels_to_front, 4) ? NT_CPU_CHANNELS_LAST : NT_CPU_PLAIN,
    };
    return nt_cpu_add_step(compiler, &draft);
}
