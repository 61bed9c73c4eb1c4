/* The report: a copy of what the passes decided, which depends on nothing else. */
#include <stdlib.h>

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

static nt_status add_placement(nt_report *report, const nt_rewrite *rw, const nt_vertex *vertex)
{
    const nt_decision *decision = &rw->decisions[vertex->index];
    nt_placement *placement = &report->ops[report->n_ops++];
    *placement = (nt_placement){ .struct_size = sizeof *placement, .net_pos = vertex->op->net_pos };
    NT_TRY(keep_text(report, vertex->op->type, &placement->type));
    NT_TRY(keep_text(report, vertex->op->name, &placement->name));
    if (decision->backend) {
        placement->place = NT_PLACE_PARTITION;
        placement->partition = report->n_partitions;
        return NT_OK;
    }
    placement->place =
        rw->lowered->ops[vertex->index].state == NT_OP_FOLDED ? NT_PLACE_FOLDED : NT_PLACE_HOST;
    return keep_text(report, decision->reason, &placement->reason);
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
    if (!positions)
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

static nt_status fill(nt_report *report, const nt_rewrite *rw)
{
    report->ops = nt_arena_alloc(&report->arena, rw->lowered->flow.n_vertices, sizeof *report->ops);
    report->partitions = nt_arena_alloc(&report->arena, rw->stages.count, sizeof *report->partitions);
    if (!report->ops || !report->partitions)
        return NT_ERR_MEMORY;
    for (size_t s = 0; s < rw->stages.count; s++) {
        const nt_stage *stage = rw->stages.items[s];
        for (size_t i = 0; i < stage->vertices.count; i++)
            NT_TRY(add_placement(report, rw, stage->vertices.items[i]));
        if (stage->backend)
            NT_TRY(add_partition(report, rw->lowered, stage));
    }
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
