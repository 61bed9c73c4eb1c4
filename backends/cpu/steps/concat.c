/* Concat, of any type and in either layout. */
#include "backends/cpu/steps/concat.h"

#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/merge.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/walk.h"

enum {
    MOST_PIECES = 64,
    BAND_BYTES = 32 * 1024 /* so much of the output is finished at a time, while it is in the cache */
};

/* Each row of the output is one row of each input, end to end. */
typedef struct joined_rows {
    size_t rows;
    size_t row_bytes;
    const size_t *input_row_bytes;
} joined_rows;

static nt_status prepare_concat(const nt_cpu_sizing *sizing)
{
    const nt_cpu_step *step = sizing->step;
    const nt_value *out = nt_cpu_sized_output(sizing);
    size_t *input_row_bytes = nt_cpu_arena_array(sizing->arena, step->n_inputs, sizeof *input_row_bytes);
    if (!input_row_bytes)
        return NT_ERR_MEMORY;

    joined_rows joined = { .rows = 1, .input_row_bytes = input_row_bytes };
    int64_t axis = nt_cpu_int_attr(step->node, "axis", 0);
    nt_cpu_layout layout = step->outputs[0].layout;
    for (int position = 0; nt_cpu_axis_at(layout, position) != axis; position++)
        joined.rows *= (size_t)out->dims[nt_cpu_axis_at(layout, position)];
    for (size_t i = 0; i < step->n_inputs; i++) {
        input_row_bytes[i] =
            nt_dtype_bytes(out->dtype, (size_t)nt_cpu_sized_input(sizing, i)->count / joined.rows);
        joined.row_bytes += input_row_bytes[i];
    }
    return nt_cpu_keep_prepared(sizing, &joined, sizeof joined);
}

static void join_rows(const nt_cpu_job *job, nt_cpu_range range)
{
    const joined_rows *joined = job->plan->prepared;
    size_t band = nt_cpu_divide_up(BAND_BYTES, joined->row_bytes);
    for (size_t first = range.begin; first < range.end; first += band) {
        size_t end = nt_cpu_min(first + band, range.end);
        char *out = nt_cpu_output(job);
        for (size_t i = 0; i < job->step->n_inputs; i++) {
            const char *in = nt_cpu_input(job, i);
            size_t bytes = joined->input_row_bytes[i];
            for (size_t row = first; row < end; row++)
                memcpy(out + row * joined->row_bytes, in + row * bytes, bytes);
            out += bytes;
        }
    }
}

static nt_status run_concat(const nt_cpu_job *job)
{
    const joined_rows *joined = job->plan->prepared;
    nt_cpu_parallel(job, joined->rows, joined->row_bytes / sizeof(float), join_rows);
    return NT_OK;
}

static const nt_cpu_op concat = { .name = "concat", .prepare = prepare_concat, .run = run_concat };

nt_status nt_cpu_select_concat(nt_cpu_compiler *compiler, const nt_node *node)
{
    if (nt_dtype_describe(node->outputs[0]->dtype).bits < 8)
        return NT_OK;
    return nt_cpu_add_whole_node(compiler, &concat, node, NT_CPU_FOLLOWS_INPUTS);
}

static bool joins_channels(const nt_cpu_step *step)
{
    return step->op == &concat && step->outputs[0].value->rank == 4 &&
           nt_cpu_int_attr(step->node, "axis", 0) == 1;
}

nt_cpu_step *nt_cpu_joining_step(const nt_cpu_compiler *compiler, const nt_value *value)
{
    nt_cpu_step *step = nt_cpu_producing_step(compiler, value);
    return step && joins_channels(step) ? step : NULL;
}

/* Moves one read of a Concat's result to its inputs. */
static nt_status bypass(nt_cpu_compiler *compiler, nt_cpu_step *reader, nt_cpu_step *join)
{
    if (--compiler->usage[join->outputs[0].value->index].reads == 0)
        return nt_cpu_absorb_step(compiler, reader, join);
    for (size_t i = 0; i < join->n_inputs; i++)
        compiler->usage[join->inputs[i].value->index].reads++;
    return NT_OK;
}

static nt_status expand_inputs(nt_cpu_compiler *compiler, nt_cpu_step *step, size_t first, bool only_if_last)
{
    if (step->n_inputs > MOST_PIECES)
        return NT_OK;
    nt_cpu_operand inputs[MOST_PIECES];
    size_t count = step->n_inputs;
    memcpy(inputs, step->inputs, count * sizeof *inputs);
    for (size_t i = first; i < count;) {
        nt_cpu_step *join = nt_cpu_joining_step(compiler, inputs[i].value);
        if (!join || count - 1 + join->n_inputs > MOST_PIECES ||
            (only_if_last && compiler->usage[inputs[i].value->index].reads > 1)) {
            i++;
            continue;
        }
        memmove(&inputs[i + join->n_inputs], &inputs[i + 1], (count - i - 1) * sizeof *inputs);
        memcpy(&inputs[i], join->inputs, join->n_inputs * sizeof *inputs);
        count += join->n_inputs - 1;
        NT_CPU_TRY(bypass(compiler, step, join));
    }
    step->inputs = nt_cpu_arena_copy(&compiler->program->arena, inputs, count * sizeof *inputs);
    step->n_inputs = count;
    return step->inputs ? NT_OK : NT_ERR_MEMORY;
}

nt_status nt_cpu_read_pieces(nt_cpu_compiler *compiler, nt_cpu_step *step, size_t first)
{
    return expand_inputs(compiler, step, first, false);
}

nt_status nt_cpu_merge_concats(nt_cpu_compiler *compiler, nt_cpu_step *step)
{
    return joins_channels(step) ? expand_inputs(compiler, step, 0, true) : NT_OK;
}
