/* The option merge_fp32_inputs_into_fp16: the float32 matrices that a run is given cross to the backend as
 * one float16 tensor. The host joins and converts them, and ordinary ops undo that for their readers. */
#include "base/checked.h"
#include "ir/attr.h"
#include "passes/names.h"
#include "passes/pass.h"

static const float LARGEST_FLOAT16 = 65504.0F;

enum {
    OPSET_OF_CLIP_INPUTS = 11,
    OPSET_OF_SPLIT_INPUT = 13,
    MOST_SHARED_OPS = 7 /* beside one for each input */
};

typedef struct merger {
    nt_rewrite *rw;
    nt_names names;
    int64_t opset;
    int64_t next_position;
    nt_list added; /* of nt_net_op, in the model's arena */

    size_t count;
    const char **inputs;
    int64_t *widths;
    const char **halves;  /* each input again, as float16 */
    nt_name_map restored; /* from an input to the name of its rounded value */
} merger;

static bool can_merge(const nt_lowered *lowered, const nt_edge *edge)
{
    const nt_type *type = &nt_edge_value(lowered, edge)->type;
    return edge->readers.count > 0 && type->dtype == NT_FLOAT32 && type->rank == 2 &&
           nt_dim_is_constant(type->dims[1]) && type->dims[1].value > 0;
}

/* The first row count that varies, or else the first. */
static nt_dim find_batch(const nt_lowered *lowered)
{
    nt_dim batch = nt_dim_of(NT_UNKNOWN);
    for (size_t i = 0; i < lowered->inputs.count && nt_dim_is_constant(batch); i++) {
        if (!can_merge(lowered, lowered->inputs.items[i]))
            continue;
        nt_dim rows = nt_edge_value(lowered, lowered->inputs.items[i])->type.dims[0];
        if (!nt_dim_is_constant(rows) || nt_dim_is(batch, NT_UNKNOWN))
            batch = rows;
    }
    return batch;
}

static nt_status choose_inputs(merger *m)
{
    const nt_lowered *lowered = m->rw->lowered;
    m->inputs = nt_arena_alloc(&m->rw->arena, lowered->inputs.count, sizeof *m->inputs);
    m->halves = nt_arena_alloc(&m->rw->arena, lowered->inputs.count, sizeof *m->halves);
    m->widths = nt_arena_alloc(&m->rw->arena, lowered->inputs.count, sizeof *m->widths);
    if (!m->inputs || !m->halves || !m->widths)
        return NT_ERR_MEMORY;
    nt_dim batch = find_batch(lowered);
    for (size_t i = 0; i < lowered->inputs.count; i++) {
        const nt_edge *edge = lowered->inputs.items[i];
        const nt_type *type = &nt_edge_value(lowered, edge)->type;
        if (!can_merge(lowered, edge) || !nt_dim_equal(type->dims[0], batch))
            continue;
        m->inputs[m->count] = edge->name;
        m->widths[m->count++] = type->dims[1].value;
    }
    return NT_OK;
}

/* The names are Caffe2's, where they are free. */
static nt_status take_name(merger *m, const char *stem, const char *suffix, const char **name)
{
    const char *wanted = nt_arena_printf(&m->rw->arena, "default_%s%s", stem, suffix);
    return wanted ? nt_names_take(&m->names, wanted, name) : NT_ERR_MEMORY;
}

static nt_status add_op(merger *m, nt_net_op op, int64_t position, bool is_pinned)
{
    nt_net_op *added = NULL;
    NT_TRY(nt_model_new_op(m->rw->model, &op, &added));
    added->net_pos = position;
    ((nt_op_detail *)added->detail)->is_pinned = is_pinned;
    return nt_list_push(&m->rw->model->arena, &m->added, added);
}

static nt_status add_constant(merger *m, const char *stem, nt_view value, const char **name)
{
    value.struct_size = sizeof value;
    const nt_attr attr = { .name = "value", .kind = NT_ATTR_TENSOR, .tensor = &value };
    NT_TRY(take_name(m, stem, "", name));
    nt_net_op op = { .type = "Constant", .outputs = name, .n_outputs = 1, .attrs = &attr, .n_attrs = 1 };
    return add_op(m, op, m->next_position++, false);
}

static bool is_onnx(const merger *m)
{
    return m->rw->model->format == NT_FORMAT_ONNX;
}

static nt_status add_concat(merger *m, const char **joined)
{
    const nt_attr axis = nt_attr_int("axis", 1);
    const char *outputs[2] = { NULL };
    NT_TRY(take_name(m, "fp32_input_concated", "", &outputs[0]));
    NT_TRY(take_name(m, "fp32_input_concated", "_split_info", &outputs[1]));
    *joined = outputs[0];
    nt_net_op op = { .type = "Concat",
                     .inputs = m->inputs,
                     .n_inputs = m->count,
                     .outputs = outputs,
                     .n_outputs = is_onnx(m) ? 1 : 2,
                     .attrs = &axis,
                     .n_attrs = 1 };
    return add_op(m, op, m->next_position++, true);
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
    NT_TRY(take_name(m, "fp32_input_clipped", "", clipped));
    return add_op(m, op, m->next_position++, true);
}

static nt_status add_conversion(merger *m, const char *input, const char *output, nt_dtype to)
{
    bool is_to_half = to == NT_FLOAT16;
    nt_attr attr = nt_attr_int("to", to);
    nt_net_op op = { .type = "Cast",
                     .inputs = &input,
                     .n_inputs = 1,
                     .outputs = &output,
                     .n_outputs = 1,
                     .attrs = &attr,
                     .n_attrs = 1 };
    if (!is_onnx(m)) {
        attr = nt_attr_int("clip", 1);
        op.type = is_to_half ? "FloatToHalf" : "HalfToFloat";
        op.n_attrs = is_to_half ? 1 : 0;
    }
    return add_op(m, op, m->next_position++, is_to_half);
}

static nt_status add_split(merger *m, const char *merged)
{
    const nt_attr attrs[] = { nt_attr_int("axis", 1), nt_attr_ints("split", m->widths, m->count) };
    const char *inputs[2] = { merged };
    nt_net_op op = { .type = "Split",
                     .inputs = inputs,
                     .n_inputs = 1,
                     .outputs = m->halves,
                     .n_outputs = m->count,
                     .attrs = attrs,
                     .n_attrs = NT_COUNT_OF(attrs) };
    if (is_onnx(m) && m->opset >= OPSET_OF_SPLIT_INPUT) {
        int64_t count = (int64_t)m->count;
        nt_view widths = {
            .dtype = NT_INT64, .rank = 1, .dims = &count, .count = m->count, .data = m->widths
        };
        NT_TRY(add_constant(m, "input_widths", widths, &inputs[op.n_inputs++]));
        op.n_attrs--;
    }
    for (size_t i = 0; i < m->count; i++)
        NT_TRY(take_name(m, m->inputs[i], "_split_fp16", &m->halves[i]));
    /* Caffe2 numbers it after the conversions that follow it. */
    return add_op(m, op, m->next_position + (int64_t)m->count, false);
}

static nt_status add_ops(merger *m)
{
    const char *joined = NULL;
    const char *merged = NULL;
    NT_TRY(add_concat(m, &joined));
    if (is_onnx(m))
        NT_TRY(add_onnx_clip(m, joined, &joined));
    NT_TRY(take_name(m, "fp16_input_concated", "", &merged));
    NT_TRY(add_conversion(m, joined, merged, NT_FLOAT16));
    NT_TRY(add_split(m, merged));
    for (size_t i = 0; i < m->count; i++) {
        const char *restored = NULL;
        NT_TRY(take_name(m, m->inputs[i], "_split", &restored));
        NT_TRY(add_conversion(m, m->halves[i], restored, NT_FLOAT32));
        NT_TRY(nt_name_map_put(&m->restored, m->inputs[i], restored));
    }
    return NT_OK;
}

/* Appends one of the net's own ops, reading the rounded values. */
static nt_status add_reader(merger *m, const nt_net_op *op)
{
    NT_TRY(nt_list_push(&m->rw->model->arena, &m->added, op));
    nt_op_draft *draft = NULL;
    for (size_t i = 0; i < op->n_inputs; i++) {
        const char *restored = nt_name_map_get(&m->restored, op->inputs[i]);
        if (!restored)
            continue;
        if (!draft)
            NT_TRY(nt_model_edit_op(m->rw->model, &m->added, m->added.count - 1, &draft));
        draft->inputs[i] = restored;
    }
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
    nt_list *ops = &rw->model->graph.ops;
    if (!rw->env.settings.number[NT_OPTION_MERGE_FP16] || is_merged_already(ops))
        return NT_OK;
    merger m = { .rw = rw, .opset = nt_model_opset(rw->model, NULL), .restored = { .arena = &rw->arena } };
    NT_TRY(choose_inputs(&m));
    if (m.count == 0)
        return NT_OK;
    if (is_onnx(&m) && m.opset == 0)
        return nt_fail(NT_ERR_UNSUPPORTED, "the fp16 merge needs a model that imports ONNX's own domain");

    NT_TRY(nt_names_collect(&rw->arena, rw->model, &m.names));
    NT_TRY(nt_reserve_positions(rw->model, m.count + MOST_SHARED_OPS, &m.next_position));
    NT_TRY(add_ops(&m));
    for (size_t i = 0; i < ops->count; i++)
        NT_TRY(add_reader(&m, ops->items[i]));
    *ops = m.added;
    return nt_rewrite_lower(rw);
}
