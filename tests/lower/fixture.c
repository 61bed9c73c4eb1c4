#include "tests/lower/fixture.h"

#include "eval/fold.h"

#include "tests/support/suite.h"

static nt_ir_value *make_input(nt_ir_graph *graph, const char *shape)
{
    nt_dim dims[NT_MAX_RANK];
    int rank = 0;
    for (; shape[rank]; rank++) {
        char symbol[] = { shape[rank], '\0' };
        bool is_digit = symbol[0] >= '0' && symbol[0] <= '9';
        dims[rank] = is_digit ? nt_dim_of(symbol[0] - '0') : nt_dim_symbol(graph->dims, symbol, NT_UNKNOWN);
    }
    nt_ir_value *value = nt_ir_value_create(graph);
    ck_assert_ptr_nonnull(value);
    assert_ok(nt_ir_value_set_type(value, NT_FLOAT32, rank, dims));
    return value;
}

void fixture_open(fixture *f, const op_row *row, const nt_allocator *allocator)
{
    static const char *const input_names[MAX_OPERANDS] = { "x0", "x1", "x2", "x3", "x4" };
    static const char *const output_names[MAX_OPERANDS] = { "y0", "y1", "y2", "y3", "y4" };
    *f = (fixture){ .is_read = { true } };
    assert_ok(nt_ir_graph_create(allocator, nt_eval_fold, &f->graph));
    f->op = (nt_net_op){
        .struct_size = sizeof f->op,
        .type = row->type,
        .inputs = input_names,
        .outputs = output_names,
        .n_outputs = 1 + row->n_extra_outputs,
        .attrs = row->attrs,
        .net_pos = NT_UNKNOWN,
        .detail = &f->detail,
    };
    for (size_t i = 0; i < MAX_OPERANDS; i++) {
        if (row->inputs[i])
            f->inputs[f->op.n_inputs++] = make_input(f->graph, row->inputs[i]);
        if (row->attrs[i].name)
            f->op.n_attrs++;
    }
    f->lower = (nt_lower){
        .graph = f->graph, .op = &f->op, .opset = row->opset, .inputs = f->inputs, .is_read = f->is_read
    };
}

nt_status fixture_lower(fixture *f)
{
    return nt_lower_op(&f->lower, f->lower.opset == CAFFE2 ? NT_FORMAT_CAFFE2 : NT_FORMAT_ONNX);
}

void fixture_close(fixture *f)
{
    nt_ir_graph_destroy(f->graph);
}

const char *fixture_nodes(fixture *f)
{
    const char *names = "";
    for (size_t i = 0; i < f->graph->nodes.count; i++) {
        const nt_ir_node *node = f->graph->nodes.items[i];
        if (!node->is_folded)
            names = nt_arena_printf(&f->graph->arena, "%s%s%s", names, *names ? " " : "", node->op_name);
        ck_assert_ptr_nonnull(names);
    }
    return names;
}
