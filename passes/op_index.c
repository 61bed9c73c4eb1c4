/* Gives each op a net_pos of its own, which is how blocklists, reports and messages name it. An op keeps the
 * one that it has, and the others number on from the largest. */
#include "base/checked.h"
#include "passes/pass.h"

/* A Caffe2 op that was built rather than read may state it as an argument. */
static int64_t position_of(const nt_model *model, const nt_net_op *op)
{
    if (op->net_pos >= 0 || model->format != NT_FORMAT_CAFFE2)
        return op->net_pos;
    const nt_attr *attr = nt_attr_find(op->attrs, op->n_attrs, "net_pos");
    return attr && attr->kind == NT_ATTR_INT ? attr->i : NT_UNKNOWN;
}

nt_status nt_reserve_positions(const nt_rewrite *rw, size_t count, int64_t *first)
{
    int64_t largest = -1;
    for (size_t g = 0; g < rw->graphs.count; g++) {
        const nt_list *ops = &((const nt_net_graph *)rw->graphs.items[g])->ops;
        for (size_t i = 0; i < ops->count; i++) {
            int64_t position = position_of(rw->model, ops->items[i]);
            largest = position > largest ? position : largest;
        }
    }
    if (!nt_add_i64(largest, (int64_t)count + 1, &(int64_t){ 0 }))
        return nt_fail(NT_ERR_GRAPH, "an op's net_pos is too large to number the others on from");
    *first = largest + 1;
    return NT_OK;
}

static nt_status number_ops(nt_rewrite *rw, nt_list *ops, nt_name_map *used, int64_t *next)
{
    int64_t *positions = nt_arena_alloc(&rw->arena, ops->count, sizeof *positions);
    if (!positions)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < ops->count; i++) {
        const nt_net_op *op = ops->items[i];
        int64_t *position = &positions[i];
        *position = position_of(rw->model, op);
        if (*position < 0 || nt_name_map_get_bytes(used, position, sizeof *position))
            *position = (*next)++;
        else
            NT_TRY(nt_name_map_put_bytes(used, position, sizeof *position, op));
        if (*position == op->net_pos)
            continue;
        nt_net_op *numbered = nt_arena_copy(&rw->model->arena, op, 1, sizeof *op);
        if (!numbered)
            return NT_ERR_MEMORY;
        numbered->net_pos = *position;
        ops->items[i] = numbered;
    }
    return NT_OK;
}

nt_status nt_pass_op_index(nt_rewrite *rw)
{
    size_t count = 0;
    for (size_t g = 0; g < rw->graphs.count; g++)
        count += ((const nt_net_graph *)rw->graphs.items[g])->ops.count;
    int64_t next = 0;
    NT_TRY(nt_reserve_positions(rw, count, &next));
    nt_name_map used = { .arena = &rw->arena };
    for (size_t g = 0; g < rw->graphs.count; g++)
        NT_TRY(number_ops(rw, &((nt_net_graph *)rw->graphs.items[g])->ops, &used, &next));
    return NT_OK;
}
