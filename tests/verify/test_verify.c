/* nt_verify's own contract. tests/tools/test_verify.py has the kinds of fault. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/checked.h"
#include "tests/support/fixture.h"

/* Fails any partition that holds both a Tanh and a Relu. */
static nt_status fail_on_the_pair(test_backend *self, nt_call *call)
{
    (void)self;
    size_t count = 0;
    for (size_t i = 0; i < call->graph->n_nodes; i++)
        count +=
            strcmp(call->graph->nodes[i]->op, "Tanh") == 0 || strcmp(call->graph->nodes[i]->op, "Relu") == 0;
    return count == 2 ? nt_host_fail(call->host, NT_ERR_BACKEND, "the pair hung") : NT_OK;
}

static nt_status fail_once(test_backend *self, nt_call *call)
{
    return self->runs == 1 ? nt_host_fail(call->host, NT_ERR_BACKEND, "a race") : NT_OK;
}

static fixture *begin(int format, test_backend *backend, nt_binding *input)
{
    fixture *f = fixture_begin_with(format_at(format), backend);
    add_input(f, "x", "1,2");
    add_op(f, "a = Tanh(x)");
    add_op(f, "b = Relu(a)");
    add_op(f, "y = Sigmoid(b)");
    add_outputs(f, "y");
    *input = (nt_binding){ NULL, tensor_of(f, "1,2", FLOATS(1, -2)) };
    return f;
}

static void remove_reproducer(fixture *f, const char *folder)
{
    static const char *const names[] = { "model.onnx", "net.pb", "init.pb", "input_0.pb", "output_0.pb", "" };
    for (size_t i = 0; i < NT_COUNT_OF(names); i++)
        (void)remove(text_of(f, "%s/fault_1/%s", folder, names[i]));
    ck_assert_int_eq(rmdir(folder), 0);
}

START_TEST(a_failure_that_does_not_come_again_blames_no_op)
{
    test_backend backend = { .on_run = fail_once };
    nt_binding input;
    fixture *f = begin(_i, &backend, &input);
    transform(f);
    nt_verification *found = NULL;
    ck_assert_int_eq(nt_verify(f->ws, f->net, &input, 1, NULL, &found), NT_OK);
    ck_assert(!found->passed && strstr(found->failure, "a race"));
    ck_assert_uint_eq(found->n_faults, 0);
    ck_assert_str_eq(found->blocked, "");
    nt_verification_release(found);
    fixture_end(f);
}
END_TEST

static nt_status fail_to_open(test_backend *self, nt_host *host)
{
    (void)self;
    return nt_host_fail(host, NT_ERR_BACKEND, "no card");
}

START_TEST(a_device_that_does_not_start_gives_no_verdict)
{
    test_backend backend = { .on_open = fail_to_open };
    nt_binding input;
    fixture *f = begin(0, &backend, &input);
    transform(f);
    nt_verification *found = NULL;
    assert_fails(nt_verify(f->ws, f->net, &input, 1, NULL, &found), NT_ERR_BACKEND, "no card");
    fixture_end(f);
}
END_TEST

static bool stop_at_third_run(void *user, const char *phase, uint64_t done, uint64_t total)
{
    (void)user;
    (void)total;
    return strcmp(phase, "verify") != 0 || done < 2;
}

START_TEST(it_can_be_cancelled)
{
    test_backend backend = { .on_run = fail_on_the_pair };
    nt_binding input;
    fixture *f = begin(0, &backend, &input);
    transform(f);
    nt_options *options = NULL;
    ck_assert_int_eq(nt_options_create(f->ctx, &options), NT_OK);
    ck_assert_int_eq(nt_options_set_progress(options, stop_at_third_run, NULL), NT_OK);
    nt_verify_config config = { .struct_size = sizeof config, .options = options };
    nt_verification *found = NULL;
    ck_assert_int_eq(nt_verify(f->ws, f->net, &input, 1, &config, &found), NT_ERR_CANCELLED);
    ck_assert_ptr_null(found);
    ck_assert_uint_eq(backend.runs, 2);
    nt_options_release(options);
    fixture_end(f);
}
END_TEST

START_TEST(bad_arguments_give_no_verdict)
{
    test_backend backend = { 0 };
    nt_binding input;
    fixture *f = begin(0, &backend, &input);
    nt_verification *found = NULL;
    const nt_binding twice[] = { input, { "x", input.tensor } };
    ck_assert_int_eq(nt_verify(f->ws, f->net, twice, 2, NULL, &found), NT_ERR_ARGUMENT);
    ck_assert_int_eq(nt_verify(f->ws, f->net, &(nt_binding){ "z", input.tensor }, 1, NULL, &found),
                     NT_ERR_NOT_FOUND);
    ck_assert_int_eq(nt_verify(f->ws, f->net, NULL, 0, NULL, &found), NT_ERR_ARGUMENT);
    nt_verify_config config = { .struct_size = sizeof config, .absolute_tolerance = 1 };
    ck_assert_int_eq(nt_verify(f->ws, f->net, &input, 1, &config, &found), NT_ERR_ARGUMENT);
    ck_assert_ptr_null(found);
    fixture_end(f);
}
END_TEST

/* The net is built once, as only the allocations of nt_verify itself are of interest. */
START_TEST(any_allocation_may_fail)
{
    test_backend backend = { .on_run = fail_on_the_pair };
    nt_binding input;
    fixture *f = begin(_i, &backend, &input);
    set_option(f, "merge_fp32_inputs_into_fp16", _i == 0 ? "0" : "1");
    set_option(f, "threads", "1");
    transform(f);
    /* In memory if it can be, as each save waits for the disk. */
    char folder[sizeof "/dev/shm/nt_verify_XXXXXX"];
    snprintf(folder, sizeof folder, "%s/nt_verify_XXXXXX",
             access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp");
    ck_assert_ptr_nonnull(mkdtemp(folder));
    const nt_verify_config config = { .struct_size = sizeof config, .reproducer_dir = folder };
    size_t live = f->memory.live;
    bool has_failed = true;
    for (size_t call = 1; has_failed; call++) {
        nt_verification *found = NULL;
        f->memory.failing_call = f->memory.calls + call;
        nt_status status = nt_verify(f->ws, f->net, &input, 1, &config, &found);
        has_failed = f->memory.calls >= f->memory.failing_call;
        ck_assert_int_eq(status, has_failed && !found ? NT_ERR_MEMORY : NT_OK);
        if (found) {
            ck_assert(found->n_faults == 1 && found->faults[0]->kind == NT_FAULT_FUSED);
            ck_assert(found->faults[0]->reproducer->reproduces && found->passes_blocked);
        }
        nt_verification_release(found);
        ck_assert_uint_eq(f->memory.live, live);
    }
    f->memory.failing_call = 0;
    remove_reproducer(f, folder);
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("verify", &tests);
    tcase_add_loop_test(tests, a_failure_that_does_not_come_again_blames_no_op, 0, 2);
    tcase_add_test(tests, a_device_that_does_not_start_gives_no_verdict);
    tcase_add_test(tests, it_can_be_cancelled);
    tcase_add_test(tests, bad_arguments_give_no_verdict);
    tcase_add_loop_test(tests, any_allocation_may_fail, 0, 2);
    return suite;
}
