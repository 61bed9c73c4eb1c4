/* The report: a copy of what the passes decided, which depends on nothing else. */
#include <stdlib.h>

#include "ir/free_names.h"
#include "passes/pass.h"

struct nt_report {
    nt_arena arena;
    nt_placement *ops;
    size_t n_ops;
    nt_partition *partitions;
    size_t n_partitions;
};

static nt_status keep_text(nt_report *report, const char *text, const char **kept)
{
    *kept = nt_arena_strdup(&report->arena, text ? text : "");
    return *kept ? NT_OK : NT_ERR_MEMORY;
}

static nt_status add_placement(nt_report *report, const nt_net_op *op, nt_placement placement)
{
    placement.struct_size = sizeof placement;
    placement.net_pos = op->net_pos;
    NT_TRY(keep_text(report, op->type, &placement.type));
    NT_TRY(keep_text(report, op->name, &placement.name));
    if (placement.reason)
        NT_TRY(keep_text(report, placement.reason, &placement.reason));
    report->ops = nt_arena_grow(&report->arena, report->ops, report->n_ops, sizeof placement);
    if (!report->ops)
        return NT_ERR_MEMORY;
    report->ops[report->n_ops++] = placement;
    return NT_OK;
}

/* The ops of a nested graph that is not cut by itself go where the op that holds them does. */
static nt_status add_nested(nt_report *report, const nt_net_op *op, const nt_decision *decision,
                            nt_placement placement)
{
    if (placement.reason)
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

static nt_status add_vertex(nt_report *report, const nt_scope *scope, const nt_vertex *vertex)
{
    const nt_decision *decision = &scope->decisions[vertex->index];
    nt_placement placement = { .place = NT_PLACE_PARTITION, .partition = report->n_partitions };
    if (!decision->backend) {
        bool is_folded = scope->lowered->ops[vertex->index].state == NT_OP_FOLDED;
        placement = (nt_placement){ .place = is_folded ? NT_PLACE_FOLDED : NT_PLACE_HOST,
                                    .reason = decision->reason };
    }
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
            NT_TRY(keep_text(report, edge->name, &names[(*count)++]));
    }
    *result = names;
    return NT_OK;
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
    NT_TRY(keep_text(report, stage->backend->vtable.name, &partition->backend));
    NT_TRY(name_variables(report, lowered, &stage->inputs, &partition->inputs, &partition->n_inputs));
    return name_variables(report, lowered, &stage->outputs, &partition->outputs, &partition->n_outputs);
}

static int by_position(const void *left, const void *right)
{
    const nt_placement *a = left;
    const nt_placement *b = right;
    return a->net_pos < b->net_pos ? -1 : a->net_pos > b->net_pos;
}

static nt_status add_scope(nt_report *report, const nt_scope *scope)
{
    for (size_t s = 0; s < scope->stages.count; s++) {
        const nt_stage *stage = scope->stages.items[s];
        for (size_t i = 0; i < stage->vertices.count; i++)
            NT_TRY(add_vertex(report, scope, stage->vertices.items[i]));
        if (stage->backend)
            NT_TRY(add_partition(report, scope->lowered, stage));
    }
    return NT_OK;
}

static nt_status fill(nt_report *report, const nt_rewrite *rw)
{
    for (size_t i = 0; i < rw->scopes.count; i++)
        NT_TRY(add_scope(report, rw->scopes.items[i]));
    if (report->n_ops > 0)
        qsort(report->ops, report->n_ops, sizeof *report->ops, by_position);
    return NT_OK;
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
