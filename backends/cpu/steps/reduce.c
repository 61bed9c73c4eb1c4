/* ReduceSum, ReduceMean, ReduceMax and ReduceMin over any axes, in either layout; and ArgMax and ArgMin. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/precompute.h"
#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/walk.h"

enum {
    BAND = 256, /* the columns that are reduced together */

    /* So much is summed in floats before it joins a total in double. */
    ROW_STRETCH = 4096,
    COLUMN_STRETCH = 128
};

typedef struct reduction {
    nt_cpu_reduction op;
    bool is_mean;
} reduction;

/* Strides are the input's, and then the output's. */
typedef struct axes {
    nt_cpu_walk kept;
    nt_cpu_walk reduced;
    nt_cpu_walk_axis line;    /* the innermost of the reduced axes */
    nt_cpu_walk_axis columns; /* the input's innermost axis, if that is kept; otherwise of size 1 */
    size_t terms;             /* of each result */
    double factor;            /* for each result */
} axes;

static nt_status find_reduced_axes(const nt_cpu_sizing *sizing, bool *is_reduced)
{
    int rank = nt_cpu_sized_input(sizing, 0)->rank;
    nt_cpu_list listed;
    NT_CPU_TRY(nt_cpu_read_list(sizing, 1, &listed));
    bool reduces_all = listed.count == 0 && !nt_cpu_int_attr(sizing->step->node, "noop_with_empty_axes", 0);
    for (size_t i = 0; i < (reduces_all ? (size_t)rank : listed.count); i++)
        is_reduced[nt_cpu_listed_axis(&listed, i, rank)] = true;
    return NT_OK;
}

static nt_cpu_walk_axis take_innermost(nt_cpu_walk *walk)
{
    return walk->rank > 0 ? nt_cpu_walk_remove(walk, walk->rank - 1) : (nt_cpu_walk_axis){ .size = 1 };
}

static nt_status prepare_reduce(const nt_cpu_sizing *sizing)
{
    const nt_value *in = nt_cpu_sized_input(sizing, 0);
    nt_cpu_layout layout = sizing->step->inputs[0].layout;
    bool is_reduced[NT_MAX_RANK] = { false };
    NT_CPU_TRY(find_reduced_axes(sizing, is_reduced));
    size_t in_strides[NT_MAX_RANK];
    size_t out_strides[NT_MAX_RANK];
    nt_cpu_strides(in, layout, in->rank, in_strides);
    size_t results = 1;
    for (int axis = in->rank - 1; axis >= 0; axis--) {
        out_strides[axis] = is_reduced[axis] ? 0 : results;
        results *= is_reduced[axis] ? 1 : (size_t)in->dims[axis];
    }

    axes a = { .columns.size = 1, .terms = (size_t)(in->count / nt_cpu_sized_output(sizing)->count) };
    const reduction *r = sizing->step->compiled;
    a.factor = r->is_mean ? 1 / (double)a.terms : 1;
    if (a.terms == 0) {
        nt_cpu_walk_append(&a.kept, results, 0, 1);
        return nt_cpu_keep_prepared(sizing, &a, sizeof a);
    }
    for (int position = 0; position < in->rank; position++) {
        int axis = nt_cpu_axis_at(layout, position);
        nt_cpu_walk_append(is_reduced[axis] ? &a.reduced : &a.kept, (size_t)in->dims[axis], in_strides[axis],
                           out_strides[axis]);
    }
    a.line = take_innermost(&a.reduced);
    if (a.line.strides[0] != 1)
        a.columns = take_innermost(&a.kept);
    return nt_cpu_keep_prepared(sizing, &a, sizeof a);
}

static void join(nt_cpu_reduction op, double *results, const float *parts, size_t width)
{
    if (op == NT_CPU_TOTAL) {
        for (size_t i = 0; i < width; i++)
            results[i] += parts[i];
        return;
    }
    for (size_t i = 0; i < width; i++) {
        bool wins = op == NT_CPU_LARGEST ? parts[i] > results[i] : parts[i] < results[i];
        results[i] = wins || isnan(parts[i]) ? parts[i] : results[i];
    }
}

static void reduce_band(const nt_cpu_job *job, const float *in, float *out, size_t width)
{
    nt_cpu_reduction op = ((const reduction *)job->step->compiled)->op;
    const axes *a = job->plan->prepared;
    size_t pitch = a->line.strides[0];
    size_t stretch = pitch == 1 ? ROW_STRETCH : COLUMN_STRETCH;
    width = pitch == 1 ? 1 : width;
    double results[BAND];
    for (size_t i = 0; i < width; i++)
        results[i] = nt_cpu_identity_of(op);
    nt_cpu_cursor at;
    nt_cpu_cursor_seek(&at, &a->reduced, 0);
    for (size_t done = 0; done < a->terms; done += a->line.size) {
        for (size_t first = 0; first < a->line.size; first += stretch) {
            float parts[BAND];
            const float *from = in + at.offsets[0] + first * pitch;
            size_t count = nt_cpu_min(stretch, a->line.size - first);
            if (pitch == 1)
                parts[0] = job->kernels->reduce_row(op, from, count);
            else
                job->kernels->reduce_columns(op, from, count, pitch, parts, width);
            join(op, results, parts, width);
        }
        nt_cpu_cursor_advance(&at, &a->reduced);
    }
    for (size_t i = 0; i < width; i++)
        out[i * a->columns.strides[1]] = (float)(results[i] * a->factor);
}

static void reduce_bands(const nt_cpu_job *job, nt_cpu_range range)
{
    const axes *a = job->plan->prepared;
    const float *in = nt_cpu_input(job, 0);
    float *out = nt_cpu_output(job);
    size_t bands = nt_cpu_divide_up(a->columns.size, BAND);
    size_t column = range.begin % bands * BAND;
    nt_cpu_cursor at;
    nt_cpu_cursor_seek(&at, &a->kept, range.begin / bands);
    for (size_t item = range.begin; item < range.end; item++) {
        size_t width = nt_cpu_min(BAND, a->columns.size - column);
        reduce_band(job, in + at.offsets[0] + column, out + at.offsets[1] + column * a->columns.strides[1],
                    width);
        column += width;
        if (column == a->columns.size) {
            column = 0;
            nt_cpu_cursor_advance(&at, &a->kept);
        }
    }
}

static nt_status run_reduce(const nt_cpu_job *job)
{
    const axes *a = job->plan->prepared;
    size_t bands = nt_cpu_divide_up(a->columns.size, BAND);
    nt_cpu_parallel(job, nt_cpu_walk_count(&a->kept) * bands, a->terms * a->columns.size / bands,
                    reduce_bands);
    return NT_OK;
}

static const nt_cpu_op reduce = { .name = "reduce", .prepare = prepare_reduce, .run = run_reduce };

nt_status nt_cpu_select_reduce(nt_cpu_compiler *compiler, const nt_node *node)
{
    if (node->inputs[0]->dtype != NT_FLOAT32)
        return NT_OK;
    reduction r = { NT_CPU_TOTAL, nt_node_is(node, "ReduceMean") };
    if (nt_node_is(node, "ReduceMax"))
        r.op = NT_CPU_LARGEST;
    else if (nt_node_is(node, "ReduceMin"))
        r.op = NT_CPU_LEAST;
    nt_cpu_step_draft draft = { .op = &reduce,
                                .node = node,
                                .rule = NT_CPU_READS_ANY,
                                .inputs = node->inputs,
                                .n_inputs = 1,
                                .result_layout = NT_CPU_PLAIN,
                                .compiled = &r,
                                .compiled_size = sizeof r };
    return nt_cpu_add_step(compiler, &draft);
}

/* Each block of the input has `length` rows of `width`, and gives one row of indices. */
typedef struct search {
    size_t blocks;
    size_t length;
    size_t width;
    nt_cpu_reduction op;
    bool wants_last;
} search;

static nt_status prepare_search(const nt_cpu_sizing *sizing)
{
    const nt_node *node = sizing->step->node;
    const nt_value *in = nt_cpu_sized_input(sizing, 0);
    int axis = (int)nt_cpu_int_attr(node, "axis", 0);
    search s = { .blocks = nt_cpu_extent(in, 0, axis),
                 .length = (size_t)in->dims[axis],
                 .width = nt_cpu_extent(in, axis + 1, in->rank),
                 .op = nt_node_is(node, "ArgMax") ? NT_CPU_LARGEST : NT_CPU_LEAST,
                 .wants_last = nt_cpu_int_attr(node, "select_last_index", 0) != 0 };
    return nt_cpu_keep_prepared(sizing, &s, sizeof s);
}

/* The extreme is one of the line's elements. */
static int64_t index_of(const search *s, const float *line, float extreme)
{
    bool is_nan = isnan(extreme);
    size_t step = s->wants_last ? SIZE_MAX : 1;
    size_t index = s->wants_last ? s->length - 1 : 0;
    while (is_nan ? !isnan(line[index * s->width]) : line[index * s->width] != extreme)
        index += step;
    return (int64_t)index;
}

static void search_bands(const nt_cpu_job *job, nt_cpu_range range)
{
    const search *s = job->plan->prepared;
    size_t bands = nt_cpu_divide_up(s->width, BAND);
    for (size_t item = range.begin; item < range.end; item++) {
        size_t column = item % bands * BAND;
        size_t width = nt_cpu_min(BAND, s->width - column);
        const float *in = (const float *)nt_cpu_input(job, 0) + item / bands * s->length * s->width + column;
        int64_t *out = (int64_t *)nt_cpu_output(job) + item / bands * s->width + column;
        float extremes[BAND];
        if (s->width == 1)
            extremes[0] = job->kernels->reduce_row(s->op, in, s->length);
        else
            job->kernels->reduce_columns(s->op, in, s->length, s->width, extremes, width);
        for (size_t i = 0; i < width; i++)
            out[i] = index_of(s, in + i, extremes[i]);
    }
}

static nt_status run_search(const nt_cpu_job *job)
{
    const search *s = job->plan->prepared;
    size_t bands = nt_cpu_divide_up(s->width, BAND);
    nt_cpu_parallel(job, s->blocks * bands, 4 * s->length * s->width / bands, search_bands);
    return NT_OK;
}

static const nt_cpu_op arg_extreme = { .name = "arg_extreme", .prepare = prepare_search, .run = run_search };

nt_status nt_cpu_select_arg_extreme(nt_cpu_compiler *compiler, const nt_node *node)
{
    if (node->inputs[0]->dtype != NT_FLOAT32)
        return NT_OK;
    return nt_cpu_add_whole_node(compiler, &arg_extreme, node, NT_CPU_NEEDS_PLAIN);
}
