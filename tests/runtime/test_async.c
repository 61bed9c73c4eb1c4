/* Calls that a backend completes later: timeouts, cancellation and taking turns. */
#include <pthread.h>
#include <sched.h>

#include "tests/support/fixture.h"
#include "tests/support/simulated_device.h"

enum {
    N_THREADS = 16,
    N_ROUNDS = 8,
    ENDLESS_US = 60000000,
    TIMEOUT_US = 200000 /* long enough for the call to have started */
};

/* y = 3 - 2x, in two partitions. */
static fixture *begin_on(simulated_device *device)
{
    device->name = "card";
    device->types = "Mul,Add";
    device->is_async = true;
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    assert_ok(simulated_register(f->ctx, device));
    set_option(f, "min_ops", "1");
    add_input(f, "x", "n");
    add_weight(f, "two", tensor_of(f, "1", FLOATS(2)));
    add_weight(f, "three", tensor_of(f, "1", FLOATS(3)));
    add_op(f, "a = Mul(x, two)");
    add_op(f, "b = Neg(a)");
    add_op(f, "y = Add(b, three)");
    add_outputs(f, "y");
    transform(f);
    ck_assert_str_eq(cut_of(f), "card[0] 1 card[2]");
    predictor_of(f);
    return f;
}

static void end_on(fixture *f, simulated_device *device)
{
    device->call_us = 100;
    assert_tensor(RUN(f, tensor_of(f, "2", FLOATS(1, 5)))[0], "2", FLOATS(1, -7));
    fixture_end(f);
    assert_device_is_clean(device);
}

typedef struct client {
    fixture *f;
    nt_tensor *x;
    nt_tensor *y;
    nt_run_options options;
    nt_status status;
    pthread_t thread;
} client;

static client client_of(fixture *f, size_t batch, int64_t timeout_us)
{
    client c = { .f = f,
                 .x = tensor_of(f, text_of(f, "%zu", batch), NULL),
                 .y = tensor_of(f, "0", NULL),
                 .options = { .struct_size = sizeof(nt_run_options), .timeout_us = timeout_us } };
    for (size_t i = 0; i < batch; i++)
        ((float *)nt_tensor_data(c.x))[i] = (float)(100 * batch + i);
    return c;
}

static nt_status run_client(const client *c)
{
    return nt_predictor_run(c->f->predictor, &(nt_binding){ NULL, c->x }, 1, &(nt_binding){ NULL, c->y }, 1,
                            &c->options);
}

static void *run_rounds(void *argument)
{
    client *c = argument;
    for (size_t round = 0; round < N_ROUNDS && c->status == NT_OK; round++) {
        c->status = run_client(c);
        for (size_t i = 0; i < nt_tensor_view(c->x)->count && c->status == NT_OK; i++) {
            if (((float *)nt_tensor_data(c->y))[i] != 3 - 2 * ((float *)nt_tensor_data(c->x))[i])
                c->status = NT_ERR_DATA;
        }
    }
    return NULL;
}

START_TEST(threads_with_different_batches_each_get_their_answer)
{
    simulated_device card = { .flags = _i ? NT_BACKEND_ONE_AT_A_TIME : 0, .call_us = 200 };
    fixture *f = begin_on(&card);
    client clients[N_THREADS];
    for (size_t i = 0; i < N_THREADS; i++)
        clients[i] = client_of(f, i + 1, i % 2 ? ENDLESS_US : 0);
    for (size_t i = 0; i < N_THREADS; i++)
        ck_assert_int_eq(pthread_create(&clients[i].thread, NULL, run_rounds, &clients[i]), 0);
    for (size_t i = 0; i < N_THREADS; i++)
        pthread_join(clients[i].thread, NULL);
    for (size_t i = 0; i < N_THREADS; i++)
        ck_assert_int_eq(clients[i].status, NT_OK);
    ck_assert_uint_eq(card.starts, (size_t)2 * N_THREADS * N_ROUNDS);
    ck_assert(_i ? card.overlaps == 0 : card.overlaps > 0);
    end_on(f, &card);
}

START_TEST(a_timeout_returns_only_once_the_call_is_complete)
{
    simulated_device card = { .lacks_stop = _i, .call_us = _i ? TIMEOUT_US + 1000 : ENDLESS_US };
    fixture *f = begin_on(&card);
    client c = client_of(f, 4, TIMEOUT_US);
    assert_fails(run_client(&c), NT_ERR_TIMEOUT, "longer than its timeout");
    ck_assert_uint_eq(card.starts, 1);
    ck_assert_uint_eq(card.completions, 1);
    ck_assert_uint_eq(card.stops, _i ? 0 : 1);
    end_on(f, &card);
}

START_TEST(another_thread_cancels_a_started_call)
{
    simulated_device card = { .flags = NT_BACKEND_ONE_AT_A_TIME, .call_us = ENDLESS_US };
    fixture *f = begin_on(&card);
    nt_cancel *cancel = NULL;
    assert_ok(nt_cancel_create(f->ctx, &cancel));
    client c = client_of(f, 4, 0);
    c.options.cancel = cancel;
    ck_assert_int_eq(pthread_create(&c.thread, NULL, run_rounds, &c), 0);
    while (card.starts == 0)
        sched_yield();
    nt_cancel_request(cancel);
    pthread_join(c.thread, NULL);
    ck_assert_int_eq(c.status, NT_ERR_CANCELLED);
    ck_assert_uint_eq(card.stops, 1);
    ck_assert_uint_eq(card.completions, 1);
    nt_cancel_release(cancel);
    end_on(f, &card);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("async", &tests);
    tcase_add_loop_test(tests, threads_with_different_batches_each_get_their_answer, 0, 2);
    tcase_add_loop_test(tests, a_timeout_returns_only_once_the_call_is_complete, 0, 2);
    tcase_add_test(tests, another_thread_cancels_a_started_call);
    return suite;
}
