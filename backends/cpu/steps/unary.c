/* Functions of one element. */
#include "backends/cpu/plan/match.h"
#include "backends/cpu/plan/patterns.h"
#include "backends/cpu/steps/steps.h"

enum {
    CHUNK = 256, /* threads share the elements out in these */
    TRANSCENDENTAL_COST = 4
};

typedef struct function {
    nt_cpu_unary_op op;
    nt_cpu_clamp clamp;
} function;

static nt_status prepare_unary(const nt_cpu_sizing *sizing)
{
    size_t count = (size_t)nt_cpu_sized_output(sizing)->count;
    sizing->plan->in_place = 1 << 0;
    return nt_cpu_keep_prepared(sizing, &count, sizeof count);
}

static void map_chunks(const nt_cpu_job *job, nt_cpu_range range)
{
    const function *f = job->step->compiled;
    const size_t *count = job->plan->prepared;
    const float *in = nt_cpu_input(job, 0);
    float *out = nt_cpu_output(job);
    size_t first = range.begin * CHUNK;
    job->kernels->unary(f->op, f->clamp, in + first, out + first,
                        nt_cpu_min(range.end * CHUNK, *count) - first);
}

static nt_status run_unary(const nt_cpu_job *job)
{
    const function *f = job->step->compiled;
    const size_t *count = job->plan->prepared;
    size_t cost = f->op == NT_CPU_CLAMP || f->op == NT_CPU_SQUARE ? 1 : TRANSCENDENTAL_COST;
    nt_cpu_parallel(job, nt_cpu_divide_up(*count, CHUNK), CHUNK * cost, map_chunks);
    return NT_OK;
}

static const nt_cpu_op unary = { .name = "unary", .prepare = prepare_unary, .run = run_unary };

static nt_status match_function(const nt_cpu_compiler *compiler, const nt_node *node, function *f,
                                bool *matches)
{
    static const char *const names[] = {
        [NT_CPU_SQRT] = "Sqrt", [NT_CPU_EXP] = "Exp", [NT_CPU_SIGMOID] = "Sigmoid",
        [NT_CPU_TANH] = "Tanh", [NT_CPU_ERF] = "Erf",
    };
    for (size_t op = 0; op < sizeof names / sizeof *names; op++) {
        if (names[op] && nt_node_is(node, names[op])) {
            f->op = (nt_cpu_unary_op)op;
            *matches = true;
            return NT_OK;
        }
    }
    if (nt_node_is(node, "Gelu")) {
        const nt_attr *approximate = nt_node_attr(node, "approximate");
        f->op = NT_CPU_GELU;
        *matches = !approximate || strcmp(approximate->s, "none") == 0;
        return NT_OK;
    }
    if (nt_node_is(node, "Pow")) {
        f->op = NT_CPU_SQUARE;
        return nt_cpu_match_square(compiler, node, matches);
    }
    f->op = NT_CPU_CLAMP;
    return nt_cpu_match_clamp(compiler, node, &f->clamp, matches);
}

static nt_status add_function(nt_cpu_compiler *compiler, const nt_node *node, function f,
                              const nt_value *result)
{
    nt_cpu_step_draft draft = { .op = &unary,
                                .node = node,
                                .rule = NT_CPU_FOLLOWS_INPUTS,
                                .inputs = node->inputs,
                                .n_inputs = 1,
                                .result = result,
                                .compiled = &f,
                                .compiled_size = sizeof f };
    return nt_cpu_add_step(compiler, &draft);
}

nt_status nt_cpu_select_unary(nt_cpu_compiler *compiler, const nt_node *node)
{
    function f = { .clamp = NT_CPU_NO_CLAMP };
    bool matches = false;
    if (node->inputs[0]->dtype == NT_FLOAT32)
        NT_CPU_TRY(match_function(compiler, node, &f, &matches));
    return matches ? add_function(compiler, node, f, node->outputs[0]) : NT_OK;
}

nt_status nt_cpu_select_decomposed_gelu(nt_cpu_compiler *compiler, const nt_node *node)
{
    const nt_value *result = NULL;
    NT_CPU_TRY(nt_cpu_fuse_gelu(compiler, node, &result));
    return result ? add_function(compiler, node, (function){ NT_CPU_GELU, NT_CPU_NO_CLAMP }, result) : NT_OK;
}
