#include "passes/insert.h"

#include "ir/attr.h"

nt_status nt_inserter_begin(nt_rewrite *rw, size_t most_ops, nt_inserter *inserter)
{
    *inserter = (nt_inserter){ .rw = rw };
    if (rw->model->format == NT_FORMAT_ONNX && nt_model_opset(rw->model, NULL) == 0)
        return nt_fail(NT_ERR_UNSUPPORTED, "float16 inputs need a model that imports ONNX's own domain");
    NT_TRY(nt_names_collect(&rw->arena, rw->model, &inserter->names));
    return nt_reserve_positions(rw, most_ops, &inserter->next_position);
}

nt_status nt_insert_name(nt_inserter *inserter, const char **name, const char *format, ...)
{
    char wanted[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(wanted, sizeof wanted);
    va_list arguments;
    va_start(arguments, format);
    nt_text_append_list(&buffer, format, arguments);
    va_end(arguments);
    return nt_names_take(&inserter->names, wanted, name);
}

nt_status nt_insert_op(nt_inserter *inserter, const nt_net_op *op, int64_t position, bool is_pinned)
{
    nt_net_op *added = NULL;
    NT_TRY(nt_model_new_op(inserter->rw->model, op, &added));
    nt_op_detail *detail = (nt_op_detail *)added->detail;
    added->net_pos = position;
    detail->is_pinned = is_pinned;
    detail->node_name = inserter->node_name;
    return nt_list_push(&inserter->rw->model->arena, &inserter->added, added);
}

nt_status nt_insert_conversion(nt_inserter *inserter, const char *input, const char *output, nt_dtype to)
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
    if (inserter->rw->model->format == NT_FORMAT_CAFFE2) {
        attr = nt_attr_int("clip", 1);
        op.type = is_to_half ? "FloatToHalf" : "HalfToFloat";
        op.n_attrs = is_to_half ? 1 : 0;
    }
    return nt_insert_op(inserter, &op, inserter->next_position++, is_to_half);
}

nt_status nt_redirect_reader(nt_inserter *inserter, const nt_vertex *reader, const nt_edge *edge,
                             const char *name)
{
    nt_model *model = inserter->rw->model;
    nt_list *ops = &model->graph.ops;
    nt_op_draft *draft = ops->items[reader->index]; /* once it has been edited */
    if (ops->items[reader->index] == reader->op)
        NT_TRY(nt_model_edit_op(model, ops, reader->index, &draft));
    for (size_t i = 0; i < reader->op->n_inputs; i++) {
        if (reader->reads[i] == edge)
            draft->inputs[i] = name;
    }
    return nt_name_map_put(&inserter->rw->given_names, name, edge->name);
}

nt_status nt_inserter_finish(nt_inserter *inserter)
{
    nt_model *model = inserter->rw->model;
    for (size_t i = 0; i < model->graph.ops.count; i++)
        NT_TRY(nt_list_push(&model->arena, &inserter->added, model->graph.ops.items[i]));
    model->graph.ops = inserter->added;
    return nt_rewrite_lower(inserter->rw);
}
