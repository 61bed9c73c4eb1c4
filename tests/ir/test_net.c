#include "ir/attr.h"
#include "ir/model.h"
#include "tests/support/fixture.h"

static fixture *f;

static void set_up(void)
{
    f = fixture_begin(NT_FORMAT_ONNX);
}

static void tear_down(void)
{
    fixture_end(f);
}

START_TEST(a_built_net_can_be_walked)
{
    add_input(f, "x", "n,3");
    add_op(f, "y = Clip(x, , top)");
    add_outputs(f, "y");
    ck_assert_str_eq(nt_net_name(f->net), "test");
    const nt_port *x = nt_net_input_at(f->net, 0);
    ck_assert(x->dtype == NT_FLOAT32 && x->rank == 2 && x->dims[0] == NT_UNKNOWN && x->dims[1] == 3);
    ck_assert_str_eq(x->dim_names[0], "n");
    const nt_port *y = nt_net_output_at(f->net, 0);
    ck_assert(y->dtype == NT_UNDEFINED && y->rank == NT_UNKNOWN);
    const nt_net_op *op = nt_net_op_at(f->net, 0);
    ck_assert_str_eq(joined(f, op->inputs, op->n_inputs), "x,,top");
    ck_assert(op->net_pos == NT_UNKNOWN && !op->backend);
    ck_assert(!nt_net_op_at(f->net, 1) && !nt_net_input_at(f->net, 1) && !nt_net_output_at(f->net, 1));
}

START_TEST(opsets_are_added_or_replaced)
{
    ck_assert_int_eq(nt_net_opset_at(f->net, 0)->version, 21);
    assert_ok(nt_net_set_opset(f->net, "ai.onnx", 13));
    assert_ok(nt_net_set_opset(f->net, "custom", 2));
    assert_fails(nt_net_set_opset(f->net, "custom", 0), NT_ERR_ARGUMENT, "start at 1");
    ck_assert_int_eq(nt_model_opset(f->net->model, NULL), 13);
    ck_assert_int_eq(nt_model_opset(f->net->model, "custom"), 2);
    ck_assert_int_eq(nt_model_opset(f->net->model, "other"), 0);
    ck_assert_ptr_null(nt_net_opset_at(f->net, 2));
}

START_TEST(an_op_is_copied_deeply)
{
    char text[] = "abc";
    int64_t number = 5;
    nt_tensor *tensor = tensor_of(f, "1", FLOATS(2));
    nt_attr attrs[] = {
        { .name = text, .kind = NT_ATTR_STRING, .s = text },
        nt_attr_ints("ints", &number, 1),
        { .name = "strings", .kind = NT_ATTR_STRINGS, .count = 1, .strings = &(nt_string){ text, 2 } },
        { .name = "tensor", .kind = NT_ATTR_TENSOR, .tensor = nt_tensor_view(tensor) },
    };
    nt_net_op op = {
        .struct_size = sizeof op, .type = text, .name = text, .attrs = attrs, .n_attrs = 4, .backend = text
    };
    assert_ok(nt_net_add_op(f->net, &op));
    text[0] = 'X';
    number = 0;
    *(float *)nt_tensor_data(tensor) = 0;

    const nt_net_op *copy = nt_net_op_at(f->net, 0);
    nt_op_label label = nt_net_op_label(copy);
    ck_assert_str_eq(label.text, "op 'abc' (abc)");
    ck_assert_ptr_null(copy->backend);
    ck_assert_str_eq(copy->attrs[0].name, "abc");
    ck_assert_str_eq(copy->attrs[0].s, "abc");
    ck_assert(copy->attrs[0].count == 3 && copy->attrs[1].ints[0] == 5);
    ck_assert_str_eq(copy->attrs[2].strings[0].data, "ab");
    assert_tensor(nt_attr_tensor(&copy->attrs[3]), "1", FLOATS(2));
}

START_TEST(what_is_malformed_is_not_added)
{
    nt_net_op op = { .type = "Relu" };
    assert_fails(nt_net_add_op(f->net, &op), NT_ERR_ARGUMENT, "struct_size");
    op.struct_size = sizeof op;
    op.n_inputs = 1;
    assert_fails(nt_net_add_op(f->net, &op), NT_ERR_ARGUMENT, "op (Relu): input 0 is NULL");
    op.n_inputs = 0;
    op.n_attrs = 1;
    op.attrs = &(nt_attr){ .name = "axes", .kind = NT_ATTR_INTS, .count = 2 };
    assert_fails(nt_net_add_op(f->net, &op), NT_ERR_ARGUMENT, "attribute 'axes'");
    op.attrs = &(nt_attr){ .name = "body", .kind = NT_ATTR_GRAPHS };
    assert_fails(nt_net_add_op(f->net, &op), NT_ERR_UNSUPPORTED, "attribute 'body'");
    op.type = NULL;
    assert_fails(nt_net_add_op(f->net, &op), NT_ERR_ARGUMENT, "needs a type");
    assert_fails(nt_net_add_input(f->net, "x", "2;3"), NT_ERR_ARGUMENT, "input 'x': expected a size");
    assert_fails(nt_net_add_output(f->net, "", NULL), NT_ERR_ARGUMENT, "empty");
    ck_assert(nt_net_op_count(f->net) == 0 && !nt_net_input_at(f->net, 0) && !nt_net_output_at(f->net, 0));
}

START_TEST(a_snapshot_does_not_see_later_edits)
{
    nt_model *first = f->net->model;
    for (int i = 0; i < 3; i++)
        add_op(f, "y%d = Relu(x)", i);
    assert_ok(nt_hint_set_put_bound(&first->arena, &first->hints, "n", 8));
    nt_model *snapshot = nt_model_retain(f->net->model);
    ck_assert_ptr_eq(snapshot, first);
    add_op(f, "z = Relu(x)");
    assert_ok(nt_net_set_opset(f->net, "", 13));
    nt_model *edited = f->net->model;
    ck_assert_int_eq(nt_hint_set_bound(&edited->hints, "n"), 8);
    assert_ok(nt_hint_set_put_bound(&edited->arena, &edited->hints, "n", 9));

    ck_assert(snapshot->graph.ops.count == 3 && nt_net_op_count(f->net) == 4);
    ck_assert_ptr_eq(nt_net_op_at(f->net, 2), snapshot->graph.ops.items[2]);
    ck_assert_int_eq(nt_model_opset(snapshot, ""), 21);
    ck_assert_int_eq(nt_hint_set_bound(&snapshot->hints, "n"), 8);
    nt_model_release(snapshot);
    ck_assert_str_eq(nt_net_op_at(f->net, 2)->outputs[0], "y2");
}

START_TEST(building_takes_constant_memory_for_each_op)
{
    for (int i = 0; i < 20000; i++)
        add_op(f, "y%d = Relu(y%d)", i + 1, i);
    ck_assert_uint_lt(f->memory.bytes / 20000, 1024);
}

START_TEST(a_long_chain_of_models_is_released)
{
    nt_model *model = NULL;
    assert_ok(nt_model_create(&f->memory.allocator, NT_FORMAT_CAFFE2, &model));
    for (int i = 0; i < 200000; i++) {
        nt_model *base = model;
        assert_ok(nt_model_derive(base, &model));
        nt_model_release(base);
    }
    size_t live = f->memory.live;
    nt_model_release(model);
    ck_assert_uint_eq(live - f->memory.live, 200001);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("net", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_built_net_can_be_walked);
    tcase_add_test(tests, opsets_are_added_or_replaced);
    tcase_add_test(tests, an_op_is_copied_deeply);
    tcase_add_test(tests, what_is_malformed_is_not_added);
    tcase_add_test(tests, a_snapshot_does_not_see_later_edits);
    tcase_add_test(tests, building_takes_constant_memory_for_each_op);
    tcase_add_test(tests, a_long_chain_of_models_is_released);
    return suite;
}
