/* Making a predictor from a snapshot of a net. */
#include "runtime/predictor.h"

#include "base/checked.h"
#include "base/progress.h"
#include "passes/demands.h"
#include "passes/pipeline.h"
#include "runtime/fallback.h"
#include "runtime/unsupported.h"

enum {
    US_PER_MS = 1000
};

static atomic_uint_least64_t predictors_made;

/* `named` lists the nt_net_port entries that give the edges' names to callers; it may be NULL. */
static nt_status describe_ports(nt_predictor *p, const nt_list *edges, const nt_list *named,
                                nt_port_list *list)
{
    const nt_lowered *lowered = p->schedule->lowered;
    list->by_name.arena = &p->arena;
    list->ports = nt_arena_alloc(&p->arena, edges->count, sizeof *list->ports);
    if (!list->ports)
        return NT_ERR_MEMORY;
    list->count = edges->count;
    for (size_t i = 0; i < edges->count; i++) {
        const nt_edge *edge = edges->items[i];
        nt_port *port = &list->ports[i];
        port->name = named ? ((const nt_net_port *)named->items[i])->port.name : edge->name;
        NT_TRY(nt_type_describe(&p->arena, lowered->graph->dims, &nt_edge_value(lowered, edge)->type, port));
        NT_TRY(nt_name_map_put(&list->by_name, port->name, port));
    }
    return NT_OK;
}

static nt_status tie_axis(nt_predictor *p, nt_name_map *firsts, size_t input, int axis)
{
    const char *symbol = p->inputs.ports[input].dim_names[axis];
    if (!symbol || !nt_edge_is_read(p->schedule->lowered->inputs.items[input]))
        return NT_OK;
    nt_tie *tie = nt_arena_alloc(&p->arena, 1, sizeof *tie);
    if (!tie)
        return NT_ERR_MEMORY;
    *tie = (nt_tie){ .input = input, .axis = axis, .first = nt_name_map_get(firsts, symbol) };
    return tie->first ? nt_list_push(&p->arena, &p->ties, tie) : nt_name_map_put(firsts, symbol, tie);
}

static nt_status describe(nt_predictor *p)
{
    const nt_lowered *lowered = p->schedule->lowered;
    p->inputs.role = "input";
    p->outputs.role = "output";
    NT_TRY(describe_ports(p, &lowered->inputs, NULL, &p->inputs));
    NT_TRY(describe_ports(p, &lowered->flow.outputs, &p->model->graph.outputs, &p->outputs));
    nt_name_map firsts = { .arena = &p->arena };
    for (size_t i = 0; i < p->inputs.count; i++) {
        for (int axis = 0; axis < p->inputs.ports[i].rank; axis++)
            NT_TRY(tie_axis(p, &firsts, i, axis));
    }
    return NT_OK;
}

static nt_status schedule(nt_predictor *p, nt_workspace *ws, nt_fallback *fallback)
{
    nt_lowered *lowered = NULL;
    NT_TRY(nt_lower_model(ws, p->model, &lowered));
    nt_status status = nt_name_unsupported_types(lowered);
    if (status != NT_OK) {
        nt_lowered_destroy(lowered);
        return status;
    }
    nt_fallback_begin_round(fallback);
    nt_schedule *made = NULL;
    NT_TRY(nt_schedule_create(&p->env, fallback, lowered, &made));
    p->schedule = made;
    return NT_OK;
}

static nt_status recut(nt_predictor *p, nt_workspace *ws)
{
    NT_TRY(nt_recut(&p->env, ws, p->model, p->schedule->lowered, &p->amendments));
    nt_schedule_destroy(p->schedule);
    p->schedule = NULL;
    nt_model *flat = NULL;
    NT_TRY(nt_model_flatten(ws, p->model, true, &flat));
    nt_model_release(p->model);
    p->model = flat;
    return NT_OK;
}

static nt_status schedule_with_fallback(nt_predictor *p, nt_workspace *ws)
{
    p->amendments = (nt_amendments){ .arena = &p->arena, .by_position.arena = &p->arena };
    nt_fallback fallback = { .env = &p->env,
                             .amendments = &p->amendments,
                             .failed_allocations = nt_failed_allocations() };
    NT_TRY(schedule(p, ws, &fallback));
    while (fallback.needs_recut) {
        NT_TRY(recut(p, ws));
        nt_status status = schedule(p, ws, &fallback);
        if (status == NT_ERR_UNSUPPORTED) /* such as an op that only its backend knew */
            return nt_fail(status, "%s; earlier, %s", nt_last_error(),
                           (const char *)p->amendments.warnings.items[0]);
        NT_TRY(status);
    }
    return nt_fallback_finish(&fallback);
}

static nt_status check_demands(const nt_predictor *p)
{
    if (!nt_has_demands(&p->env.settings) || p->env.settings.number[NT_OPTION_REFERENCE])
        return NT_OK;
    nt_report *report = NULL;
    NT_TRY(nt_predictor_report(p, &report));
    nt_status status = nt_check_demands(&p->env, report);
    nt_report_release(report);
    return status;
}

static nt_status build(nt_predictor *p, nt_workspace *ws, nt_model *model, const nt_options *options)
{
    NT_TRY(nt_settings_resolve(p->env.ctx, options, &p->arena, &p->env.settings));
    NT_TRY(nt_model_flatten(ws, model, !p->env.settings.number[NT_OPTION_REFERENCE], &p->model));
    int64_t timeout_ms = p->env.settings.number[NT_OPTION_TIMEOUT];
    if (!nt_mul_i64(timeout_ms > 0 ? timeout_ms : model->timeout_ms, US_PER_MS, &p->timeout_us))
        p->timeout_us = INT64_MAX;
    NT_TRY(schedule_with_fallback(p, ws));
    NT_TRY(check_demands(p));
    NT_TRY(nt_progress_report("compile", 1, 1));
    return describe(p);
}

nt_status nt_predictor_create(nt_workspace *ws, const nt_net *net, const nt_options *options,
                              nt_predictor **predictor)
{
    NT_REQUIRE(predictor);
    *predictor = NULL;
    NT_REQUIRE(ws);
    NT_REQUIRE(net);
    nt_context *ctx = nt_workspace_context(ws);
    nt_predictor *made = nt_alloc(&ctx->allocator, 1, sizeof *made);
    if (!made)
        return NT_ERR_MEMORY;
    nt_arena_init(&made->arena, &ctx->allocator);
    made->env.ctx = nt_context_retain(ctx);
    made->number = atomic_fetch_add(&predictors_made, 1);
    nt_progress progress;
    nt_progress_begin(&progress, options);
    nt_status status = nt_progress_end(&progress, build(made, ws, net->model, options));
    if (status == NT_OK)
        *predictor = made;
    else
        nt_predictor_release(made);
    return status;
}

void nt_predictor_release(nt_predictor *predictor)
{
    if (!predictor)
        return;
    nt_context *ctx = predictor->env.ctx;
    nt_schedule_destroy(predictor->schedule);
    nt_model_release(predictor->model);
    nt_arena_clear(&predictor->arena);
    nt_free(&ctx->allocator, predictor);
    nt_context_release(ctx);
}

nt_status nt_predictor_report(const nt_predictor *predictor, nt_report **report)
{
    NT_REQUIRE(report);
    *report = NULL;
    NT_REQUIRE(predictor);
    return nt_report_snapshot(&predictor->env, predictor->schedule->lowered, &predictor->amendments, report);
}

size_t nt_predictor_input_count(const nt_predictor *predictor)
{
    return predictor ? predictor->inputs.count : 0;
}

size_t nt_predictor_output_count(const nt_predictor *predictor)
{
    return predictor ? predictor->outputs.count : 0;
}

const nt_port *nt_predictor_input_at(const nt_predictor *predictor, size_t index)
{
    return index < nt_predictor_input_count(predictor) ? &predictor->inputs.ports[index] : NULL;
}

const nt_port *nt_predictor_output_at(const nt_predictor *predictor, size_t index)
{
    return index < nt_predictor_output_count(predictor) ? &predictor->outputs.ports[index] : NULL;
}
