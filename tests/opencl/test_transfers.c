/* What really crosses to the device, counted at the driver; and runs that overlap or are stopped. */
#include <pthread.h>

#include "tests/opencl/rig.h"

enum {
    IMAGE_BYTES = 2 * 4 * 6 * 6 * sizeof(float),
    N_THREADS = 6
};

/* Since the last look. */
static void assert_moved(size_t writes, size_t written_bytes, size_t reads, size_t read_bytes)
{
    ck_assert_uint_eq(atomic_exchange(&driver.writes, 0), writes);
    ck_assert_uint_eq(atomic_exchange(&driver.written_bytes, 0), written_bytes);
    ck_assert_uint_eq(atomic_exchange(&driver.reads, 0), reads);
    ck_assert_uint_eq(atomic_exchange(&driver.read_bytes, 0), read_bytes);
}

/* Three blocks share their weights, and the host has the Relu in the middle of each. */
static fixture *begin_split_resnet(void)
{
    fixture *f = rig_begin();
    add_input(f, "x0", "n,4,6,6");
    add_weight(f, "w", drawn(f, "4,4,3,3"));
    add_weight(f, "b", drawn(f, "4"));
    for (int i = 0; i < 3; i++) {
        add_op(f, "a%d = Conv(x%d, w, b) pads=[1,1,1,1]", i, i);
        add_op(f, "b%d = Relu(a%d)", i, i);
        add_op(f, "c%d = Conv(b%d, w, b) pads=[1,1,1,1]", i, i);
        add_op(f, "d%d = Add(c%d, x%d)", i, i, i);
        add_op(f, "x%d = Tanh(d%d)", i + 1, i);
    }
    add_outputs(f, "x3");
    assert_ok(nt_blocklist_add_types(f->blocklist, "Relu"));
    transform(f);
    ck_assert_str_eq(cut_of(f), "opencl[0] 1 opencl[2,3,4,5] 6 opencl[7,8,9,10] 11 opencl[12,13,14]");
    return f;
}

START_TEST(weights_go_up_once_and_shortcuts_stay_on_the_device)
{
    fixture *f = begin_split_resnet();
    predictor_of(f);
    assert_moved(2, (4 * 4 * 3 * 3 + 4) * sizeof(float), 0, 0);
    nt_tensor *x = drawn(f, "2,4,6,6");
    for (int run = 0; run < 2; run++) {
        size_t buffers = driver.buffers_made;
        RUN(f, x);
        assert_moved(4, 4 * IMAGE_BYTES, 4,
                     4 * IMAGE_BYTES); /* the input, the output and both sides of each Relu */
        ck_assert_uint_eq(atomic_exchange(&driver.callbacks, 0), 4);
        ck_assert(run == 0 || driver.buffers_made == buffers);
    }
    MATCH(f, x);
    rig_end(f);
}

START_TEST(shapes_never_cross)
{
    fixture *f = rig_begin();
    add_input(f, "x", "n,4,6,6");
    add_input(f, "like", "k,6");
    add_op(f, "shape = Shape(like)");
    add_op(f, "a = Relu(x)");
    add_op(f, "host_shape = Sign(shape)");
    add_op(f, "both = Mul(shape, host_shape)");
    add_op(f, "y = Reshape(a, both)");
    add_outputs(f, "y");
    transform(f);
    assert_contains(cut_of(f), "2 opencl[");
    nt_tensor *inputs[] = { drawn(f, "2,4,6,6"), drawn(f, "48,6") };
    run_with(f, inputs);
    assert_moved(1, IMAGE_BYTES, 1, IMAGE_BYTES);
    assert_matches_reference(f, inputs);
    rig_end(f);
}

START_TEST(merged_inputs_are_one_transfer_of_half_the_size)
{
    fixture *f = rig_begin();
    set_option(f, "merge_fp32_inputs_into_fp16", "1");
    add_input(f, "a", "n,2");
    add_input(f, "b", "n,1");
    add_input(f, "c", "n,2");
    add_op(f, "y = Sum(a, b, c)");
    add_outputs(f, "y");
    transform(f);
    nt_tensor *a = tensor_of(f, "2,2", FLOATS(2049, 1, 2, 1e6F));
    nt_tensor *y =
        RUN(f, a, tensor_of(f, "2,1", FLOATS(10, 20)), tensor_of(f, "2,2", FLOATS(0, 0.5F, 0, 0)))[0];
    assert_tensor(y, "2,2", FLOATS(2058, 11.5F, 22, 65524));
    assert_moved(1, 10 * sizeof(uint16_t), 1, 4 * sizeof(float));
    rig_end(f);
}

START_TEST(a_result_may_stay_for_the_next_run)
{
    fixture *f = rig_begin();
    add_input(f, "x", "2");
    add_op(f, "y = Add(x, x)");
    add_outputs(f, "y");
    transform(f);
    const nt_run_options keep = { .struct_size = sizeof keep, .flags = NT_RUN_KEEP_ON_DEVICE };
    nt_binding kept = { 0 };
    assert_ok(nt_predictor_run(predictor_of(f), &(nt_binding){ NULL, tensor_of(f, "2", FLOATS(1, 2)) }, 1,
                               &kept, 1, &keep));
    assert_tensor(RUN(f, kept.tensor)[0], "2", FLOATS(4, 8));
    assert_moved(1, 2 * sizeof(float), 1, 2 * sizeof(float));
    nt_tensor_release(kept.tensor);
    rig_end(f);
}

typedef struct client {
    pthread_t thread;
    nt_predictor *predictor;
    nt_tensor *input;
    const nt_view *alone; /* the answer that it gets with no others running */
    size_t wrong;
} client;

static void *keep_asking(void *argument)
{
    client *c = argument;
    nt_binding output = { 0 };
    for (int i = 0; i < 20; i++) {
        nt_status status =
            nt_predictor_run(c->predictor, &(nt_binding){ NULL, c->input }, 1, &output, 1, NULL);
        c->wrong += status != NT_OK || memcmp(nt_tensor_view(output.tensor)->data, c->alone->data,
                                              c->alone->count * sizeof(float)) != 0;
    }
    nt_tensor_release(output.tensor);
    return NULL;
}

START_TEST(threads_with_their_own_sizes_get_their_own_answers)
{
    fixture *f = begin_split_resnet();
    client clients[N_THREADS];
    for (int i = 0; i < N_THREADS; i++) {
        nt_tensor *input = drawn(f, text_of(f, "%d,4,6,6", 1 + i % 3));
        clients[i] = (client){ .predictor = predictor_of(f),
                               .input = input,
                               .alone = nt_tensor_view(RUN(f, input)[0]) };
    }
    for (int i = 0; i < N_THREADS; i++)
        ck_assert_int_eq(pthread_create(&clients[i].thread, NULL, keep_asking, &clients[i]), 0);
    for (int i = 0; i < N_THREADS; i++) {
        pthread_join(clients[i].thread, NULL);
        ck_assert_uint_eq(clients[i].wrong, 0);
    }
    rig_end(f);
}

START_TEST(a_run_that_times_out_leaves_the_device_usable)
{
    fixture *f = begin_split_resnet();
    nt_tensor *x = drawn(f, "5000,4,6,6");
    assert_ok(try_run(f, x, NULL));
    const nt_run_options hurried = { .struct_size = sizeof hurried, .timeout_us = 300 };
    assert_fails(try_run(f, x, &hurried), NT_ERR_TIMEOUT, "longer than its timeout");
    MATCH(f, drawn(f, "2,4,6,6"));
    rig_end(f);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("opencl_transfers", &tests);
    tcase_add_test(tests, weights_go_up_once_and_shortcuts_stay_on_the_device);
    tcase_add_test(tests, shapes_never_cross);
    tcase_add_test(tests, merged_inputs_are_one_transfer_of_half_the_size);
    tcase_add_test(tests, a_result_may_stay_for_the_next_run);
    tcase_add_test(tests, threads_with_their_own_sizes_get_their_own_answers);
    tcase_add_test(tests, a_run_that_times_out_leaves_the_device_usable);
    return suite;
}
