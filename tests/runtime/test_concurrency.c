/* Many threads on one predictor, and the threads that a run uses. */
#include <pthread.h>
#include <unistd.h>

#include "base/error.h"
#include "tests/support/fixture.h"

enum {
    THREADS = 8,
    ROUNDS = 40,
    WIDTH = 2
};

static test_backend backend;
static fixture *f;

static void set_up(void)
{
    backend = (test_backend){ .refused_types = "Sub" };
}

static void tear_down(void)
{
    fixture_end(f);
    ck_assert_uint_eq(backend.plan_releases, backend.prepares);
}

/* y = 2x - |w| + x, with w = -1, and the subtraction on the host. */
static void begin(nt_format format, const nt_thread_pool *pool)
{
    f = fixture_begin_on(format, pool);
    assert_ok(test_backend_register(f->ctx, &backend));
    set_option(f, "plan_cache_size", "3");
    add_input(f, "x", "n,2");
    add_weight(f, "w", tensor_of(f, "2", FLOATS(-1, -1)));
    add_op(f, "one = Abs(w)");
    add_op(f, "a = Add(x, x)");
    add_op(f, "b = Sub(a, one)");
    add_op(f, "y = Add(b, x)");
    add_outputs(f, "y");
    transform(f);
}

static nt_status check_run(nt_predictor *predictor, int64_t rows, float first)
{
    float elements[2 * THREADS * WIDTH];
    for (int64_t i = 0; i < rows * WIDTH; i++)
        elements[i] = first + (float)i;
    nt_binding x = { 0 };
    nt_binding y = { 0 };
    NT_TRY(nt_tensor_wrap(f->ctx, NT_FLOAT32, 2, INT64S(rows, WIDTH), elements, &x.tensor));
    nt_status status = nt_predictor_run(predictor, &x, 1, &y, 1, NULL);
    bool is_right = status == NT_OK && nt_tensor_view(y.tensor)->dims[0] == rows;
    for (int64_t i = 0; is_right && i < rows * WIDTH; i++)
        is_right = ((const float *)nt_tensor_data(y.tensor))[i] == 3 * elements[i] - 1;
    nt_tensor_release(x.tensor);
    nt_tensor_release(y.tensor);
    return status != NT_OK || is_right ? status : nt_fail(NT_ERR_DATA, "the answer is wrong");
}

typedef struct client {
    pthread_t thread;
    int number;
    nt_status (*request)(int number, int round);
    nt_status status;
    char message[NT_MESSAGE_SIZE];
} client;

static void *make_requests(void *argument)
{
    client *self = argument;
    for (int round = 0; round < ROUNDS && self->status == NT_OK; round++)
        self->status = self->request(self->number, round);
    memcpy(self->message, nt_last_error(), strlen(nt_last_error()) + 1);
    return NULL;
}

static void run_clients(nt_status (*request)(int number, int round))
{
    predictor_of(f);
    client clients[THREADS];
    for (int i = 0; i < THREADS; i++) {
        clients[i] = (client){ .number = i, .request = request };
        ck_assert_int_eq(pthread_create(&clients[i].thread, NULL, make_requests, &clients[i]), 0);
    }
    for (int i = 0; i < THREADS; i++)
        pthread_join(clients[i].thread, NULL);
    for (int i = 0; i < THREADS; i++)
        ck_assert_msg(clients[i].status == NT_OK, "client %d: %s", i, clients[i].message);
}

static nt_status run_a_batch(int number, int round)
{
    return check_run(f->predictor, number + round % 3, (float)(1000 * number + round));
}

static nt_status run_a_new_predictor(void)
{
    nt_predictor *own = NULL;
    NT_TRY(nt_predictor_create(f->ws, f->net, NULL, &own));
    nt_status status = check_run(own, 2, 5);
    nt_predictor_release(own);
    return status;
}

static nt_status run_or_compile(int number, int round)
{
    return number < 2 ? run_a_new_predictor() : run_a_batch(number, round);
}

static nt_status linger(test_backend *self, nt_call *call)
{
    (void)self;
    (void)call;
    usleep(50);
    return NT_OK;
}

/* There are more batch sizes than cached plans, so plans are evicted while they are in use. */
START_TEST(each_thread_gets_its_own_answer)
{
    backend.on_run = linger;
    begin(format_at(_i), NULL);
    run_clients(run_or_compile);
    ck_assert_uint_gt(backend.overlaps, 0);
    ck_assert_uint_gt(backend.plan_releases, 0);
}

START_TEST(a_net_whose_ranks_come_with_each_run_serves_many_threads)
{
    f = fixture_begin(NT_FORMAT_CAFFE2);
    set_option(f, "plan_cache_size", "3");
    add_input(f, "x", NULL);
    add_weight(f, "w", tensor_of(f, "2", FLOATS(1, 1)));
    add_op(f, "y = Scale(x) scale=3.0");
    add_op(f, "y = Sub(y, w)");
    add_outputs(f, "y");
    run_clients(run_a_batch);
}

START_TEST(calls_never_overlap_on_a_backend_that_takes_one_at_a_time)
{
    backend.flags = NT_BACKEND_ONE_AT_A_TIME;
    backend.on_run = linger;
    begin(NT_FORMAT_ONNX, NULL);
    run_clients(run_or_compile);
    ck_assert_uint_eq(backend.runs, 2 * THREADS * ROUNDS);
    ck_assert_uint_eq(backend.overlaps, 0);
}

static void *fail_from_here(void *host)
{
    nt_host_fail(host, NT_ERR_BACKEND, "said by another thread");
    return NULL;
}

static nt_status fail_on_another_thread(test_backend *self, nt_call *call)
{
    (void)self;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, fail_from_here, call->host), 0);
    pthread_join(thread, NULL);
    return NT_ERR_BACKEND;
}

START_TEST(a_message_from_any_thread_reaches_the_caller)
{
    backend.on_run = fail_on_another_thread;
    begin(NT_FORMAT_ONNX, NULL);
    assert_fails(check_run(predictor_of(f), 1, 0), NT_ERR_BACKEND, "said by another thread");
}

typedef struct loop_record {
    pthread_t caller;
    size_t threads;
    atomic_size_t tasks;
    atomic_size_t tasks_elsewhere;
} loop_record;

static void note_task(void *argument, size_t index, size_t worker)
{
    (void)index;
    loop_record *record = argument;
    record->tasks += worker < record->threads;
    record->tasks_elsewhere += !pthread_equal(pthread_self(), record->caller);
}

static nt_status run_a_loop(test_backend *self, nt_call *call)
{
    loop_record *record = self->user;
    record->threads = nt_host_threads(call->host);
    nt_host_parallel_for(call->host, 100, note_task, record);
    return NT_OK;
}

static void run_in_turn(void *loops, size_t count, void (*task)(void *argument, size_t index), void *argument)
{
    ++*(size_t *)loops;
    for (size_t i = 0; i < count; i++)
        task(argument, i);
}

START_TEST(loops_run_on_the_pool_of_the_host)
{
    size_t loops = 0;
    nt_thread_pool pool = { .struct_size = sizeof pool, .threads = 3, .run = run_in_turn, .user = &loops };
    loop_record record = { .caller = pthread_self() };
    backend.on_run = run_a_loop;
    backend.user = &record;
    begin(NT_FORMAT_ONNX, &pool);
    set_option(f, "threads", "16");
    assert_ok(check_run(predictor_of(f), 2, 0));
    ck_assert(record.threads == 3 && record.tasks == 200 && record.tasks_elsewhere == 0);
    ck_assert_uint_ge(loops, 2);
}

START_TEST(the_threads_option_limits_a_loop)
{
    loop_record record = { .caller = pthread_self() };
    backend.on_run = run_a_loop;
    backend.user = &record;
    begin(NT_FORMAT_ONNX, NULL);
    set_option(f, "threads", "5");
    assert_ok(check_run(predictor_of(f), 2, 0));
    ck_assert(record.threads == 5 && record.tasks == 200);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("concurrency", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, each_thread_gets_its_own_answer, 0, 2);
    tcase_add_test(tests, a_net_whose_ranks_come_with_each_run_serves_many_threads);
    tcase_add_test(tests, calls_never_overlap_on_a_backend_that_takes_one_at_a_time);
    tcase_add_test(tests, a_message_from_any_thread_reaches_the_caller);
    tcase_add_test(tests, loops_run_on_the_pool_of_the_host);
    tcase_add_test(tests, the_threads_option_limits_a_loop);
    return suite;
}
