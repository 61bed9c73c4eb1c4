#include "runtime/shaping.h"

#include "backend/shape_needs.h"
#include "passes/demands.h"
#include "runtime/fallback.h"
#include "runtime/padding.h"

/* The segment on the host backend. Most are never needed, so it is compiled on demand. */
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

static bool must_avoid_empty(const nt_segment *segment)
{
    return segment->backend->vtable.flags & NT_BACKEND_NO_EMPTY_TENSORS &&
           nt_values_may_be_empty(&nt_program_graph(segment->program)->values);
}

nt_status nt_segment_set_up_shapes(nt_schedule *schedule, nt_segment *segment)
{
    const nt_subgraph *graph = nt_program_graph(segment->program);
    if (must_avoid_empty(segment) || nt_program_is_outline(segment->program)) {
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

nt_status nt_find_fixed_inputs(nt_arena *arena, const nt_region *region, const nt_program *program,
                               const nt_view *const **views)
{
    if (nt_program_is_outline(program))
        return NT_OK;
    size_t count = region->inputs.count;
    const nt_view **pointers = nt_arena_alloc(arena, count, sizeof(nt_view *));
    if (!pointers)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        const nt_type *type = &nt_edge_value(region->lowered, region->inputs.items[i])->type;
        int64_t dims[NT_MAX_RANK];
        if (nt_program_is_sized_by_data(program, i) || !nt_type_is_known(type) ||
            !nt_type_static_dims(type, dims))
            return NT_OK;
        nt_view view = { .struct_size = sizeof view, .dtype = type->dtype, .rank = type->rank };
        NT_TRY(nt_shape_measure(view.dtype, view.rank, dims, &view.count, NULL));
        view.dims = nt_arena_copy(arena, dims, (size_t)view.rank, sizeof *dims);
        pointers[i] = nt_arena_copy(arena, &view, 1, sizeof view);
        if (!view.dims || !pointers[i])
            return NT_ERR_MEMORY;
    }
    *views = pointers;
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

static nt_status find_stand_in(const nt_schedule *schedule, const nt_segment *segment)
{
    nt_stand_in *stand_in = segment->stand_in;
    pthread_mutex_lock(&stand_in->lock);
    nt_status status = stand_in->program ? NT_OK : compile_stand_in(schedule, segment);
    pthread_mutex_unlock(&stand_in->lock);
    return status;
}

/* The cut can't change under runs that are in progress, so the whole partition goes to the host. If the host
 * can't plan it either, the inputs are at fault or the op is the backend's own, and the first error stands.
 */
static nt_status plan_fixed(const nt_schedule *schedule, const nt_segment *segment,
                            const nt_view *const *inputs, nt_plan **plan)
{
    const nt_env *env = schedule->env;
    size_t mark = nt_failed_allocations();
    nt_status status = nt_plan_prepare(segment->program, inputs, plan);
    if (status == NT_OK || !nt_is_backends_fault(status, mark) || nt_strictness(env) ||
        nt_has_demands(&env->settings))
        return status;
    nt_failure failure = nt_failure_now(status);
    status = find_stand_in(schedule, segment);
    if (status == NT_OK)
        status = nt_plan_prepare(segment->stand_in->program, inputs, plan);
    if (status != NT_OK)
        return status == NT_ERR_MEMORY ? status : nt_fail(failure.status, "%s", failure.message);
    const nt_vertex *first = segment->region.vertices.items[0];
    nt_log(env->ctx, NT_LOG_WARNING,
           "the partition that starts at %s doesn't compile for these shapes, so they run on the host: %s",
           nt_net_op_label(first->op).text, failure.message);
    return NT_OK;
}

nt_status nt_segment_make_plan(const nt_schedule *schedule, const nt_segment *segment,
                               const nt_view *const *inputs, nt_plan **plan)
{
    bool meets_empty = false;
    if (must_avoid_empty(segment))
        NT_TRY(nt_program_meets_empty(segment->program, inputs, &meets_empty));
    if (!meets_empty)
        return nt_program_is_outline(segment->program) ? plan_fixed(schedule, segment, inputs, plan)
                                                       : nt_plan_prepare(segment->program, inputs, plan);
    nt_status status = find_stand_in(schedule, segment);
    if (status != NT_OK)
        return nt_error_wrap(status, "backend '%s' takes no empty tensors, and this run has one",
                             segment->backend->vtable.name);
    return nt_plan_prepare(segment->stand_in->program, inputs, plan);
}
