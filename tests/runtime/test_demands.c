/* Devices that fail to start, required backends, and the least offloaded share. */
#include "tests/runtime/faulty.h"

START_TEST(a_device_that_fails_to_start_is_told_of_and_tried_again)
{
    first_flaws.broken_opens = 1;
    cut_chain("a,b", 4);
    check_chain(4);
    ck_assert_str_eq(final_cut(), "b[0-3]");
    ck_assert_str_eq(logged,
                     "backend 'a' fails to start, so all of its ops leave it: backend 'a': no card\n");
    ck_assert_uint_eq(first_flaws.attempts, 0);
    assert_ok(create());
    ck_assert_str_eq(final_cut(), "a[0-3]");
}

START_TEST(a_device_with_no_memory_to_give_fails_to_start)
{
    device.broken_slot = "allocate_buffer";
    begin(NT_FORMAT_ONNX, "card");
    add_input(f, "x", "2");
    add_op(f, "y = Neg(x)");
    add_outputs(f, "y");
    transform(f);
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(-1, 2)))[0], "2", FLOATS(1, -2));
    assert_contains(logged, "backend 'card' fails to start");
}

START_TEST(a_required_backend_must_exist_start_and_keep_an_op)
{
    first_flaws.broken_opens = 1;
    cut_chain("a,b", 3);
    set_option(f, "required_backends", "a,npu");
    assert_fails(try_transform(f), NT_ERR_NOT_FOUND, "backend 'npu' is required");
    set_option(f, "required_backends", "b");
    assert_fails(try_transform(f), NT_ERR_UNSUPPORTED, "backend 'b' is required, but has no op to run");

    save_and_load(f);
    set_option(f, "required_backends", "a");
    assert_fails(create(), NT_ERR_BACKEND, "backend 'a' is required, but fails to start");
    assert_ok(create());
    memset(first_flaws.is_culprit, true, 3);
    assert_fails(create(), NT_ERR_UNSUPPORTED, "op 0 (Add) and 2 more: it doesn't compile");
}

START_TEST(a_least_share_is_checked_by_the_transform_and_after_fallbacks)
{
    static const bool refused[8] = { [5] = true };
    first.refused_positions = refused;
    build_chain(NT_FORMAT_ONNX, "a,cpu", "2", 8);
    set_option(f, "min_offload_percent", "88");
    assert_fails(
        try_transform(f), NT_ERR_UNSUPPORTED,
        "only 87.5% of the FLOPs are offloaded. The top reasons: op 5 (Add): backend 'a': not this one");
    set_option(f, "min_offload_percent", "75");
    transform(f);
    first_flaws.is_culprit[1] = true;
    assert_ok(create());
    first_flaws.is_culprit[2] = true;
    assert_fails(create(), NT_ERR_UNSUPPORTED,
                 "62.5% of the FLOPs are offloaded. The top reasons: op 1 (Add) and");
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("demands", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_device_that_fails_to_start_is_told_of_and_tried_again);
    tcase_add_test(tests, a_device_with_no_memory_to_give_fails_to_start);
    tcase_add_test(tests, a_required_backend_must_exist_start_and_keep_an_op);
    tcase_add_test(tests, a_least_share_is_checked_by_the_transform_and_after_fallbacks);
    return suite;
}
