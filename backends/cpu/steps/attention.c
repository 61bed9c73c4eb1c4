/* Attention as one step. It finds each head where the projections left it, and writes it where it belongs. */
#include "backends/cpu/plan/attention.h"

#include "backends/cpu/steps/steps.h"
#include "backends/cpu/steps/tiling.h"
#include "backends/cpu/steps/walk.h"

/* The step's inputs are the operands' sources, then their fillers, then the scales. */
enum {
    OPERANDS = NT_CPU_ATTENTION_OPERANDS,
    FIRST_FILLER = OPERANDS,
    FIRST_SCALE = FIRST_FILLER + OPERANDS,
    INPUTS = FIRST_SCALE + NT_CPU_MOST_SCALES
};

enum {
    MOST_QUERIES_IN_PLACE = 3,   /* with more, packing the keys pays */
    MOST_PREFETCHED = 64 * 1024, /* floats of keys and values; more would not stay in the cache */
    PRODUCTS_PER_COPY = 8,
    WEIGHT_COST = 4
};

/* Where one head starts in each tensor. */
typedef struct head_place {
    size_t operands[OPERANDS];
    size_t out;
} head_place;

typedef struct heads {
    nt_cpu_head shape;    /* all that is the same for every head and every run */
    nt_cpu_tiling tiling; /* a copy for each head, and a row for each query */
    head_place *places;
    bool prefetches;
    size_t scores_size;
    size_t keys_size;
} heads;

static nt_cpu_mask *mask_of(nt_cpu_head *head, size_t operand)
{
    return operand == NT_CPU_RESULT_MASK ? &head->result_mask : &head->masks[operand - NT_CPU_FIRST_MASK];
}

static nt_cpu_head_matrix *matrix_of(nt_cpu_head *head, size_t operand)
{
    nt_cpu_head_matrix *factors[] = { &head->queries, &head->keys, &head->values };
    return operand < NT_CPU_FIRST_MASK ? factors[operand] : &mask_of(head, operand)->matrix;
}

/* The offset of a head in a tensor that has these strides along the axes of `results`. */
static size_t start_of_head(const nt_value *results, const size_t *strides, size_t head)
{
    size_t start = 0;
    for (int axis = results->rank - 3; axis >= 0; axis--) {
        start += head % (size_t)results->dims[axis] * strides[axis];
        head /= (size_t)results->dims[axis];
    }
    return start;
}

static void locate_operand(const nt_cpu_sizing *sizing, heads *h, size_t operand)
{
    const nt_cpu_attention *a = sizing->step->compiled;
    const nt_graph *graph = sizing->graph;
    const nt_cpu_trail *trail = &a->operands[operand].trail;
    if (trail->length == 0 || graph->values[trail->values[0]->index]->count == 0)
        return;
    const nt_value *results = graph->values[a->heads->index];
    size_t strides[NT_MAX_RANK];
    nt_cpu_strides(graph->values[trail->values[0]->index], NT_CPU_PLAIN, results->rank, strides);

    nt_cpu_head_matrix *matrix = matrix_of(&h->shape, operand);
    size_t origin = nt_cpu_trail_locate(graph, trail, 0);
    matrix->row_stride = nt_cpu_trail_locate(graph, trail, strides[results->rank - 2]) - origin;
    matrix->column_stride = nt_cpu_trail_locate(graph, trail, strides[results->rank - 1]) - origin;
    for (size_t i = 0; i < h->tiling.copies; i++)
        h->places[i].operands[operand] =
            nt_cpu_trail_locate(graph, trail, start_of_head(results, strides, i));
}

static void locate_results(const nt_cpu_sizing *sizing, heads *h)
{
    const nt_cpu_attention *a = sizing->step->compiled;
    const nt_value *results = sizing->graph->values[a->heads->index];
    const int64_t *perm = a->result != a->heads ? nt_node_attr(a->result->producer, "perm")->ints : NULL;
    size_t out_strides[NT_MAX_RANK];
    size_t strides[NT_MAX_RANK] = { 0 };
    nt_cpu_strides(nt_cpu_sized_output(sizing), NT_CPU_PLAIN, results->rank, out_strides);
    for (int axis = 0; axis < results->rank; axis++)
        strides[perm ? perm[axis] : axis] = out_strides[axis];
    h->shape.out_pitch = strides[results->rank - 2];
    for (size_t i = 0; i < h->tiling.copies; i++)
        h->places[i].out = start_of_head(results, strides, i);
}

static size_t last_size(const nt_cpu_sizing *sizing, const nt_value *value)
{
    return (size_t)sizing->graph->values[value->index]->dims[value->rank - 1];
}

static void plan_work(const nt_cpu_sizing *sizing, heads *h)
{
    nt_cpu_head *shape = &h->shape;
    size_t queries = h->tiling.rows.size;
    bool has_contiguous_rows =
        shape->queries.column_stride == 1 && shape->keys.row_stride == 1 && shape->values.column_stride == 1;
    shape->is_in_place = has_contiguous_rows && queries <= MOST_QUERIES_IN_PLACE;
    h->prefetches = has_contiguous_rows && !shape->is_in_place &&
                    nt_cpu_times(shape->n_keys, shape->key_size + shape->value_size) <= MOST_PREFETCHED;
    size_t pitch = nt_cpu_head_pitch(shape->n_keys);
    h->scores_size = nt_cpu_times(nt_cpu_min(queries, NT_CPU_QUERY_BLOCK), pitch);
    size_t floats = h->scores_size;
    if (!shape->is_in_place) {
        h->keys_size = nt_cpu_times(shape->key_size, pitch);
        size_t values_size = nt_cpu_times(shape->n_keys, nt_cpu_head_pitch(shape->value_size));
        floats = nt_cpu_plus(floats, nt_cpu_plus(h->keys_size, values_size));
    }
    sizing->plan->worker_bytes = nt_cpu_times(floats, sizeof(float));
}

static nt_status prepare_attention(const nt_cpu_sizing *sizing)
{
    const nt_cpu_attention *a = sizing->step->compiled;
    const nt_value *results = sizing->graph->values[a->heads->index];
    heads h = { .shape = { .n_keys = last_size(sizing, a->weights),
                           .key_size = last_size(sizing, a->operands[NT_CPU_QUERIES].trail.values[0]),
                           .value_size = last_size(sizing, results),
                           .zeroes_nans = a->zeroes_nans },
                .tiling = { .copies = nt_cpu_extent(results, 0, results->rank - 2),
                            .rows = { (size_t)results->dims[results->rank - 2], NT_CPU_QUERY_BLOCK, 1 },
                            .columns = { 1, 1, 1 } } };
    /* Each part of a head packs its keys again, so heads are divided only to give every thread its share. */
    nt_cpu_tiling_spread(&h.tiling, sizing->threads, 1);
    h.places = nt_cpu_arena_array(sizing->arena, h.tiling.copies, sizeof *h.places);
    if (!h.places)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < OPERANDS; i++)
        locate_operand(sizing, &h, i);
    locate_results(sizing, &h);
    plan_work(sizing, &h);
    return nt_cpu_keep_prepared(sizing, &h, sizeof h);
}

static float scalar_input(const nt_cpu_job *job, size_t index)
{
    const float *scalar = nt_cpu_input(job, index);
    return scalar ? *scalar : 0;
}

/* All but the places of the operands. */
static nt_cpu_head start_head(const nt_cpu_job *job, size_t worker)
{
    const nt_cpu_attention *a = job->step->compiled;
    const heads *h = job->plan->prepared;
    nt_cpu_head head = h->shape;
    double scale = 1;
    for (size_t i = 0; i < a->n_scales; i++) {
        double scalar = scalar_input(job, FIRST_SCALE + i);
        scale *= a->scales[i].divides ? 1 / scalar : scalar;
    }
    head.scale = (float)scale;
    for (size_t i = NT_CPU_FIRST_MASK; i < OPERANDS; i++) {
        mask_of(&head, i)->kind = a->operands[i].mask_kind;
        mask_of(&head, i)->filler = scalar_input(job, FIRST_FILLER + i);
    }
    head.scores = nt_cpu_worker_work(job, worker);
    head.packed_keys = head.scores + h->scores_size;
    head.packed_values = head.packed_keys + h->keys_size;
    return head;
}

static nt_cpu_upcoming_head upcoming_at(const nt_cpu_job *job, const head_place *place)
{
    return (nt_cpu_upcoming_head){
        .queries = (const float *)nt_cpu_input(job, NT_CPU_QUERIES) + place->operands[NT_CPU_QUERIES],
        .keys = (const float *)nt_cpu_input(job, NT_CPU_KEYS) + place->operands[NT_CPU_KEYS],
        .values = (const float *)nt_cpu_input(job, NT_CPU_VALUES) + place->operands[NT_CPU_VALUES],
        .out = (const float *)nt_cpu_output(job) + place->out,
    };
}

static void attend(const nt_cpu_job *job, nt_cpu_range range)
{
    const heads *h = job->plan->prepared;
    nt_cpu_head head = start_head(job, range.worker);
    for (size_t b = range.begin; b < range.end; b++) {
        nt_cpu_block block = nt_cpu_block_at(&h->tiling, b);
        const head_place *place = &h->places[block.copy];
        for (size_t i = 0; i < OPERANDS; i++) {
            const char *source = nt_cpu_input(job, i);
            if (source)
                matrix_of(&head, i)->data =
                    source + nt_dtype_bytes(job->step->inputs[i].value->dtype, place->operands[i]);
        }
        head.out = (float *)nt_cpu_output(job) + place->out;
        bool has_upcoming = h->prefetches && block.copy + 1 < h->tiling.copies;
        head.upcoming = has_upcoming ? upcoming_at(job, place + 1) : (nt_cpu_upcoming_head){ 0 };
        job->kernels->attention(&head, block.rows.first, block.rows.first + block.rows.count);
    }
}

static nt_status run_attention(const nt_cpu_job *job)
{
    const heads *h = job->plan->prepared;
    size_t depth = h->shape.key_size + h->shape.value_size;
    size_t query_cost = depth / PRODUCTS_PER_COPY + WEIGHT_COST;
    size_t key_cost =
        nt_cpu_plus(depth, nt_cpu_times(h->tiling.rows.size / h->tiling.rows.parts, query_cost));
    nt_cpu_parallel(job, nt_cpu_block_count(&h->tiling), nt_cpu_times(h->shape.n_keys, key_cost), attend);
    return NT_OK;
}

static const nt_cpu_op attention = { .name = "attention",
                                     .prepare = prepare_attention,
                                     .run = run_attention };

nt_status nt_cpu_select_attention(nt_cpu_compiler *compiler, const nt_node *node)
{
    nt_cpu_attention found;
    NT_CPU_TRY(nt_cpu_fuse_attention(compiler, node, &found));
    if (!found.result)
        return NT_OK;
    const nt_value *inputs[INPUTS] = { 0 };
    for (size_t i = 0; i < OPERANDS; i++) {
        inputs[i] = nt_cpu_trail_source(&found.operands[i].trail);
        inputs[FIRST_FILLER + i] = found.operands[i].filler;
    }
    for (size_t i = 0; i < found.n_scales; i++)
        inputs[FIRST_SCALE + i] = found.scales[i].scalar;
    nt_cpu_step_draft draft = { .op = &attention,
                                .node = node,
                                .rule = NT_CPU_NEEDS_PLAIN,
                                .inputs = inputs,
                                .n_inputs = INPUTS,
                                .result = found.result,
                                .compiled = &found,
                                .compiled_size = sizeof found };
    return nt_cpu_add_step(compiler, &draft);
}
