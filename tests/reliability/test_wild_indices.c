/* Every op that takes integers from a request is given some that are far out of range. The cpu backend must
 * refuse exactly the requests that the reference kernels refuse. `./dev sanitize` watches their reads. */
#include "base/checked.h"
#include "base/error.h"
#include "tests/support/fixture.h"
#include "tests/support/random.h"
#include "tests/support/random_graph.h"

enum {
    TRIES_PER_INPUT = 12
};

static const int64_t wild_numbers[] = { -1, -100, 100, 1 << 20, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN };

static nt_predictor *create_predictor(random_graph *g, const char *is_reference)
{
    nt_options *options = NULL;
    nt_predictor *predictor = NULL;
    assert_ok(nt_options_create(g->ctx, &options));
    assert_ok(nt_options_set(options, "reference", is_reference));
    assert_ok(nt_predictor_create(g->ws, g->net, options, &predictor));
    nt_options_release(options);
    return predictor;
}

static nt_status try_run(random_graph *g, nt_predictor *predictor)
{
    nt_binding outputs[MAX_RANDOM_VALUES] = { { 0 } };
    nt_status status = nt_predictor_run(predictor, g->inputs, g->n_inputs, outputs, g->n_outputs, NULL);
    for (size_t i = 0; i < g->n_outputs; i++)
        nt_tensor_release(outputs[i].tensor);
    return status;
}

/* Returns how many requests were refused. */
static size_t spoil(random_graph *g, const nt_view *input, nt_predictor *reference, nt_predictor *fast)
{
    size_t n_refused = 0;
    size_t bytes = nt_dtype_bytes(input->dtype, 1);
    for (size_t i = 0; i < TRIES_PER_INPUT; i++) {
        char *element = (char *)input->data + random_below(&g->random, input->count) * bytes;
        int64_t wild = wild_numbers[i % NT_COUNT_OF(wild_numbers)];
        int64_t tame = 0;
        memcpy(&tame, element, bytes);
        memcpy(element, &wild, bytes);
        bool is_refused = try_run(g, reference) != NT_OK;
        ck_assert_msg((try_run(g, fast) != NT_OK) == is_refused, "%s with %lld: only %s refuses: %s",
                      g->story, (long long)wild, is_refused ? "the reference" : "cpu", nt_last_error());
        n_refused += is_refused;
        memcpy(element, &tame, bytes);
    }
    assert_ok(try_run(g, fast));
    return n_refused;
}

static size_t spoil_each_input(random_graph *g)
{
    size_t n_refused = 0;
    assert_ok(nt_transform(g->ws, g->net, g->hints, NULL));
    nt_predictor *reference = create_predictor(g, "1");
    nt_predictor *fast = create_predictor(g, "0");
    for (size_t i = 0; i < g->n_inputs; i++) {
        const nt_view *input = nt_tensor_view(g->inputs[i].tensor);
        if ((input->dtype == NT_INT32 || input->dtype == NT_INT64) && input->count > 0)
            n_refused += spoil(g, input, reference, fast);
    }
    nt_predictor_release(fast);
    nt_predictor_release(reference);
    return n_refused;
}

START_TEST(cpu_refuses_what_the_reference_refuses)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    set_option(f, "max_memory_mb", "16");
    size_t n_refused = 0;
    for (size_t i = 0; i < count_cases(); i++) {
        random_graph g;
        assert_ok(random_graph_make(f->ctx, nt_case_at(i), 1, (size_t)_i * count_cases() + i, &g));
        n_refused += spoil_each_input(&g);
        random_graph_release(&g);
    }
    ck_assert_uint_gt(n_refused, 0);
    fixture_end(f);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("wild indices", &tests);
    tcase_add_loop_test(tests, cpu_refuses_what_the_reference_refuses, 0, 8);
    return suite;
}
