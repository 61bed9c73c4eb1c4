/* Choosing a device, stating its costs, saving its programs, and all the ways in which it can fail. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include <nettransform/plugin.h>

#include "base/checked.h"
#include "tests/opencl/rig.h"

static const float answer[] = { 0, 10 };

static fixture *begin_layer(void)
{
    fixture *f = rig_begin();
    add_input(f, "x", "n,2");
    add_weight(f, "w", tensor_of(f, "2,2", FLOATS(1, 2, -3, 4)));
    add_op(f, "p = MatMul(x, w)");
    add_op(f, "y = Relu(p)");
    add_outputs(f, "y");
    return f;
}

static nt_tensor *question(fixture *f)
{
    return tensor_of(f, "1,2", FLOATS(1, 2));
}

static void assert_answers(fixture *f)
{
    assert_tensor(RUN(f, question(f))[0], "1,2", answer);
}

static void assert_chooses(fixture *f, const char *words)
{
    char name[NT_OPTION_VALUE_SIZE];
    assert_ok(nt_context_get_option(f->ctx, "opencl.device_name", name, sizeof name));
    assert_contains(name, words);
}

/* A strict predictor fails with these words, and any other warns with them and still answers. */
static void assert_falls_back(fixture *f, nt_status status, const char *words)
{
    transform(f);
    nt_predictor *strict = NULL;
    assert_fails(nt_predictor_create(f->ws, f->net, NULL, &strict), status, words);
    set_option(f, "strict_compile", "0");
    nt_report *report = NULL;
    assert_ok(nt_predictor_report(predictor_of(f), &report));
    assert_contains(nt_report_warning_at(report, 0), words);
    nt_report_release(report);
}

/* PoCL then has two devices, and the second passes for a GPU. */
static fixture *begin_with_gpu(void)
{
    setenv("POCL_DEVICES", "basic pthread", 1);
    driver.last_device_is_gpu = true;
    fixture *f = begin_layer();
    set_option(f, "opencl.platform", "portable computing");
    return f;
}

START_TEST(a_gpu_is_preferred_and_options_choose_another)
{
    fixture *f = begin_with_gpu();
    assert_chooses(f, "pthread");
    set_option(f, "opencl.device", "1");
    assert_chooses(f, "basic");
    set_option(f, "opencl.device", "BASIC");
    assert_chooses(f, "basic");
    set_option(f, "opencl.device", NULL);
    set_option(f, "opencl.device_type", "cpu");
    assert_chooses(f, "basic");
    set_option(f, "opencl.device_type", "accelerator");
    assert_falls_back(f, NT_ERR_BACKEND, "device_type=accelerator. There is: gpu 'pthread");
    assert_answers(f);
    rig_end(f);
}

START_TEST(a_gpu_states_costs_and_gets_only_what_pays)
{
    fixture *f = begin_with_gpu();
    nt_costs costs = { .struct_size = sizeof costs };
    assert_ok(nt_backend_costs(f->ctx, "opencl", &costs));
    ck_assert_double_eq(costs.flops_per_second, 10 * 128 * 2 * 1e9 / 4);
    ck_assert_double_eq(costs.transfer_bytes_per_second, 10e9);
    ck_assert_uint_gt(costs.memory_bytes, 0);
    set_option(f, "use_costs", "1");
    transform(f);
    assert_contains(placement_of(f, 0)->reason, "it doesn't pay on opencl");

    set_option(f, "opencl.gflops", "7");
    set_option(f, "opencl.gb_per_second", "8");
    set_option(f, "opencl.transfer_gb_per_second", "9");
    set_option(f, "opencl.memory_mb", "3");
    assert_ok(nt_backend_costs(f->ctx, "opencl", &costs));
    ck_assert(costs.flops_per_second == 7e9 && costs.memory_bytes_per_second == 8e9);
    ck_assert(costs.transfer_bytes_per_second == 9e9 && costs.memory_bytes == 3 << 20);
    rig_end(f);
}

START_TEST(bad_options_are_refused)
{
    fixture *f = begin_layer();
    assert_fails(nt_context_set_option(f->ctx, "opencl.device_type", "fpga"), NT_ERR_ARGUMENT, "any|gpu");
    assert_fails(nt_context_set_option(f->ctx, "opencl.memory_mb", "1.5"), NT_ERR_ARGUMENT, "whole number");
    assert_fails(nt_context_set_option(f->ctx, "opencl.device_name", "x"), NT_ERR_ARGUMENT, "only be read");
    assert_fails(nt_context_set_option(f->ctx, "opencl.device", text_of(f, "%300s", "")), NT_ERR_ARGUMENT,
                 "longer");
    transform(f);
    assert_answers(f);
    assert_fails(nt_context_set_option(f->ctx, "opencl.device", "1"), NT_ERR_ARGUMENT,
                 "once the device has started");
    set_option(f, "opencl.gflops", "5");
    rig_end(f);
}

static const struct {
    const char *failing;
    cl_int error;
    nt_status status;
    const char *words;
} starts[] = {
    { "clGetPlatformIDs", -1001, NT_ERR_BACKEND, "there is no OpenCL device" },
    { "clCreateContext", CL_DEVICE_NOT_AVAILABLE, NT_ERR_BACKEND, "the device is not available" },
    { "clCreateBuffer", CL_MEM_OBJECT_ALLOCATION_FAILURE, NT_ERR_MEMORY, "the device is out of memory" },
    { "clEnqueueWriteBuffer", CL_MEM_OBJECT_ALLOCATION_FAILURE, NT_ERR_MEMORY,
      "the device is out of memory" },
    { "CLBlast", CL_COMPILER_NOT_AVAILABLE, NT_ERR_BACKEND, "starting CLBlast: the driver has no compiler" },
};

START_TEST(a_device_that_fails_early_is_reported_and_left)
{
    fixture *f = begin_layer();
    driver.failing = starts[_i].failing;
    driver.error = starts[_i].error;
    assert_falls_back(f, starts[_i].status, starts[_i].words);
    driver.failing = NULL;
    assert_answers(f);
    rig_end(f);
}

START_TEST(a_kernel_that_does_not_build_shows_the_compilers_words)
{
    fixture *f = begin_layer();
    set_option(f, "opencl.build_options", "-Dhead=no_such+name");
    assert_falls_back(f, NT_ERR_BACKEND, "a kernel doesn't build: error: chain:");
    assert_answers(f);
    rig_end(f);
}

/* With costs the transform leaves out what doesn't fit. Without, the predictor finds out. */
START_TEST(weights_that_do_not_fit_stay_on_the_host)
{
    fixture *f = rig_begin();
    set_option(f, "opencl.memory_mb", "1");
    add_input(f, "v0", "1,400");
    for (int i = 0; i < 2; i++) {
        add_weight(f, text_of(f, "w%d", i), drawn(f, "400,400"));
        add_op(f, "v%d = MatMul(v%d, w%d)", i + 1, i, i);
    }
    add_outputs(f, "v2");
    assert_falls_back(f, NT_ERR_MEMORY, "640000 bytes are wanted, and 640000 of 1048576 are in use");
    driver.callbacks = 0;
    RUN(f, drawn(f, "1,400"));
    ck_assert_uint_eq(driver.callbacks, 1);

    set_option(f, "use_costs", "1");
    transform(f);
    ck_assert_str_eq(cut_of(f), "opencl[0] 1");
    rig_end(f);
}

START_TEST(a_batch_that_does_not_fit_fails_alone)
{
    fixture *f = begin_layer();
    set_option(f, "opencl.memory_mb", "1");
    transform(f);
    assert_fails(try_run(f, drawn(f, "200000,2"), NULL), NT_ERR_MEMORY, "a call at these sizes needs");
    assert_fails(try_run(f, drawn(f, "60000,2"), NULL), NT_ERR_MEMORY, "the device is out of memory");
    assert_answers(f);
    rig_end(f);
}

static const char *const run_failures[][2] = {
    { "clEnqueueWriteBuffer", "writing to the device" },  { "clEnqueueNDRangeKernel", "gemm: " },
    { "clSetEventCallback", "starting kernels" },         { "the device", "running kernels" },
    { "clEnqueueReadBuffer", "reading from the device" },
};

START_TEST(a_failure_in_a_run_is_named_and_the_next_run_works)
{
    fixture *f = begin_layer();
    transform(f);
    assert_answers(f);
    driver.failing = run_failures[_i][0];
    driver.error = CL_OUT_OF_RESOURCES;
    assert_fails(try_run(f, question(f), NULL), NT_ERR_BACKEND, run_failures[_i][1]);
    assert_contains(nt_last_error(), "out of memory or of another resource");
    driver.failing = NULL;
    assert_answers(f);
    rig_end(f);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void assert_builds(const char *folder, const char *build_options, size_t sources, size_t binaries)
{
    fixture *f = begin_layer();
    set_option(f, "program_cache_dir", folder);
    set_option(f, "opencl.build_options", build_options);
    transform(f);
    assert_answers(f);
    ck_assert_uint_eq(atomic_exchange(&driver.own_sources, 0), sources);
    ck_assert_uint_eq(atomic_exchange(&driver.binaries, 0), binaries);
    rig_end(f);
}

START_TEST(saved_binaries_spare_the_compiler)
{
    char folder[] = "/tmp/nt-opencl-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(folder));
    assert_builds(folder, "", 1, 0);
    assert_builds(folder, "", 0, 1);
    assert_builds(folder, "-cl-mad-enable", 1, 0);
    driver.failing = "clCreateProgramWithBinary";
    driver.error = CL_INVALID_BINARY;
    assert_builds(folder, "", 1, 0);
    ck_assert_int_eq(nftw(folder, remove_entry, 4, FTW_DEPTH), 0);
}

/* Each allocation in turn, on a device that has built its kernels: starting one each time would take minutes.
 */
START_TEST(any_allocation_may_fail)
{
    fixture *f = begin_layer();
    transform(f);
    assert_answers(f);
    nt_binding input = { NULL, question(f) };
    for (size_t countdown = 1;; countdown++) {
        nt_predictor *predictor = NULL;
        nt_binding output = { 0 };
        f->memory.failing_call = f->memory.calls + countdown;
        nt_status status = nt_predictor_create(f->ws, f->net, NULL, &predictor);
        if (status == NT_OK)
            status = nt_predictor_run(predictor, &input, 1, &output, 1, NULL);
        bool has_failed = f->memory.calls >= f->memory.failing_call;
        f->memory.failing_call = 0;
        if (status == NT_OK)
            assert_tensor(output.tensor, "1,2", answer);
        else
            assert_fails(status, NT_ERR_MEMORY, "out of memory");
        nt_tensor_release(output.tensor);
        nt_predictor_release(predictor);
        if (!has_failed)
            break;
    }
    rig_end(f);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("opencl_device", &tests);
    tcase_add_test(tests, a_gpu_is_preferred_and_options_choose_another);
    tcase_add_test(tests, a_gpu_states_costs_and_gets_only_what_pays);
    tcase_add_test(tests, bad_options_are_refused);
    tcase_add_loop_test(tests, a_device_that_fails_early_is_reported_and_left, 0, NT_COUNT_OF(starts));
    tcase_add_test(tests, a_kernel_that_does_not_build_shows_the_compilers_words);
    tcase_add_test(tests, weights_that_do_not_fit_stay_on_the_host);
    tcase_add_test(tests, a_batch_that_does_not_fit_fails_alone);
    tcase_add_loop_test(tests, a_failure_in_a_run_is_named_and_the_next_run_works, 0,
                        NT_COUNT_OF(run_failures));
    tcase_add_test(tests, saved_binaries_spare_the_compiler);
    tcase_add_test(tests, any_allocation_may_fail);
    return suite;
}
