/* Threads that transform, compile and run at once, in contexts of their own or in one. `./dev tsan` watches.
 */
#include <pthread.h>
#include <stdio.h>

#include "base/error.h"
#include "tests/support/fixture.h"
#include "tests/support/random_graph.h"

enum {
    N_THREADS = 4,
    NETS_PER_THREAD = 60
};

typedef struct worker {
    nt_context *shared; /* NULL for a new context for each net */
    size_t index;
    nt_status status;
    char message[1024];
} worker;

static nt_status cut_and_check(random_graph *g)
{
    NT_TRY(nt_context_set_option(g->ctx, "threads", "2"));
    NT_TRY(nt_transform(g->ws, g->net, g->hints, NULL));
    return random_graph_check(g);
}

static nt_status try_net(const worker *w, size_t seed)
{
    nt_context *own = NULL;
    if (!w->shared)
        NT_TRY(nt_context_create(NULL, &own));
    random_graph g;
    nt_status status = random_graph_make(own ? own : w->shared, nt_case_at(seed * 7 % count_cases()),
                                         MAX_RANDOM_CASES, seed, &g);
    if (status == NT_OK)
        status = cut_and_check(&g);
    random_graph_release(&g);
    nt_context_release(own);
    return status;
}

static void *work(void *argument)
{
    worker *w = argument;
    for (size_t i = 0; i < NETS_PER_THREAD && w->status == NT_OK; i++)
        w->status = try_net(w, w->index * NETS_PER_THREAD + i);
    snprintf(w->message, sizeof w->message, "%s", nt_last_error());
    return NULL;
}

START_TEST(threads_transform_at_once)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    worker workers[N_THREADS];
    pthread_t threads[N_THREADS];
    for (size_t i = 0; i < N_THREADS; i++) {
        workers[i] = (worker){ .shared = _i == 0 ? NULL : f->ctx, .index = i };
        ck_assert_int_eq(pthread_create(&threads[i], NULL, work, &workers[i]), 0);
    }
    for (size_t i = 0; i < N_THREADS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 0; i < N_THREADS; i++)
        ck_assert_msg(workers[i].status == NT_OK, "thread %zu: %s", i, workers[i].message);
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("contexts", &tests);
    tcase_add_loop_test(tests, threads_transform_at_once, 0, 2);
    return suite;
}
