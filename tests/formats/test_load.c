/* What a file becomes in the IR, and where its weights live. */
#include <unistd.h>

#include "ir/model.h"
#include "tests/formats/samples.h"

static const nt_attr *attr_of(const nt_net_op *op, const char *name, nt_attr_kind kind, size_t count)
{
    const nt_attr *attr = nt_attr_find(op->attrs, op->n_attrs, name);
    ck_assert_msg(attr && attr->kind == kind && attr->count == count, "attribute '%s' is wrong", name);
    return attr;
}

START_TEST(reads_onnx_ops)
{
    fixture *f = fixture_begin(NT_FORMAT_CAFFE2);
    assert_ok(try_fields(f, sample_onnx, NULL));
    ck_assert_int_eq(nt_net_format(f->net), NT_FORMAT_ONNX);
    ck_assert_str_eq(nt_net_name(f->net), "main");
    ck_assert_int_eq(nt_model_opset(f->net->model, "ours"), 2);
    ck_assert_uint_eq(nt_net_op_count(f->net), 2);

    const nt_net_op *op = nt_net_op_at(f->net, 1);
    ck_assert_str_eq(op->domain, "ours");
    ck_assert_str_eq(joined(f, op->inputs, op->n_inputs), "a,");
    ck_assert_int_eq(op->net_pos, NT_UNKNOWN);
    ck_assert_int_eq(attr_of(op, "i", NT_ATTR_INT, 0)->i, -3);
    ck_assert_float_eq(attr_of(op, "f", NT_ATTR_FLOAT, 0)->f, 0.5F);
    ck_assert_mem_eq(attr_of(op, "s", NT_ATTR_STRING, 3)->s, "a\0b", 4);
    ck_assert_ptr_nonnull(attr_of(op, "none", NT_ATTR_INTS, 0)->ints);
    ck_assert_int_eq(attr_of(op, "ints", NT_ATTR_INTS, 2)->ints[1], 300);
    ck_assert_str_eq(attr_of(op, "strings", NT_ATTR_STRINGS, 2)->strings[1].data, "");
    assert_tensor(nt_attr_tensor(attr_of(op, "t", NT_ATTR_TENSOR, 0)), "2,int32", INT32S('A', 'B'));
    attr_of(op, "type", NT_ATTR_OPAQUE, 1);
    const nt_net_op *nested = attr_of(op, "body", NT_ATTR_GRAPHS, 1)->graphs[0]->ops.items[0];
    ck_assert_str_eq(nested->inputs[0], "x");
    fixture_end(f);
}
END_TEST

START_TEST(reads_onnx_ports_and_initializers)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    assert_ok(try_fields(f, sample_onnx, NULL));
    const nt_port *x = nt_net_input_at(f->net, 0);
    ck_assert(x->dtype == NT_FLOAT32 && x->rank == 4);
    const int64_t dims[] = { NT_UNKNOWN, 0, NT_UNKNOWN, NT_UNKNOWN };
    for (int axis = 0; axis < 4; axis++)
        ck_assert_int_eq(x->dims[axis], dims[axis]);
    ck_assert_str_eq(x->dim_names[0], "n");
    ck_assert(!x->dim_names[1] && !x->dim_names[2] && !x->dim_names[3]);
    const nt_port *sequence = nt_net_output_at(f->net, 0);
    ck_assert(sequence->dtype == NT_SEQUENCE && sequence->item->dtype == NT_FLOAT32);

    const nt_named_tensor *strings = f->net->model->graph.initializers.items[1];
    ck_assert_str_eq(strings->name, "words");
    ck_assert(strings->tensor && nt_workspace_has(f->ws, "words") && nt_workspace_has(f->ws, "w"));
    fixture_end(f);
}
END_TEST

START_TEST(reads_the_first_ir_version)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    const char *model = "1:1 7{ 1{ 1:'x' 2:'y' 4:'Elu' 5{ 1:'alpha' 2:2.0 } } }";
    assert_ok(try_fields(f, model, NULL));
    ck_assert_int_eq(nt_model_opset(f->net->model, NULL), 1);
    ck_assert_float_eq(attr_of(nt_net_op_at(f->net, 0), "alpha", NT_ATTR_FLOAT, 0)->f, 2);
    ck_assert(same_bytes(saved_bytes(f), encode(f, model)));
    fixture_end(f);
}
END_TEST

START_TEST(reads_a_caffe2_pair)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    assert_ok(try_fields(f, sample_predict, sample_init));
    ck_assert_int_eq(nt_net_format(f->net), NT_FORMAT_CAFFE2);
    ck_assert_int_eq(nt_net_input_at(f->net, 1)->rank, NT_UNKNOWN);
    const nt_net_op *op = nt_net_op_at(f->net, 1);
    ck_assert(op->net_pos == 7 && op->n_attrs == 3);
    attr_of(op, "empty", NT_ATTR_OPAQUE, 0);
    attr_of(op, "shapes", NT_ATTR_OPAQUE, 1);
    attr_of(op, "then_net", NT_ATTR_GRAPHS, 1);
    assert_tensor(weight_of(f, "k"), "2,int32", INT32S(4, -5));
    ck_assert_uint_eq(f->net->model->graph.initializers.count, 2);
    fixture_end(f);
}
END_TEST

START_TEST(holds_a_long_list_once)
{
    const size_t count = 250000;
    fixture *f = fixture_begin(NT_FORMAT_CAFFE2);
    const char *init =
        text_of(f, "2{ 2:'w' 4:'GivenTensorFill' 5{ 1:'shape' 6:%zu } 5{ 5:9.0 1:'values' 5*%zu:1.5 } }",
                count, count - 1);
    assert_ok(try_fields(f, sample_predict, init));
    ck_assert_uint_lt(f->memory.bytes, count * sizeof(float) * 5 / 4);
    const float *w = nt_tensor_data(weight_of(f, "w"));
    ck_assert(w[0] == 9 && w[1] == 1.5F && w[count - 1] == 1.5F);
    fixture_end(f);
}
END_TEST

/* Each is read from a small message, by protobuf-c, and from a large one, by our scan. */
static const struct {
    const char *fields;
    const char *shape;
    const void *data;
} encodings[] = {
    { "1:3 2:1 4:1.0 4:'~~~@' 4:3.0", "3", FLOATS(1, 2, 3) },
    { "1:'\x01\x02' 2:6 5:-1 5:'\x07'", "1,2,int32", INT32S(-1, 7) },
    { "1:2 2:7 7:-9000000000 7:'\x80\x01'", "2,int64", INT64S(-9000000000, 128) },
    { "1:2 2:3 5:-128 5:127", "2,int8", "\x80\x7f" },
    { "2:10 5:15360", "float16", "\x00\x3c" },
    { "1:1 2:12 11:4294967295", "1,uint32", "\xff\xff\xff\xff" },
    { "1:3 2:22 5:33 5:3", "3,int4", "\x21\x03" },
    { "1:3 2:9 5:0 5:256 5:1", "3,bool", "\x00\x01\x01" },
    { "1:2 2:9 9:'~x'", "2,bool", "\x00\x01" },
    { "1:1 2:14 4:1.0 4:2.0", "1,complex64", FLOATS(1, 2) },
    { "1:1 2:2 9:'a' 9:'b'", "1,uint8", "b" },
    { "1:0 1:5 2:1", "0,5", "" },
};

START_TEST(reads_each_encoding)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    const char *fields = encodings[_i].fields;
    const char *graph = text_of(f, "5{ %s 8:'small' } 5{ %s 8:'large' 12#2000 }", fields, fields);
    assert_ok(try_fields(f, onnx_with(f, graph, ""), NULL));
    assert_tensor(weight_of(f, "small"), encodings[_i].shape, encodings[_i].data);
    assert_tensor(weight_of(f, "large"), encodings[_i].shape, encodings[_i].data);
    fixture_end(f);
}
END_TEST

static void assert_holds_the_pattern(const nt_tensor *tensor)
{
    const uint8_t *bytes = tensor->view.data;
    size_t wrong = 0;
    for (size_t i = 0; i < tensor->view.count * sizeof(float); i++)
        wrong += bytes[i] != i % 251;
    ck_assert_uint_eq(wrong, 0);
}

/* The padding moves the payloads through every misalignment. */
START_TEST(maps_weights_and_aligns_attributes)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    const char *graph = text_of(f,
                                "10#%d 1{ 2:'c' 4:'Constant' 5{ 1:'value' 5{ 1:512 2:1 9#2048 } 20:4 } }"
                                "5{ 1:100000 2:1 8:'w' 9#400000 }",
                                _i);
    const char *path = write_file(f, new_folder(f), "m", encode(f, onnx_with(f, graph, "")));
    assert_ok(try_path(f, path));
    ck_assert_uint_lt(f->memory.bytes, 100000);
    const nt_tensor *constant = nt_attr_tensor(nt_net_op_at(f->net, 0)->attrs);
    ck_assert_uint_eq((uintptr_t)constant->view.data % sizeof(float), 0);
    assert_holds_the_pattern(constant);

    nt_tensor *w = nt_workspace_find(f->ws, "w");
    ck_assert_int_eq(unlink(path), 0);
    assert_ok(try_fields(f, sample_predict, NULL)); /* releases the net and the workspace */
    ck_assert(w->is_mapped);
    assert_holds_the_pattern(w);
    nt_tensor_release(w);
    fixture_end(f);
}
END_TEST

START_TEST(copies_when_told_not_to_map)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    const char *folder = new_folder(f);
    set_option(f, "mmap", "0");
    assert_ok(try_path(f, write_file(f, folder, "m", encode(f, sample_onnx))));
    write_file(f, folder, "m", BYTES(""));
    ck_assert(!weight_of(f, "w")->is_mapped);
    assert_holds_the_pattern(weight_of(f, "w"));
    fixture_end(f);
}
END_TEST

START_TEST(copies_from_memory)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_source source = source_of(encode(f, sample_onnx));
    assert_ok(try_sources(f, &source, NULL));
    memset((void *)source.data, 0xff, source.size);
    ck_assert(same_bytes(saved_bytes(f), encode(f, sample_onnx)));
    fixture_end(f);
}
END_TEST

START_TEST(reads_a_pipe)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_string model = encode(f, onnx_with(f, "5{ 1:100000 2:1 8:'w' 9#400000 }", ""));
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    if (fork() == 0)
        _exit(write(ends[1], model.data, model.size) < 0);
    close(ends[1]);
    assert_ok(try_path(f, text_of(f, "/dev/fd/%d", ends[0])));
    close(ends[0]);
    assert_holds_the_pattern(weight_of(f, "w"));
    fixture_end(f);
}
END_TEST

START_TEST(never_overwrites_a_weight)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_source source = source_of(encode(f, onnx_with(f, "5{ 2:1 4:1.0 8:'a' } 5{ 2:1 4:2.0 8:'b' }", "")));
    nt_net *net;
    add_weight(f, "b", tensor_of(f, "", FLOATS(3)));
    assert_fails(nt_net_load_from(f->ws, &source, NULL, NULL, &net), NT_ERR_ARGUMENT, "'b'");
    ck_assert(!net && !nt_workspace_has(f->ws, "a"));
    assert_tensor(weight_of(f, "b"), "", FLOATS(3));
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests;
    Suite *suite = suite_with_case("load", &tests);
    tcase_add_test(tests, reads_onnx_ops);
    tcase_add_test(tests, reads_onnx_ports_and_initializers);
    tcase_add_test(tests, reads_the_first_ir_version);
    tcase_add_test(tests, reads_a_caffe2_pair);
    tcase_add_test(tests, holds_a_long_list_once);
    tcase_add_loop_test(tests, reads_each_encoding, 0, NT_COUNT_OF(encodings));
    tcase_add_loop_test(tests, maps_weights_and_aligns_attributes, 0, 4);
    tcase_add_test(tests, copies_when_told_not_to_map);
    tcase_add_test(tests, copies_from_memory);
    tcase_add_test(tests, reads_a_pipe);
    tcase_add_test(tests, never_overwrites_a_weight);
    return suite;
}
