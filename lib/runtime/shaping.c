#include "runtime/shaping.h"

#include "backend/shape_needs.h"
#include "runtime/padding.h"

/* The segment on the host backend. Most are never needed, so it is compiled by the first empty run. */
typedef struct nt_stand_in {
    pthread_mutex_t lock;
    nt_program *program;
} nt_stand_in;

static void release_stand_in(void *object)
{
    nt_stand_in *stand_in = object;
    nt_program_release(stand_in->program);
    pthread_mutex_destroy(&stand_in->lock);
}

nt_status nt_segment_set_up_shapes(nt_schedule *schedule, nt_segment *segment)
{
    const nt_subgraph *graph = nt_program_graph(segment->program);
    if (segment->backend->vtable.flags & NT_BACKEND_NO_EMPTY_TENSORS &&
        nt_values_may_be_empty(&graph->values)) {
        segment->stand_in = nt_arena_alloc(&schedule->arena, 1, sizeof *segment->stand_in);
        if (!segment->stand_in)
            return NT_ERR_MEMORY;
        segment->stand_in->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        NT_TRY(nt_arena_defer(&schedule->arena, release_stand_in, segment->stand_in));
    }
    if (!nt_program_is_outline(segment->program))
        return NT_OK;
    const nt_settings *settings = &schedule->env->settings;
    segment->cache.capacity = (size_t)settings->number[NT_OPTION_FIXED_PROGRAMS];
    NT_TRY(nt_padding_create(&schedule->arena, schedule->lowered->graph->dims, graph,
                             settings->text[NT_OPTION_SHAPE_BUCKETS], &segment->padding));
    size_t n_operands = graph->graph.n_inputs + graph->graph.n_outputs;
    if (segment->padding && n_operands > schedule->most_padded)
        schedule->most_padded = n_operands;
    return NT_OK;
}

static nt_status compile_stand_in(const nt_schedule *schedule, const nt_segment *segment)
{
    const nt_subgraph *graph = nt_program_graph(segment->program);
    for (size_t i = 0; i < graph->nodes.count; i++) {
        const nt_ir_node *node = graph->nodes.items[i];
        if (!node->op)
            return nt_fail(NT_ERR_UNSUPPORTED, "the host can't run %s", nt_net_op_label(node->source).text);
    }
    nt_region region = segment->region;
    region.claims = (nt_list){ 0 }; /* their tags mean nothing to another backend */
    return nt_program_compile(schedule->env, schedule->host_backend, &region, &segment->stand_in->program);
}

nt_status nt_segment_make_plan(const nt_schedule *schedule, const nt_segment *segment,
                               const nt_view *const *inputs, nt_plan **plan)
{
    nt_stand_in *stand_in = segment->stand_in;
    bool meets_empty = false;
    if (stand_in)
        NT_TRY(nt_program_meets_empty(segment->program, inputs, &meets_empty));
    if (!meets_empty)
        return nt_plan_prepare(segment->program, inputs, plan);

    pthread_mutex_lock(&stand_in->lock);
    nt_status status = stand_in->program ? NT_OK : compile_stand_in(schedule, segment);
    pthread_mutex_unlock(&stand_in->lock);
    if (status != NT_OK)
        return nt_error_wrap(status, "backend '%s' takes no empty tensors, and this run has one",
                             segment->backend->vtable.name);
    return nt_plan_prepare(stand_in->program, inputs, plan);
}
