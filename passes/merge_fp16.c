/* The option merge_fp32_inputs_into_fp16: the float32 matrices that a run is given cross to the backend as
 * one float16 tensor. The host joins and converts them, and ordinary ops undo that for their readers. In a
 * Caffe2 net there is one such tensor for each node_name that reads any. The new names are Caffe2's, where
 * they are free. */
#include "base/checked.h"
#include "ir/attr.h"
#include "ir/free_names.h"
#include "passes/insert.h"

static const float LARGEST_FLOAT16 = 65504.0F;

enum {
    OPSET_OF_CLIP_INPUTS = 11,
    OPSET_OF_SPLIT_INPUT = 13,
    MOST_SHARED_OPS = 7 /* beside one for each input */
};

typedef struct member {
    const nt_edge *input;
    nt_list readers; /* of nt_vertex: those of its group */
} member;

typedef struct group {
    const char *name;
    nt_list members; /* in order of first use */
    nt_name_map by_name;
} group;

typedef struct merger {
    nt_rewrite *rw;
    nt_inserter inserter;
    bool is_onnx;
    int64_t opset;
    nt_list groups;
    nt_name_map groups_by_name;
    size_t most_ops;
} merger;

static bool can_merge(const nt_lowered *lowered, const nt_edge *edge)
{
    const nt_ir_value *value = nt_edge_value(lowered, edge);
    const nt_type *type = &value->type;
    return !edge->writer && !value->is_constant && edge->readers.count > 0 && type->dtype == NT_FLOAT32 &&
           type->rank == 2 && nt_dim_is_constant(type->dims[1]) && type->dims[1].value > 0;
}

/* The rows of the inputs to merge: the batch, or else the first count that varies, or else the first. */
static nt_dim find_rows(const nt_lowered *lowered)
{
    nt_dim best = nt_dim_of(NT_UNKNOWN);
    for (size_t i = 0; i < lowered->inputs.count; i++) {
        if (!can_merge(lowered, lowered->inputs.items[i]))
            continue;
        nt_dim rows = nt_edge_value(lowered, lowered->inputs.items[i])->type.dims[0];
        if (nt_dim_type_of(nt_dim_symbol_name(rows)) == NT_DIM_BATCH)
            return rows;
        if (nt_dim_is(best, NT_UNKNOWN) || (nt_dim_is_constant(best) && !nt_dim_is_constant(rows)))
            best = rows;
    }
    return best;
}

/* The zeroed item of that name in a list with an index, which is added if there is none. */
static nt_status find_or_add(nt_list *list, nt_name_map *index, const char *name, size_t size, void **item)
{
    *item = nt_name_map_get(index, name);
    if (*item)
        return NT_OK;
    *item = nt_arena_alloc(index->arena, 1, size);
    if (!*item)
        return NT_ERR_MEMORY;
    NT_TRY(nt_list_push(index->arena, list, *item));
    return nt_name_map_put(index, name, *item);
}

static nt_status note_read(merger *m, const nt_vertex *reader, const nt_edge *input)
{
    const char *name = reader->op->detail->node_name ? reader->op->detail->node_name : "default";
    void *item = NULL;
    NT_TRY(find_or_add(&m->groups, &m->groups_by_name, name, sizeof(group), &item));
    group *g = item;
    g->name = name;
    g->by_name.arena = &m->rw->arena;
    NT_TRY(find_or_add(&g->members, &g->by_name, input->name, sizeof(member), &item));
    member *entry = item;
    entry->input = input;
    m->most_ops += MOST_SHARED_OPS + 1;
    return nt_list_push(&m->rw->arena, &entry->readers, reader);
}

/* An op with nested graphs goes on reading the input itself, as they do. */
static nt_status find_groups(merger *m)
{
    const nt_lowered *lowered = m->rw->lowered;
    nt_dim rows = find_rows(lowered);
    for (size_t v = 0; v < lowered->flow.n_vertices; v++) {
        const nt_vertex *vertex = &lowered->flow.vertices[v];
        if (nt_next_graphs(vertex->op, &(size_t){ 0 }))
            continue;
        for (size_t i = 0; i < vertex->op->n_inputs; i++) {
            const nt_edge *edge = vertex->reads[i];
            if (edge && can_merge(lowered, edge) &&
                nt_dim_equal(nt_edge_value(lowered, edge)->type.dims[0], rows))
                NT_TRY(note_read(m, vertex, edge));
        }
    }
    return NT_OK;
}

static const nt_edge *input_at(const group *g, size_t index)
{
    return ((const member *)g->members.items[index])->input;
}

static nt_status add_op(merger *m, const nt_net_op *op, bool is_pinned)
{
    return nt_insert_op(&m->inserter, op, m->inserter.next_position++, is_pinned);
}

static nt_status add_constant(merger *m, const char *stem, nt_view value, const char **name)
{
    value.struct_size = sizeof value;
    const nt_attr attr = { .name = "value", .kind = NT_ATTR_TENSOR, .tensor = &value };
    NT_TRY(nt_insert_name(&m->inserter, name, "default_%s", stem));
    return add_op(
        m, &(nt_net_op){ .type = "Constant", .outputs = name, .n_outputs = 1, .attrs = &attr, .n_attrs = 1 },
        false);
}

static nt_status add_concat(merger *m, const group *g, const char **joined)
{
    const char **inputs = nt_arena_alloc(&m->rw->arena, g->members.count, sizeof *inputs);
    if (!inputs)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < g->members.count; i++)
        inputs[i] = input_at(g, i)->name;
    const nt_attr axis = nt_attr_int("axis", 1);
    const char *outputs[2] = { NULL };
    NT_TRY(nt_insert_name(&m->inserter, &outputs[0], "%s_fp32_input_concated", g->name));
    NT_TRY(nt_insert_name(&m->inserter, &outputs[1], "%s_fp32_input_concated_split_info", g->name));
    *joined = outputs[0];
    nt_net_op op = { .type = "Concat",
                     .inputs = inputs,
                     .n_inputs = g->members.count,
                     .outputs = outputs,
                     .n_outputs = m->is_onnx ? 1 : 2,
                     .attrs = &axis,
                     .n_attrs = 1 };
    return add_op(m, &op, true);
}

static nt_status add_onnx_clip(merger *m, const char *input, const char **clipped)
{
    const nt_attr limits[] = { nt_attr_float("min", -LARGEST_FLOAT16),
                               nt_attr_float("max", LARGEST_FLOAT16) };
    const char *inputs[3] = { input };
    nt_net_op op = { .type = "Clip", .inputs = inputs, .n_inputs = 1, .outputs = clipped, .n_outputs = 1 };
    if (m->opset < OPSET_OF_CLIP_INPUTS) {
        op.attrs = limits;
        op.n_attrs = NT_COUNT_OF(limits);
    }
    for (size_t i = 0; m->opset >= OPSET_OF_CLIP_INPUTS && i < NT_COUNT_OF(limits); i++) {
        nt_view limit = { .dtype = NT_FLOAT32, .count = 1, .data = (void *)&limits[i].f };
        NT_TRY(add_constant(m, i == 0 ? "fp16_min" : "fp16_max", limit, &inputs[op.n_inputs++]));
    }
    NT_TRY(nt_insert_name(&m->inserter, clipped, "default_fp32_input_clipped"));
    return add_op(m, &op, true);
}

static nt_status add_split(merger *m, const group *g, const char *merged, const char **halves)
{
    size_t count = g->members.count;
    int64_t *widths = nt_arena_alloc(&m->rw->arena, count, sizeof *widths);
    if (!widths)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        widths[i] = nt_edge_value(m->rw->lowered, input_at(g, i))->type.dims[1].value;
        NT_TRY(nt_insert_name(&m->inserter, &halves[i], "%s_%s_split_fp16", g->name, input_at(g, i)->name));
    }
    const nt_attr attrs[] = { nt_attr_int("axis", 1), nt_attr_ints("split", widths, count) };
    const char *inputs[2] = { merged };
    nt_net_op op = { .type = "Split",
                     .inputs = inputs,
                     .n_inputs = 1,
                     .outputs = halves,
                     .n_outputs = count,
                     .attrs = attrs,
                     .n_attrs = NT_COUNT_OF(attrs) };
    if (m->is_onnx && m->opset >= OPSET_OF_SPLIT_INPUT) {
        int64_t length = (int64_t)count;
        nt_view list = { .dtype = NT_INT64, .rank = 1, .dims = &length, .count = count, .data = widths };
        NT_TRY(add_constant(m, "input_widths", list, &inputs[op.n_inputs++]));
        op.n_attrs--;
    }
    /* Caffe2 numbers it after the conversions that follow it. */
    return nt_insert_op(&m->inserter, &op, m->inserter.next_position + (int64_t)count, false);
}

static nt_status restore(merger *m, const group *g, const member *entry, const char *half)
{
    const char *restored = NULL;
    NT_TRY(nt_insert_name(&m->inserter, &restored, "%s_%s_split", g->name, entry->input->name));
    NT_TRY(nt_insert_conversion(&m->inserter, half, restored, NT_FLOAT32));
    for (size_t i = 0; i < entry->readers.count; i++)
        NT_TRY(nt_redirect_reader(&m->inserter, entry->readers.items[i], entry->input, restored));
    return NT_OK;
}

static nt_status merge_group(merger *m, const group *g)
{
    const char *joined = NULL;
    const char *merged = NULL;
    const char **halves = nt_arena_alloc(&m->rw->arena, g->members.count, sizeof *halves);
    if (!halves)
        return NT_ERR_MEMORY;
    m->inserter.node_name = NULL;
    NT_TRY(add_concat(m, g, &joined));
    if (m->is_onnx)
        NT_TRY(add_onnx_clip(m, joined, &joined));
    NT_TRY(nt_insert_name(&m->inserter, &merged, "%s_fp16_input_concated", g->name));
    NT_TRY(nt_insert_conversion(&m->inserter, joined, merged, NT_FLOAT16));

    m->inserter.node_name = m->is_onnx ? NULL : g->name;
    NT_TRY(add_split(m, g, merged, halves));
    for (size_t i = 0; i < g->members.count; i++)
        NT_TRY(restore(m, g, g->members.items[i], halves[i]));
    m->inserter.next_position++; /* the Split's */
    return NT_OK;
}

static bool is_merged_already(const nt_list *ops)
{
    for (size_t i = 0; i < ops->count; i++) {
        if (((const nt_net_op *)ops->items[i])->detail->is_pinned)
            return true;
    }
    return false;
}

nt_status nt_pass_merge_fp16(nt_rewrite *rw)
{
    if (!rw->env.settings.number[NT_OPTION_MERGE_FP16] || is_merged_already(&rw->model->graph.ops))
        return NT_OK;
    merger m = { .rw = rw,
                 .is_onnx = rw->model->format == NT_FORMAT_ONNX,
                 .opset = nt_model_opset(rw->model, NULL),
                 .groups_by_name = { .arena = &rw->arena } };
    NT_TRY(find_groups(&m));
    if (m.groups.count == 0)
        return NT_OK;
    NT_TRY(nt_inserter_begin(rw, m.most_ops, &m.inserter));
    for (size_t i = 0; i < m.groups.count; i++)
        NT_TRY(merge_group(&m, m.groups.items[i]));
    return nt_inserter_finish(&m.inserter);
}
