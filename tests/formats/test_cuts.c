/* Saved cuts and markers. The samples are written from docs/formats.md, so they hold the format still. */
#include "ir/model.h"
#include "tests/formats/samples.h"

#define ONNX_MARKER(key, value) " 14{ 1:'nettransform." key "' 2:'" value "' }"
#define CAFFE2_MARKER(key, value) " 6{ 1:'nettransform." key "' 4:'" value "' }"
#define MARKERS(MARKER)                                                                                      \
    MARKER("format_version", "1")                                                                            \
    MARKER("max_batch_size", "8")                                                                            \
    MARKER("max_seq_size", "3")                                                                              \
    MARKER("shape.x", "float32[?,2]") MARKER("symbol.0.x", "batch") MARKER("bound.batch", "8")

#define ONNX_CALL                                                                                            \
    "1{ 1:'a' 1:'w' 2:'y' 4:'Onnxifi_0' 5{ 1:'backend' 4:'cpu' 20:3 } 7:'nettransform' 9{ "                  \
    "1:'nettransform.weights' 2:'1' } }"
#define ONNX_FUNCTION(node)                                                                                  \
    " 25{ 1:'Onnxifi_0' 4:'a' 4:'w' 5:'y' 6:'backend' " node " 9{ 2:17 } 10:'nettransform' }"
#define ONNX_BODY "7{ 1:'a' 1:'w' 2:'y' 4:'Add' 9{ 1:'net_pos' 2:'1' } }"

static const char onnx_cut[] =
    "1:10 7{ 1{ 1:'x' 2:'a' 4:'Relu' 9{ 1:'net_pos' 2:'0' } 9{ 1:'nettransform.pinned' 2:'1' } }" ONNX_CALL
    "2:'g' 5{ 1:2 2:1 8:'w' 9:'~~~@~~~@' } 11{ 1:'x' } 12{ 1:'y' } }"
    "8{ 2:17 } 8{ 1:'nettransform' 2:1 }" MARKERS(ONNX_MARKER) ONNX_FUNCTION(ONNX_BODY);

static const char caffe2_cut[] =
    "1:'g' 2{ 1:'x' 2:'a' 4:'Relu' 5{ 1:'net_pos' 3:0 } 5{ 1:'nettransform.pinned' 3:1 } }"
    "2{ 1:'a' 2:'y' 4:'Onnxifi' 5{ 1:'onnx_model' 4{ 2{ 1:'a' 1:'w' 2:'y' 4:'Add' 5{ 1:'net_pos' 3:1 } } } }"
    "   5{ 1:'initializers' 7:'w' } 5{ 1:'net_pos' 4:'0' } 5{ 1:'backend' 4:'cpu' } }"
    "2{ 1:'y' 2:'x' 4:'Copy' 5{ 1:'nettransform.renames_output' 3:1 } }" MARKERS(
        CAFFE2_MARKER) "7:'x' 7:'w' 8:'x'";

static const char caffe2_weights[] = "2{ 2:'w' 4:'ConstantFill' 5{ 1:'shape' 6:2 } }";

static fixture *begin_with_cut(nt_format format)
{
    fixture *f = fixture_begin(format);
    assert_ok(format == NT_FORMAT_ONNX ? try_fields(f, onnx_cut, NULL)
                                       : try_fields(f, caffe2_cut, caffe2_weights));
    return f;
}

static void assert_is_the_sample(fixture *f)
{
    const nt_model *model = f->net->model;
    ck_assert(model->is_transformed && model->max_batch_size == 8 && model->max_seq_size == 3);
    ck_assert_int_eq(nt_hint_set_bound(&model->hints, "batch"), 8);
    const nt_port *hint = nt_net_shape_hint(f->net, "x");
    ck_assert(hint->dtype == NT_FLOAT32 && hint->rank == 2 && hint->dims[0] == NT_UNKNOWN &&
              hint->dims[1] == 2);
    ck_assert(strcmp(hint->dim_names[0], "batch") == 0 && !hint->dim_names[1]);
    ck_assert_int_eq(nt_model_opset(model, "nettransform"), 0);

    ck_assert_str_eq(cut_of(f), "0 cpu[1]");
    const nt_net_op *host = nt_net_op_at(f->net, 0);
    const nt_net_op *cut = nt_net_op_at(f->net, 1);
    ck_assert(host->detail->is_pinned && host->n_attrs == 0 && !cut->body[0]->detail->is_pinned);
    ck_assert_str_eq(cut->type, "Onnxifi");
    ck_assert_str_eq(joined(f, cut->inputs, cut->n_inputs), "a,w");
    ck_assert(cut->detail->n_weights == 1 && cut->n_attrs == 0 && cut->net_pos == NT_UNKNOWN);
    const nt_net_port *output = model->graph.outputs.items[0];
    ck_assert_str_eq(output->value, "y");
    ck_assert_str_eq(output->port.name, model->format == NT_FORMAT_ONNX ? "y" : "x");
}

/* Puts a copy in the op's place, as a pass would. */
static nt_net_op *edit_op(fixture *f, size_t index)
{
    nt_model *model = f->net->model;
    nt_net_op *copy = nt_arena_copy(&model->arena, model->graph.ops.items[index], 1, sizeof *copy);
    model->graph.ops.items[index] = copy;
    return copy;
}

START_TEST(reads_and_saves_a_cut)
{
    fixture *f = begin_with_cut(format_at(_i));
    assert_is_the_sample(f);
    const char *fields = _i == 0 ? onnx_cut : text_of(f, "%s %s", caffe2_cut, caffe2_weights);
    ck_assert(same_bytes(saved_bytes(f), encode(f, fields)));

    edit_op(f, 1); /* now the writer has to make the op afresh */
    ck_assert(_i != 0 || same_bytes(saved_bytes(f), encode(f, onnx_cut)));
    save_and_load(f);
    assert_is_the_sample(f);
    fixture_end(f);
}
END_TEST

START_TEST(leaves_nothing_of_a_dissolved_cut)
{
    fixture *f = begin_with_cut(format_at(_i));
    nt_model *model = f->net->model;
    model->graph.ops.items[1] = (void *)nt_net_op_at(f->net, 1)->body[0];
    model->is_transformed = false;
    for (size_t i = 0; i < 2; i++) {
        nt_net_op *op = edit_op(f, i);
        nt_op_detail *detail = nt_arena_copy(&model->arena, op->detail, 1, sizeof *detail);
        detail->is_pinned = false;
        op->detail = detail;
        op->net_pos = NT_UNKNOWN;
    }
    nt_net_port *output = model->graph.outputs.items[0];
    output->port.name = output->value;
    nt_string bytes = saved_bytes(f);
    ck_assert(contains(bytes, "Add"));
    ck_assert(!contains(bytes, "nettransform") && !contains(bytes, "Onnxifi") && !contains(bytes, "net_pos"));
    fixture_end(f);
}
END_TEST

START_TEST(takes_names_and_positions_from_the_ir)
{
    static const char *const renamed[] = { "w" };
    fixture *f = begin_with_cut(format_at(_i));
    nt_net_op *op = edit_op(f, 0);
    op->inputs = renamed;
    op->net_pos = INT64_MAX;
    save_and_load(f);
    ck_assert_str_eq(nt_net_op_at(f->net, 0)->inputs[0], "w");
    ck_assert_int_eq(nt_net_op_at(f->net, 0)->net_pos, INT64_MAX);
    fixture_end(f);
}
END_TEST

START_TEST(keeps_any_name_and_symbol)
{
    static const char *const odd[] = { "1.a:b,c;[d]=\"\n\xff", "?", "7" };
    const nt_port shapes[] = {
        { .name = odd[0],
          .dtype = NT_INT64,
          .rank = 4,
          .dims = INT64S(-1, -1, -1, 0),
          .dim_names = (const char *[]){ odd[0], odd[1], odd[2], NULL } },
        { .name = odd[1], .dtype = NT_UNDEFINED, .rank = 0 },
        { .name = odd[2], .dtype = NT_BOOL, .rank = NT_UNKNOWN },
    };
    fixture *f = begin_with_cut(format_at(_i));
    for (size_t i = 0; i < NT_COUNT_OF(shapes); i++) {
        assert_ok(nt_hint_set_put_shape(&f->net->model->arena, &f->net->model->hints, &shapes[i]));
        assert_ok(nt_hint_set_put_bound(&f->net->model->arena, &f->net->model->hints, odd[i], (int64_t)i));
    }
    save_and_load(f);
    for (size_t i = 0; i < NT_COUNT_OF(shapes); i++) {
        const nt_port *hint = nt_net_shape_hint(f->net, odd[i]);
        ck_assert(hint && hint->dtype == shapes[i].dtype && hint->rank == shapes[i].rank);
        ck_assert_str_eq(nt_net_shape_hint(f->net, odd[0])->dim_names[i], odd[i]);
        ck_assert_int_eq(nt_hint_set_bound(&f->net->model->hints, odd[i]), i);
    }
    fixture_end(f);
}
END_TEST

START_TEST(saves_a_hinted_tensor_as_an_input)
{
    fixture *f = begin_with_cut(format_at(_i));
    add_weight(f, "x", tensor_of(f, "1,2", NULL));
    save_and_load(f);
    ck_assert(!nt_workspace_has(f->ws, "x"));
    fixture_end(f);
}
END_TEST

START_TEST(reads_a_cut_that_caffe2_saved)
{
    fixture *f = fixture_begin(NT_FORMAT_CAFFE2);
    const char *net =
        "2{ 1:'x' 2:'y' 4:'Onnxifi' 5{ 1:'onnx_model' 4{ 2{ 1:'x' 2:'y' 4:'Relu' 5{ 1:'net_pos' 3:4 } } } }"
        "5{ 1:'initializers' } 5{ 1:'input_names' 7:'x' } 5{ 1:'use_onnx' 3:0 } }";
    assert_ok(try_fields(f, net, "1:'init'"));
    ck_assert(f->net->model->is_transformed);
    ck_assert_str_eq(cut_of(f), "cpu[4]");
    ck_assert(same_bytes(saved_bytes(f), encode(f, text_of(f, "%s 1:'init'", net))));
    fixture_end(f);
}
END_TEST

#define ONNX(graph, more) "1:10 7{ " graph " } 8{ 2:17 }" more
#define VERSION_1 ONNX_MARKER("format_version", "1")

static const struct {
    const char *fields;
    nt_status status;
    const char *words;
} bad_cuts[] = {
    { ONNX(ONNX_CALL, ONNX_MARKER("shape.x", "new syntax") ONNX_MARKER("format_version", "2")),
      NT_ERR_UNSUPPORTED, "a newer library saved this net, in format version 2" },
    { "8:'y'" CAFFE2_MARKER("format_version", "2"), NT_ERR_UNSUPPORTED, "format version 2" },
    { ONNX("", ONNX_MARKER("bound.n", "4")), NT_ERR_FORMAT, "no nettransform.format_version" },
    { ONNX("", VERSION_1 VERSION_1), NT_ERR_FORMAT, "given twice" },
    { ONNX("", VERSION_1 ONNX_MARKER("bound.n", "9223372036854775808")), NT_ERR_FORMAT,
      "bound.n': it is malformed" },
    { ONNX("", VERSION_1 ONNX_MARKER("shape.x", "float32[1,")), NT_ERR_FORMAT, "malformed" },
    { ONNX("", VERSION_1 ONNX_MARKER("shape.x", "real[1]")), NT_ERR_FORMAT, "malformed" },
    { ONNX("", VERSION_1 ONNX_MARKER("shape.x", "bool[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1]")), NT_ERR_FORMAT,
      "malformed" },
    { ONNX("", VERSION_1 ONNX_MARKER("shape.x", "bool[?]") ONNX_MARKER("symbol.1.x", "n")), NT_ERR_FORMAT,
      "no axis" },
    { ONNX(ONNX_CALL, ""), NT_ERR_FORMAT, "Onnxifi_0: it has no function" },
    { ONNX(ONNX_CALL ONNX_CALL, ONNX_FUNCTION(ONNX_BODY)), NT_ERR_FORMAT, "no function of its own" },
    { ONNX(ONNX_CALL, ONNX_FUNCTION("4:'extra'")), NT_ERR_FORMAT, "differently" },
    { ONNX(ONNX_CALL, ONNX_FUNCTION("7{ 4:'Onnxifi_0' 7:'nettransform' }")), NT_ERR_UNSUPPORTED, "nested" },
    { "2{ 4:'Onnxifi' }", NT_ERR_FORMAT, "'onnx_model': it is missing" },
    { "2{ 4:'Onnxifi' 5{ 1:'use_onnx' 3:1 } }", NT_ERR_UNSUPPORTED, "use_onnx=1" },
    { "2{ 4:'Onnxifi' 5{ 1:'onnx_model' 4{ 2{ 4:'Onnxifi' } } } }", NT_ERR_UNSUPPORTED, "nested" },
    { "2{ 4:'Onnxifi' 5{ 1:'initializers' 7:'w~' } }", NT_ERR_FORMAT, "NUL" },
    { "2{ 1:'x' 4:'Onnxifi' 5{ 1:'input_names' 7:'z' } }", NT_ERR_UNSUPPORTED, "differently" },
};

START_TEST(names_the_fault_in_a_cut)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    assert_fails(try_fields(f, bad_cuts[_i].fields, NULL), bad_cuts[_i].status, bad_cuts[_i].words);
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_case("cuts", &tests);
    tcase_add_loop_test(tests, reads_and_saves_a_cut, 0, 2);
    tcase_add_loop_test(tests, leaves_nothing_of_a_dissolved_cut, 0, 2);
    tcase_add_loop_test(tests, takes_names_and_positions_from_the_ir, 0, 2);
    tcase_add_loop_test(tests, keeps_any_name_and_symbol, 0, 2);
    tcase_add_loop_test(tests, saves_a_hinted_tensor_as_an_input, 0, 2);
    tcase_add_test(tests, reads_a_cut_that_caffe2_saved);
    tcase_add_loop_test(tests, names_the_fault_in_a_cut, 0, NT_COUNT_OF(bad_cuts));
    return suite;
}
