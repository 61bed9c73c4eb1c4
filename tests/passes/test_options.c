/* The options and filtering rules that come from Caffe2's transform. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "ir/model.h"
#include "tests/support/fixture.h"

static test_backend backend;
static fixture *f;

static void set_up(void)
{
    backend = (test_backend){ .refused_types = "Sin" };
}

static void tear_down(void)
{
    fixture_end(f);
}

static void begin(nt_format format)
{
    f = fixture_begin_with(format, &backend);
    set_option(f, "max_batch_size", "4");
    add_input(f, "x", "batch,2");
    add_weight(f, "w", tensor_of(f, "2", FLOATS(1, 2)));
    add_op(f, "a = Add(x, w)");
    add_op(f, "b = Sin(a)");
    add_op(f, "y = Concat(b, x) axis=0");
    add_outputs(f, "a, y");
}

START_TEST(enforced_inputs_are_float16_and_stay_so)
{
    static const uint16_t halves[] = { 0x3c00, 0xc000 }; /* 1 and -2 */
    begin(format_at(_i));
    set_option(f, "enforce_fp32_inputs_into_fp16", "1");
    set_option(f, "merge_fp32_inputs_into_fp16", "1");
    for (int round = 0; round < 3; round++) {
        transform(f);
        ck_assert_str_eq(cut_of(f), "test[3,0] 1 test[2]");
        ck_assert_str_eq(boundary_of(f, 0), "x -> x_to_float_bridge,a");
        if (round == 1)
            save_and_load(f);
        ck_assert_int_eq(nt_predictor_input_at(predictor_of(f), 0)->dtype, NT_FLOAT16);
        assert_tensor(RUN(f, tensor_of(f, "1,2,float16", halves))[0], "1,2", FLOATS(2, 0));
    }
}

START_TEST(a_second_partition_can_be_made_an_error)
{
    begin(format_at(_i));
    set_option(f, "verify_only_single_subnet", "1");
    assert_fails(try_transform(f), NT_ERR_UNSUPPORTED, "no kernel for Sin");
    assert_ok(nt_blocklist_add_types(f->blocklist, "Add"));
    transform(f);
    assert_ok(nt_blocklist_add_types(f->blocklist, "Concat"));
    transform(f);
}

START_TEST(a_net_that_is_said_to_be_in_ssa_form_must_be)
{
    begin(NT_FORMAT_CAFFE2);
    set_option(f, "predictor_net_ssa_rewritten", "1");
    transform(f);
    add_op(f, "b = Relu(b)");
    assert_fails(try_transform(f), NT_ERR_GRAPH, "'b'");
}

START_TEST(an_op_is_blocked_by_its_first_input_under_the_name_that_it_was_given)
{
    begin(NT_FORMAT_CAFFE2);
    add_op(f, "t = Relu(y)");
    add_op(f, "t = Add(t, y)");
    add_op(f, "t = Add(y, t)");
    add_outputs(f, "t");
    assert_ok(nt_blocklist_add_inputs(f->blocklist, "t,x"));
    transform(f);
    ck_assert_str_eq(cut_of(f), "0 1 test[2,3] 4 test[5]");
    assert_contains(placement_of(f, 4)->reason, "first input");
}

static nt_status wait_for_the_timeout(test_backend *self, nt_call *call)
{
    (void)self;
    for (;;) {
        NT_TRY(nt_call_check(call));
        usleep(200);
    }
}

START_TEST(a_net_remembers_its_timeout_and_a_run_that_times_out_spoils_nothing)
{
    begin(format_at(_i));
    set_option(f, "timeout", "3");
    transform(f);
    set_option(f, "timeout", NULL);
    save_and_load(f);
    backend.on_run = wait_for_the_timeout;
    nt_binding x = { .tensor = tensor_of(f, "1,2", NULL) };
    nt_binding a = { .tensor = tensor_of(f, "1,2", NULL) };
    assert_fails(nt_predictor_run(predictor_of(f), &x, 1, &a, 1, NULL), NT_ERR_TIMEOUT, "3000 us");
    backend.on_run = NULL;
    nt_run_options patient = { .struct_size = sizeof patient, .timeout_us = INT64_MAX };
    assert_ok(nt_predictor_run(f->predictor, &x, 1, &a, 1, &patient));
    assert_tensor(a.tensor, "1,2", FLOATS(1, 2));
}

static bool saved_net_holds(const char *text)
{
    nt_string saved = saved_bytes(f);
    return memmem(saved.data, saved.size, text, strlen(text)) != NULL;
}

START_TEST(the_model_id_may_be_an_option)
{
    begin(NT_FORMAT_CAFFE2);
    set_option(f, "model_id", "ranker-7");
    transform(f);
    ck_assert(saved_net_holds("ranker-7"));
}

START_TEST(shapes_at_each_batch_are_derived_unless_given)
{
    begin(NT_FORMAT_CAFFE2);
    assert_ok(nt_shape_hints_add_for_batch(f->hints, 2, "y", 2, INT64S(7, 2)));
    assert_ok(nt_shape_hints_add_for_batch(f->hints, 2, "y", 2, INT64S(5, 2)));
    transform(f);
    const int64_t *table = nt_net_op_at(f->net, 2)->detail->batch_shapes[0];
    ck_assert_mem_eq(table, INT64S(2, 2, 5, 2, 6, 2), 6 * sizeof *table);
    assert_ok(nt_shape_hints_add_for_batch(f->hints, 3, "y", 2, INT64S(9, 2)));
    assert_fails(try_transform(f), NT_ERR_SHAPE, "at batch 3");
    assert_fails(nt_shape_hints_add_for_batch(f->hints, 0, "y", 0, NULL), NT_ERR_ARGUMENT, "'y'");
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static const char *text_in(const char *folder, const char *name)
{
    char text[16384] = { 0 };
    FILE *file = fopen(text_of(f, "%s/dumps/%s.pb_txt", folder, name), "r");
    ck_assert_msg(file, "there is no dump called %s", name);
    ck_assert_uint_gt(fread(text, 1, sizeof text - 1, file), 0);
    fclose(file);
    return text_of(f, "%s", text);
}

START_TEST(the_net_after_each_pass_and_each_partition_are_dumped_with_shapes)
{
    char folder[] = "/tmp/nettransform-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(folder));
    begin(format_at(_i));
    set_option(f, "debug_dir", text_of(f, "%s/dumps", folder));
    transform(f);
    assert_contains(text_in(folder, "00_given"), "\"Sin\"");
    assert_contains(text_in(folder, "03_ssa"), "\"Sin\"");
    const char *partition = text_in(folder, "partition_1");
    assert_contains(partition, _i == 0 ? "dim_param: \"2*batch\"" : "dims: 8");
    ck_assert(strstr(partition, "\"Concat\"") && !strstr(partition, "\"Sin\"") &&
              !strstr(partition, "\"w\""));

    set_option(f, "debug_dir", text_of(f, "%s/absent/dumps", folder));
    assert_fails(try_transform(f), NT_ERR_IO, "absent");
    ck_assert_int_eq(nftw(folder, remove_entry, 4, FTW_DEPTH), 0);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("options", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, enforced_inputs_are_float16_and_stay_so, 0, 2);
    tcase_add_loop_test(tests, a_second_partition_can_be_made_an_error, 0, 2);
    tcase_add_test(tests, a_net_that_is_said_to_be_in_ssa_form_must_be);
    tcase_add_test(tests, an_op_is_blocked_by_its_first_input_under_the_name_that_it_was_given);
    tcase_add_loop_test(tests, a_net_remembers_its_timeout_and_a_run_that_times_out_spoils_nothing, 0, 2);
    tcase_add_test(tests, the_model_id_may_be_an_option);
    tcase_add_test(tests, shapes_at_each_batch_are_derived_unless_given);
    tcase_add_loop_test(tests, the_net_after_each_pass_and_each_partition_are_dumped_with_shapes, 0, 2);
    return suite;
}
