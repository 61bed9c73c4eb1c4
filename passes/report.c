/* The report: a copy of what the passes decided, which depends on nothing else. */
#include "passes/report.h"

#include <stdlib.h>

#include "backend/registry.h"
#include "eval/work.h"
#include "ir/free_names.h"

nt_status nt_report_keep(nt_report *report, const char *text, const char **kept)
{
    *kept = text && *text ? nt_arena_strdup(&report->arena, text) : "";
    return *kept ? NT_OK : NT_ERR_MEMORY;
}

static nt_status keep_once(nt_report *report, const char *text, const char **kept)
{
    *kept = nt_name_map_get(&report->texts, text);
    if (*kept)
        return NT_OK;
    NT_TRY(nt_report_keep(report, text, kept));
    return nt_name_map_put(&report->texts, *kept, *kept);
}

static size_t count_with_nested(const nt_net_op *op)
{
    size_t count = 1;
    size_t position = 0;
    for (const nt_attr *attr; (attr = nt_next_graphs(op, &position));) {
        for (size_t i = 0; i < attr->count; i++) {
            for (size_t k = 0; k < attr->graphs[i]->ops.count; k++)
                count += count_with_nested(attr->graphs[i]->ops.items[k]);
        }
    }
    return count;
}

/* A body that is cut may count twice. */
static nt_status make_room_for_ops(nt_report *report, const nt_rewrite *rw)
{
    size_t most = 0;
    for (size_t s = 0; s < rw->scopes.count; s++) {
        const nt_lowered *lowered = ((const nt_scope *)rw->scopes.items[s])->lowered;
        for (size_t i = 0; i < lowered->flow.n_vertices; i++)
            most += count_with_nested(lowered->flow.vertices[i].op);
    }
    report->texts.arena = &report->arena;
    report->ops = nt_arena_alloc(&report->arena, most, sizeof *report->ops);
    return report->ops ? NT_OK : NT_ERR_MEMORY;
}

static nt_status add_placement(nt_report *report, const nt_net_op *op, nt_placement placement)
{
    placement.struct_size = sizeof placement;
    placement.net_pos = op->net_pos;
    NT_TRY(keep_once(report, op->type, &placement.type));
    NT_TRY(nt_report_keep(report, op->name, &placement.name));
    if (placement.reason)
        NT_TRY(keep_once(report, placement.reason, &placement.reason));
    report->ops[report->n_ops++] = placement;
    return NT_OK;
}

/* The ops of a nested graph that is not cut by itself go where the op that holds them does. */
static nt_status add_nested(nt_report *report, const nt_net_op *op, const nt_decision *decision,
                            nt_placement placement)
{
    placement.flops = 0; /* the op that holds them has counted them */
    if (placement.place != NT_PLACE_PARTITION)
        placement.reason = "it is inside an op that stays on the host whole";
    size_t position = 0;
    for (const nt_attr *attr; (attr = nt_next_graphs(op, &position));) {
        for (size_t i = 0; i < attr->count; i++) {
            const nt_net_graph *graph = attr->graphs[i];
            bool is_cut = graph == decision->cut_bodies[0] || graph == decision->cut_bodies[1];
            for (size_t k = 0; !is_cut && k < graph->ops.count; k++) {
                NT_TRY(add_placement(report, graph->ops.items[k], placement));
                NT_TRY(add_nested(report, graph->ops.items[k], decision, placement));
            }
        }
    }
    return NT_OK;
}

static nt_status add_vertex(nt_report *report, const nt_rewrite *rw, const nt_scope *scope,
                            const nt_vertex *vertex)
{
    const nt_decision *decision = &scope->decisions[vertex->index];
    nt_placement placement = { .place = NT_PLACE_PARTITION, .partition = report->n_partitions };
    if (!decision->backend) {
        bool is_folded = scope->lowered->ops[vertex->index].state == NT_OP_FOLDED;
        placement = (nt_placement){ .place = is_folded ? NT_PLACE_FOLDED : NT_PLACE_HOST,
                                    .reason = decision->reason };
    } else if (nt_priority_of(rw, decision->backend) > 0) {
        placement.reason = decision->reason;
    }
    nt_work work = nt_work_of_op(scope->lowered, &scope->lowered->ops[vertex->index]);
    if (!decision->cut_bodies[0] && !decision->cut_bodies[1])
        placement.flops = work.flops;
    report->totals.is_guess = report->totals.is_guess || work.is_guess;
    NT_TRY(add_placement(report, vertex->op, placement));
    return add_nested(report, vertex->op, decision, placement);
}

static nt_status name_variables(nt_report *report, const nt_lowered *lowered, const nt_list *edges,
                                const char *const **result, size_t *count)
{
    const char **names = nt_arena_alloc(&report->arena, edges->count, sizeof *names);
    if (!names)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < edges->count; i++) {
        const nt_edge *edge = edges->items[i];
        if (!nt_edge_value(lowered, edge)->is_constant)
            NT_TRY(nt_report_keep(report, edge->name, &names[(*count)++]));
    }
    *result = names;
    return NT_OK;
}

static double variable_bytes(nt_report *report, const nt_lowered *lowered, const nt_list *edges)
{
    double bytes = 0;
    for (size_t i = 0; i < edges->count; i++) {
        if (!nt_edge_value(lowered, edges->items[i])->is_constant)
            bytes += nt_edge_bytes(lowered, edges->items[i], &report->totals.is_guess);
    }
    return bytes;
}

static nt_status add_partition(nt_report *report, const nt_lowered *lowered, const nt_stage *stage)
{
    int64_t *positions = nt_arena_alloc(&report->arena, stage->vertices.count, sizeof *positions);
    report->partitions =
        nt_arena_grow(&report->arena, report->partitions, report->n_partitions, sizeof(nt_partition));
    if (!positions || !report->partitions)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < stage->vertices.count; i++)
        positions[i] = ((const nt_vertex *)stage->vertices.items[i])->op->net_pos;

    nt_partition *partition = &report->partitions[report->n_partitions++];
    *partition =
        (nt_partition){ .struct_size = sizeof *partition, .ops = positions, .n_ops = stage->vertices.count };
    partition->input_bytes = variable_bytes(report, lowered, &stage->inputs);
    partition->output_bytes = variable_bytes(report, lowered, &stage->outputs);
    report->totals.boundary_bytes += partition->input_bytes + partition->output_bytes;
    NT_TRY(nt_report_keep(report, stage->backend->vtable.name, &partition->backend));
    NT_TRY(name_variables(report, lowered, &stage->inputs, &partition->inputs, &partition->n_inputs));
    return name_variables(report, lowered, &stage->outputs, &partition->outputs, &partition->n_outputs);
}

static int by_position(const void *left, const void *right)
{
    const nt_placement *a = left;
    const nt_placement *b = right;
    return a->net_pos < b->net_pos ? -1 : a->net_pos > b->net_pos;
}

static bool is_in_order(const nt_report *report)
{
    for (size_t i = 1; i < report->n_ops; i++) {
        if (report->ops[i - 1].net_pos > report->ops[i].net_pos)
            return false;
    }
    return true;
}

static nt_status add_scope(nt_report *report, const nt_rewrite *rw, const nt_scope *scope)
{
    for (size_t s = 0; s < scope->stages.count; s++) {
        const nt_stage *stage = scope->stages.items[s];
        for (size_t i = 0; i < stage->vertices.count; i++)
            NT_TRY(add_vertex(report, rw, scope, stage->vertices.items[i]));
        if (stage->backend)
            NT_TRY(add_partition(report, scope->lowered, stage));
    }
    return NT_OK;
}

static void add_up(nt_report *report)
{
    nt_report_totals *totals = &report->totals;
    double offloaded_flops = 0;
    size_t n_offloaded = 0;
    size_t n_running = 0;
    for (size_t i = 0; i < report->n_ops; i++) {
        const nt_placement *op = &report->ops[i];
        totals->flops += op->flops;
        n_running += op->place != NT_PLACE_FOLDED;
        if (op->place != NT_PLACE_PARTITION)
            continue;
        report->partitions[op->partition].flops += op->flops;
        if (strcmp(report->partitions[op->partition].backend, NT_HOST_BACKEND) != 0) {
            offloaded_flops += op->flops;
            n_offloaded++;
        }
    }
    totals->struct_size = sizeof *totals;
    if (totals->flops > 0)
        totals->offloaded_share = offloaded_flops / totals->flops;
    else if (n_running > 0)
        totals->offloaded_share = (double)n_offloaded / (double)n_running;
}

static nt_status fill(nt_report *report, const nt_rewrite *rw)
{
    NT_TRY(make_room_for_ops(report, rw));
    for (size_t i = 0; i < rw->scopes.count; i++)
        NT_TRY(add_scope(report, rw, rw->scopes.items[i]));
    if (!is_in_order(report))
        qsort(report->ops, report->n_ops, sizeof *report->ops, by_position);
    add_up(report);
    NT_TRY(nt_report_sketch(report, rw));
    return nt_report_rank_blockers(report, rw);
}

nt_status nt_report_create(const nt_rewrite *rw, nt_report **report)
{
    nt_report *made = nt_alloc(&rw->arena.allocator, 1, sizeof *made);
    if (!made)
        return NT_ERR_MEMORY;
    nt_arena_init(&made->arena, &rw->arena.allocator);
    nt_status status = fill(made, rw);
    if (status == NT_OK)
        *report = made;
    else
        nt_report_release(made);
    return status;
}

void nt_report_release(nt_report *report)
{
    if (!report)
        return;
    nt_arena_clear(&report->arena);
    nt_free(&report->arena.allocator, report);
}

size_t nt_report_op_count(const nt_report *report)
{
    return report ? report->n_ops : 0;
}

const nt_placement *nt_report_op_at(const nt_report *report, size_t index)
{
    return index < nt_report_op_count(report) ? &report->ops[index] : NULL;
}

size_t nt_report_partition_count(const nt_report *report)
{
    return report ? report->n_partitions : 0;
}

const nt_partition *nt_report_partition_at(const nt_report *report, size_t index)
{
    return index < nt_report_partition_count(report) ? &report->partitions[index] : NULL;
}

const nt_placement *nt_report_find_op(const nt_report *report, int64_t net_pos)
{
    const nt_placement key = { .net_pos = net_pos };
    return report->n_ops > 0 ? bsearch(&key, report->ops, report->n_ops, sizeof key, by_position) : NULL;
}

size_t nt_report_blocker_count(const nt_report *report)
{
    return report ? report->n_blockers : 0;
}

const nt_blocker *nt_report_blocker_at(const nt_report *report, size_t index)
{
    return index < nt_report_blocker_count(report) ? &report->blockers[index] : NULL;
}

const nt_report_totals *nt_report_get_totals(const nt_report *report)
{
    return report ? &report->totals : NULL;
}

nt_status nt_report_add_warning(nt_report *report, const char *text)
{
    NT_TRY(nt_report_keep(report, text, &text));
    return nt_list_push(&report->arena, &report->warnings, text);
}

size_t nt_report_warning_count(const nt_report *report)
{
    return report ? report->warnings.count : 0;
}

const char *nt_report_warning_at(const nt_report *report, size_t index)
{
    return index < nt_report_warning_count(report) ? report->warnings.items[index] : NULL;
}

void nt_report_free_text(const nt_report *report, char *text)
{
    if (report)
        nt_free(&report->arena.allocator, text);
}
