/* A recommendation model's interaction: the features of each sample are stacked, the stack is multiplied by
 * its own transpose, and some of the products are picked out. This computes only those, from the features
 * where they lie. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/steps/steps.h"

enum {
    MOST_UNPICKED_ROWS = 32 /* with more, a GEMM is the faster way to all of the products */
};

typedef enum role {
    CONCAT,
    TRANSPOSE,
    MATMUL,
    FLATTEN, /* this and the next are there if products are picked */
    GATHER,
    ROLES
} role;

typedef struct interaction {
    size_t n_rows; /* of the stack */
    const nt_cpu_row_pair *pairs;
    size_t n_pairs;
} interaction;

/* Each thread's work area holds a pointer to each row of a sample's stack. */
static nt_status prepare_interaction(const nt_cpu_sizing *sizing)
{
    const interaction *in = sizing->step->compiled;
    sizing->plan->worker_bytes = nt_cpu_times(in->n_rows, sizeof(const float *));
    return NT_OK;
}

static const nt_value *sized_feature(const nt_cpu_job *job, size_t index)
{
    return job->call->graph->values[job->step->inputs[index].value->index];
}

static void interact(const nt_cpu_job *job, nt_cpu_range range)
{
    const interaction *in = job->step->compiled;
    const float **rows = nt_cpu_worker_work(job, range.worker);
    size_t width = (size_t)sized_feature(job, 0)->dims[2];
    float *out = nt_cpu_output(job);
    for (size_t sample = range.begin; sample < range.end; sample++) {
        const float **row = rows;
        for (size_t i = 0; i < job->step->n_inputs; i++) {
            const float *data = nt_cpu_input(job, i);
            size_t height = (size_t)sized_feature(job, i)->dims[1];
            for (size_t r = 0; r < height; r++)
                *row++ = data + (sample * height + r) * width;
        }
        job->kernels->pair_dots(rows, width, in->pairs, in->n_pairs, out + sample * in->n_pairs);
    }
}

static nt_status run_interaction(const nt_cpu_job *job)
{
    const interaction *in = job->step->compiled;
    const int64_t *dims = sized_feature(job, 0)->dims;
    nt_cpu_parallel(job, (size_t)dims[0], nt_cpu_times(in->n_pairs, (size_t)dims[2] / 4 + 8), interact);
    return NT_OK;
}

static const nt_cpu_op interaction_op = { .name = "interaction",
                                          .prepare = prepare_interaction,
                                          .run = run_interaction };

static bool swaps_last_two_of_three(const nt_node *transpose)
{
    const nt_attr *perm = nt_node_attr(transpose, "perm");
    return perm && perm->count == 3 && perm->ints[0] == 0 && perm->ints[1] == 2;
}

static bool match_product(const nt_cpu_compiler *compiler, const nt_node **nodes)
{
    const nt_value *stack = nodes[CONCAT]->outputs[0];
    if (stack->dtype != NT_FLOAT32 || stack->rank != 3 || stack->dims[1] < 1 ||
        nt_cpu_int_attr(nodes[CONCAT], "axis", 0) != 1 || compiler->usage[stack->index].reads != 2)
        return false;
    const nt_node *first = compiler->usage[stack->index].reader;
    if (!nt_node_is(first, "Transpose") || !swaps_last_two_of_three(first))
        return false;
    nodes[TRANSPOSE] = first;
    nodes[MATMUL] = nt_cpu_follower(compiler, first, "MatMul");
    return nodes[MATMUL] && nodes[MATMUL]->inputs[0] == stack;
}

static bool match_picking(const nt_cpu_compiler *compiler, const nt_node **nodes)
{
    const nt_value *products = nodes[MATMUL]->outputs[0];
    nodes[FLATTEN] = nt_cpu_only_reader(compiler, products);
    if (!nodes[FLATTEN] || !nt_cpu_is_view(nodes[FLATTEN]))
        return false;
    const nt_value *flat = nodes[FLATTEN]->outputs[0];
    nodes[GATHER] = nt_cpu_follower(compiler, nodes[FLATTEN], "Gather");
    return nodes[GATHER] && nodes[GATHER]->inputs[1]->is_constant && flat->rank == 2 &&
           nt_cpu_same_size(flat, 0, products, 0) && nt_cpu_int_attr(nodes[GATHER], "axis", 0) == 1;
}

/* `picks` is NULL for every product. The pairs stay NULL if a pick is out of range, for Gather to report. */
static nt_status list_pairs(nt_cpu_compiler *compiler, const nt_value *picks, interaction *in)
{
    size_t n_products = nt_cpu_times(in->n_rows, in->n_rows);
    in->n_pairs = picks ? (size_t)picks->count : n_products;
    nt_cpu_row_pair *pairs = nt_cpu_arena_array(&compiler->program->arena, in->n_pairs, sizeof *pairs);
    if (!pairs)
        return NT_ERR_MEMORY;
    nt_cpu_indices indices = { .are_wide = picks && picks->dtype == NT_INT64 };
    if (picks)
        NT_CPU_TRY(nt_value_data(compiler->graph, picks, &indices.data));
    in->pairs = pairs;
    for (size_t i = 0; i < in->n_pairs; i++) {
        int64_t pick = picks ? nt_cpu_index_at(indices, i) : (int64_t)i;
        size_t product = (size_t)pick + (pick < 0 ? n_products : 0);
        if (product >= n_products)
            in->pairs = NULL;
        pairs[i] = (nt_cpu_row_pair){ product / in->n_rows, product % in->n_rows };
    }
    if (picks)
        nt_value_data_done(compiler->graph, picks);
    return NT_OK;
}

nt_status nt_cpu_select_interaction(nt_cpu_compiler *compiler, const nt_node *node)
{
    const nt_node *nodes[ROLES] = { [CONCAT] = node };
    if (!match_product(compiler, nodes))
        return NT_OK;
    interaction in = { .n_rows = (size_t)node->outputs[0]->dims[1] };
    bool is_picked = match_picking(compiler, nodes);
    if (!is_picked && in.n_rows > MOST_UNPICKED_ROWS)
        return NT_OK;
    NT_CPU_TRY(list_pairs(compiler, is_picked ? nodes[GATHER]->inputs[1] : NULL, &in));
    if (!in.pairs)
        return NT_OK;
    role last = is_picked ? GATHER : MATMUL;
    nt_cpu_step_draft draft = { .op = &interaction_op,
                                .node = node,
                                .rule = NT_CPU_NEEDS_PLAIN,
                                .inputs = node->inputs,
                                .n_inputs = node->n_inputs,
                                .result = nodes[last]->outputs[0],
                                .compiled = &in,
                                .compiled_size = sizeof in };
    nt_cpu_claim(compiler, nodes, last + 1);
    return nt_cpu_add_step(compiler, &draft);
}
