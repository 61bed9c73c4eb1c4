/* Layouts, views and memory, and programs as a whole. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/cpu/trial.h"

static const net_case moves[] = {
    { "x:131,259", "", "y = Transpose(x)", "y", "Transpose" },
    { "x:2,50,12,33", "", "y = Transpose(x) perm=[0,2,1,3]", "y", "Transpose" },
    { "x:2,9,5,7", "", "y = Transpose(x) perm=[0,2,3,1]", "y", "Transpose" },
    { "x:2,3,4,5,6", "", "y = Transpose(x) perm=[4,2,0,3,1]", "y", "Transpose" },
    { "x:5,1,7", "", "a = Relu(x); y = Transpose(a) perm=[1,0,2]", "y", "Relu" },
    { "x:3,0,2", "", "y = Transpose(x)", "y", "" },
    { "a:300,7,9 b:300,0,9 c:300,11,9", "", "y = Concat(a,b,c,a) axis=1", "y", "Concat" },
    { "a:2,3,int64 b:5,3,int64", "", "y = Concat(a,b) axis=0", "y", "Concat" },
};

#define SHUFFLE "s = Reshape(a,split); t = Transpose(s) perm=[0,2,1,3,4]; y = Reshape(t,whole)"
#define SHUFFLE_SHAPES "split=[2,3,7,4,5] whole=[2,21,4,5] "

static const net_case layouts[] = {
    /* Channels-last lasts from the first convolution to the output. */
    { "x:2,5,9,9", "w:7,5,1,1 g:12 h:12 m:12 +v:12",
      "a = Conv(x,w); s = Exp(a); c = Concat(s,x) axis=1; n = BatchNormalization(c,g,h,m,v); i = "
      "Identity(n);"
      "p = GlobalAveragePool(i); y = Mul(i,p)",
      "y", "layout Conv Exp Concat BatchNormalization GlobalAveragePool Mul layout" },
    { "x:2,5,4,3", "w:5,5,1,1",
      "a = Conv(x,w); y = Concat(a,x) axis=0; z = Concat(a,x) axis=2; u = Concat(x,a) axis=3", "y,z,u",
      "layout Conv Concat layout Concat layout Concat layout" },
    /* A value is converted once, however many need it so. */
    { "x:1,5,4,3", "w:7,5,1,1", "a = Conv(x,w); y = Atan(a); z = Asinh(a); u = Conv(x,w)", "a,y,z,u",
      "layout Conv layout reference:Atan reference:Asinh Conv layout" },
    { "x:1,5,4,3", "w:7,5,1,1 k:1,7,4,3", "a = Conv(x,w); y = Mul(a,k)", "y",
      "layout Conv layout Mul layout" },
    /* A net that is channels-last itself needs no conversion. */
    { "x:2,4,3,5", "w:7,5,1,1",
      "t = Transpose(x) perm=[0,3,1,2]; a = Conv(t,w); y = Transpose(a) perm=[0,2,3,1]", "y", "Conv" },
    { "x:2,5,4,5", SHUFFLE_SHAPES "w:21,5,1,1", "a = Conv(x,w);" SHUFFLE, "y", "layout Conv Reshape layout" },
    { "a:2,21,4,5", SHUFFLE_SHAPES, SHUFFLE, "y", "Reshape" },
    { "a:2,21,4,5", SHUFFLE_SHAPES, SHUFFLE, "y,t", "Transpose copy" },
};

static const net_case views[] = {
    { "x:2,3,4", "shape=[4,6] axes=[0]",
      "a = Relu(x); b = Reshape(a,shape); c = Unsqueeze(b,axes); d = Squeeze(c,axes); y = Flatten(d)", "y",
      "Relu" },
    { "x:2,3,4", "", "y = Flatten(x)", "y", "copy" },
    { "x:2,3,4", "", "a = Relu(x); y = Flatten(a); z = Identity(y)", "a,y,z", "Relu copy copy" },
    { "x:2,3,4", "", "a = Relu(x); y = Flatten(a); z = Sum(a); u = Exp(a)", "y,z,u", "Relu copy Exp" },
    /* `a` may not be overwritten while a view of it is still to be read. */
    { "x:6,4", "", "a = Tanh(x); v = Identity(a); b = Exp(a); c = Sub(b,v); y = Tanh(c)", "y", "Tanh Exp" },
    { "x:4,4", "w:4,4", "a = Tanh(x); v = Flatten(a); m = MatMul(v,w); s = Add(m,a); y = Exp(s)", "y",
      "Tanh MatMul Exp" },
    { "x:2,0,4", "", "a = Relu(x); y = Flatten(a)", "y", "" },
    { "x:6,5", "sizes=[2,4]", "t = Tanh(x); a, b = Split(t,sizes); y = Exp(b)", "y", "Tanh Split Exp" },
};

START_TEST(transposes_and_concats)
{
    run_case(moves, _i);
}
END_TEST

START_TEST(layouts_change_only_where_needed)
{
    run_case(layouts, _i);
}
END_TEST

START_TEST(views_share_memory_safely)
{
    run_case(views, _i);
}
END_TEST

START_TEST(what_only_computes_a_shape_does_not_run)
{
    static const net_case net = { "x:2,3,4", "first=[0] rest=[-1]",
                                  "a = Relu(x); s = Shape(a); n = Gather(s,first); t = Concat(n,rest) axis=0;"
                                  "y = Reshape(a,t)",
                                  "y", "Relu" };
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, SYMBOLIC_SIZES, 0);
    trial_build(&t, &net);
    trial_compare(&t);
    ck_assert_str_eq(t.spy.steps, net.steps);
    fixture_end(t.f);
}
END_TEST

START_TEST(a_step_writes_over_what_it_reads_last)
{
    static const net_case net = { "x:100,1000", "", "a = Softmax(x); b = Add(a,x); y = Softmax(b)", "y",
                                  NULL };
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, 0);
    trial_build(&t, &net);
    trial_compare(&t);
    ck_assert_uint_lt(t.spy.scratch_bytes, 2 * sizeof(float[100][1000]));
    fixture_end(t.f);
}
END_TEST

START_TEST(a_long_chain_needs_little_memory)
{
    enum {
        LENGTH = 20000
    };
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, 0);
    trial_input(&t, "v0", "64");
    for (int i = 0; i < LENGTH; i++)
        add_op(t.f, i % 2 ? "v%d = Tanh(v%d)" : "v%d = Add(v%d, v0)", i + 1, i);
    add_outputs(t.f, text_of(t.f, "v%d", LENGTH));
    trial_compare(&t);
    ck_assert_uint_lt(t.spy.scratch_bytes, 64 * sizeof(float[64]));
    fixture_end(t.f);
}
END_TEST

START_TEST(a_node_may_have_a_thousand_inputs)
{
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, 0);
    trial_input(&t, "x", "3,2");
    const char *names[1000];
    for (int i = 0; i < 1000; i++) {
        names[i] = text_of(t.f, "v%d", i);
        trial_constants(&t, text_of(t.f, "k%d:2", i));
        add_op(t.f, "v%d = Sub(x, k%d)", i, i);
    }
    add_op(t.f, "y = Concat(%s) axis=1", joined(t.f, names, 1000));
    add_op(t.f, "z = Sum(%s)", joined(t.f, names, 1000));
    add_outputs(t.f, "y,z");
    trial_compare(&t);
    fixture_end(t.f);
}
END_TEST

/* It has a step of nearly every kind that allocates. */
static const net_case varied = { "x:2,16,12,12", "~w:16,16,3,3 b:16 ~d:16,1,3,3 ~u:8,32,2,2 k:8,1,1 ~f:5,8",
                                 "a = Conv(x,w,b) pads=[1,1,1,1]; r = Relu(a); e = Conv(r,d) group=16 "
                                 "pads=[1,1,1,1]; c = Concat(e,r) axis=1;"
                                 "g = Conv(c,u) pads=[1,1,1,1]; m = Mul(g,k); p = GlobalAveragePool(m); v = "
                                 "Flatten(p); h = Gemm(v,f) transB=1;"
                                 "s = Atan(h); y = Add(s,h)",
                                 "y", NULL };

static nt_status create_and_run(trial *t, nt_tensor *output)
{
    nt_predictor *predictor = NULL;
    nt_status status = nt_predictor_create(t->f->ws, t->f->net, NULL, &predictor);
    if (status == NT_OK)
        status = nt_predictor_run(predictor, t->inputs, 1, &(nt_binding){ .tensor = output }, 1, NULL);
    nt_predictor_release(predictor);
    return status;
}

START_TEST(any_allocation_may_fail)
{
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, 0);
    trial_build(&t, &varied);
    set_option(t.f, "threads", "1");
    transform(t.f);
    const float *expected = nt_tensor_data(RUN(t.f, t.inputs[0].tensor)[0]);
    nt_tensor *output = tensor_of(t.f, "2,5", NULL);

    test_allocator *memory = &t.f->memory;
    size_t live = memory->live;
    size_t failures = 0;
    do {
        memory->failing_call = memory->calls + ++failures;
        nt_status status = create_and_run(&t, output);
        if (status == NT_OK)
            assert_tensor(output, "2,5", expected);
        else
            assert_fails(status, NT_ERR_MEMORY, "memory");
        ck_assert_uint_eq(memory->live, live);
    } while (memory->calls >= memory->failing_call);
    memory->failing_call = 0;
    ck_assert_uint_gt(failures, 10);
    fixture_end(t.f);
}
END_TEST

typedef struct caller {
    pthread_t thread;
    nt_predictor *predictor;
    nt_binding input;
    nt_binding output;
    nt_status status;
} caller;

static void *call_repeatedly(void *argument)
{
    caller *c = argument;
    for (int i = 0; i < 50 && c->status == NT_OK; i++)
        c->status = nt_predictor_run(c->predictor, &c->input, 1, &c->output, 1, NULL);
    return NULL;
}

START_TEST(concurrent_runs_share_a_plan)
{
    enum {
        CALLERS = 4
    };
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, 0);
    trial_build(&t, &varied);
    set_option(t.f, "backends", "cpu");
    set_option(t.f, "threads", "3");
    transform(t.f);

    caller callers[CALLERS];
    const float *expected[CALLERS];
    for (int i = 0; i < CALLERS; i++) {
        nt_tensor *input = tensor_of(t.f, "2,16,12,12", nt_tensor_data(t.inputs[0].tensor));
        ((float *)nt_tensor_data(input))[0] = 100.0F * (float)i;
        expected[i] = nt_tensor_data(RUN(t.f, input)[0]);
        callers[i] = (caller){ .predictor = predictor_of(t.f),
                               .input.tensor = input,
                               .output.tensor = tensor_of(t.f, "2,5", NULL) };
    }
    for (int i = 0; i < CALLERS; i++)
        ck_assert_int_eq(pthread_create(&callers[i].thread, NULL, call_repeatedly, &callers[i]), 0);
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(callers[i].thread, NULL);
        ck_assert_int_eq(callers[i].status, NT_OK);
        ck_assert_mem_eq(nt_tensor_data(callers[i].output.tensor), expected[i], 10 * sizeof(float));
    }
    fixture_end(t.f);
}
END_TEST

START_TEST(a_warm_run_allocates_nothing)
{
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, 0);
    trial_build(&t, &varied);
    transform(t.f);
    nt_binding output = { .tensor = tensor_of(t.f, "2,5", NULL) };
    assert_ok(nt_predictor_run(predictor_of(t.f), t.inputs, 1, &output, 1, NULL));
    size_t calls = t.f->memory.calls;
    assert_ok(nt_predictor_run(predictor_of(t.f), t.inputs, 1, &output, 1, NULL));
    ck_assert_uint_eq(t.f->memory.calls, calls);
    fixture_end(t.f);
}
END_TEST

typedef struct pool_task {
    void (*run)(void *argument, size_t index);
    void *argument;
    size_t count;
} pool_task;

static void *run_later_tasks(void *argument)
{
    const pool_task *task = argument;
    for (size_t i = 1; i < task->count; i++)
        task->run(task->argument, i);
    return NULL;
}

/* It keeps no thread between loops, so it works in a child too. */
static void run_on_new_thread(void *loops, size_t count, void (*run)(void *, size_t), void *argument)
{
    pthread_t thread;
    pool_task task = { run, argument, count };
    ck_assert_int_eq(pthread_create(&thread, NULL, run_later_tasks, &task), 0);
    run(argument, 0);
    pthread_join(thread, NULL);
    ++*(size_t *)loops;
}

START_TEST(an_idle_predictor_on_the_pool_of_the_host_survives_fork)
{
    size_t loops = 0;
    nt_thread_pool pool = { sizeof pool, 2, run_on_new_thread, &loops };
    trial t = { .f = fixture_begin_on(NT_FORMAT_ONNX, &pool) };
    trial_build(&t, &(net_case){ "x:1,32,48,48", "~w:32,32,3,3", "y = Conv(x,w)", "y", NULL });
    transform(t.f);
    const nt_view *expected = nt_tensor_view(RUN(t.f, t.inputs[0].tensor)[0]);
    nt_binding output = { .tensor = tensor_of(t.f, "1,32,46,46", NULL) };
    loops = 0;

    pid_t child = fork();
    ck_assert_int_ge(child, 0);
    if (child == 0) {
        nt_status status = nt_predictor_run(predictor_of(t.f), t.inputs, 1, &output, 1, NULL);
        bool is_same =
            memcmp(nt_tensor_data(output.tensor), expected->data, expected->count * sizeof(float)) == 0;
        _exit(status == NT_OK && is_same && loops > 0 ? 0 : 1);
    }
    int exit_status = -1;
    ck_assert_int_eq(waitpid(child, &exit_status, 0), child);
    ck_assert_int_eq(exit_status, 0);
    fixture_end(t.f);
}
END_TEST

START_TEST(an_instruction_set_of_another_architecture_is_an_error)
{
#ifdef __aarch64__
    const char *isa = "avx2";
#else
    const char *isa = "neon";
#endif
    trial t;
    trial_begin(&t, NT_FORMAT_ONNX, FIXED_SIZES, 0);
    trial_build(&t, &varied);
    set_option(t.f, "backends", "cpu");
    set_option(t.f, "cpu.isa", isa);
    assert_fails(create_and_run(&t, NULL), NT_ERR_UNSUPPORTED,
                 text_of(t.f, "%s, which this processor lacks", isa));
    fixture_end(t.f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("planning");
    tcase_add_loop_test(tests, transposes_and_concats, 0, CASE_RUNS(moves));
    tcase_add_loop_test(tests, layouts_change_only_where_needed, 0, CASE_RUNS(layouts));
    tcase_add_loop_test(tests, views_share_memory_safely, 0, CASE_RUNS(views));
    tcase_add_test(tests, what_only_computes_a_shape_does_not_run);
    tcase_add_test(tests, a_step_writes_over_what_it_reads_last);
    tcase_add_test(tests, a_long_chain_needs_little_memory);
    tcase_add_test(tests, a_node_may_have_a_thousand_inputs);
    tcase_add_test(tests, any_allocation_may_fail);
    tcase_add_test(tests, concurrent_runs_share_a_plan);
    tcase_add_test(tests, a_warm_run_allocates_nothing);
    tcase_add_test(tests, an_idle_predictor_on_the_pool_of_the_host_survives_fork);
    tcase_add_test(tests, an_instruction_set_of_another_architecture_is_an_error);
    Suite *suite = suite_create("cpu");
    suite_add_tcase(suite, tests);
    return suite;
}
