/* Long calls report their progress, and a cancelled one changes nothing. */
#include <stdio.h>

#include "base/checked.h"
#include "base/progress.h"
#include "tests/support/fixture.h"

typedef struct watcher {
    size_t calls;
    size_t cancelling_call; /* counted from 1; 0 for none */
    char phases[1024];      /* each in turn, between spaces */
    char latest[32];
} watcher;

static bool watch(void *user, const char *phase, uint64_t done, uint64_t total)
{
    watcher *w = user;
    ck_assert_uint_le(done, total);
    if (strcmp(phase, w->latest) != 0) {
        size_t used = strlen(w->phases);
        snprintf(w->phases + used, sizeof w->phases - used, " %s ", phase);
        snprintf(w->latest, sizeof w->latest, "%s", phase);
    }
    return ++w->calls != w->cancelling_call;
}

static nt_options *options_for(fixture *f, watcher *w)
{
    nt_options *options = NULL;
    assert_ok(nt_options_create(f->ctx, &options));
    assert_ok(nt_options_set_progress(options, watch, w));
    return options;
}

static fixture *begin_chain(nt_format format, size_t length)
{
    fixture *f = fixture_begin(format);
    add_input(f, "v0", "2");
    add_weight(f, "w", tensor_of(f, "2", FLOATS(1, 10)));
    for (size_t i = 0; i < length; i++)
        add_op(f, "v%zu = Add(v%zu, w)", i + 1, i);
    add_outputs(f, text_of(f, "v%zu", length));
    assert_ok(nt_blocklist_add_range(f->blocklist, 1, 1));
    return f;
}

static void assert_phases(const watcher *w, const char *first, const char *second)
{
    assert_contains(w->phases, first);
    assert_contains(strstr(w->phases, first), second);
}

START_TEST(a_transform_can_be_cancelled_at_any_report)
{
    fixture *f = begin_chain(format_at(_i), 4);
    nt_string before = saved_bytes(f);
    watcher w;
    nt_options *options = options_for(f, &w);
    size_t live = f->memory.live;
    for (size_t call = 1;; call++) {
        w = (watcher){ .cancelling_call = call };
        nt_status status = nt_transform_with(f->ws, f->net, f->hints, f->blocklist, options, &f->report);
        if (w.calls < call) {
            assert_ok(status);
            break;
        }
        assert_fails(status, NT_ERR_CANCELLED, "cancelled");
        ck_assert_uint_eq(w.calls, call);
        ck_assert_ptr_null(f->report);
        ck_assert_uint_eq(f->memory.live, live);
        ck_assert(same_bytes(saved_bytes(f), before));
        live = f->memory.live;
    }
    assert_phases(&w, " lower ", " offer ");
    assert_tensor(RUN(f, tensor_of(f, "2", NULL))[0], "2", FLOATS(4, 40));
    nt_options_release(options);
    fixture_end(f);
}
END_TEST

START_TEST(a_compile_can_be_cancelled_and_runs_report_nothing)
{
    fixture *f = begin_chain(format_at(_i), 4);
    transform(f);
    watcher w;
    nt_options *options = options_for(f, &w);
    size_t live = f->memory.live;
    for (size_t call = 1; !f->predictor; call++) {
        ck_assert_uint_eq(f->memory.live, live);
        w = (watcher){ .cancelling_call = call };
        nt_status status = nt_predictor_create(f->ws, f->net, options, &f->predictor);
        ck_assert_int_eq(status, w.calls < call ? NT_OK : NT_ERR_CANCELLED);
    }
    assert_phases(&w, " schedule ", " compile ");
    size_t calls = w.calls;
    assert_tensor(RUN(f, tensor_of(f, "2", NULL))[0], "2", FLOATS(4, 40));
    ck_assert_uint_eq(w.calls, calls);
    nt_options_release(options);
    fixture_end(f);
}
END_TEST

static bool stop_within_compile(void *user, const char *phase, uint64_t done, uint64_t total)
{
    (void)user;
    return strcmp(phase, "compile") != 0 || done == 0 || done == total;
}

START_TEST(one_large_partition_can_be_cancelled_between_weights)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    add_input(f, "v0", "1,2");
    for (int i = 0; i < 8; i++) {
        add_weight(f, text_of(f, "w%d", i), tensor_of(f, "2,2", NULL));
        add_op(f, "v%d = MatMul(v%d, w%d)", i + 1, i, i);
    }
    add_outputs(f, "v8");
    nt_options *options = options_for(f, NULL);
    assert_ok(nt_options_set_progress(options, stop_within_compile, NULL));
    assert_fails(nt_predictor_create(f->ws, f->net, options, &f->predictor), NT_ERR_CANCELLED, "cancelled");
    nt_options_release(options);
    fixture_end(f);
}
END_TEST

static const char *const texts[][2] = {
    { "ir_version: 8 opset_import { version: 17 } graph { "
      "node { op_type: 'Relu' input: 'w' output: 'y' } output { name: 'y' } "
      "initializer { name: 'w' data_type: 1 dims: 1 float_data: 2 } }",
      NULL },
    { "op { type: 'Relu' input: 'w' output: 'y' } external_output: 'y'",
      "op { type: 'ConstantFill' output: 'w' arg { name: 'shape' ints: 4 } }" },
};

static nt_source source_of(const char *text)
{
    return (nt_source){ .data = text, .size = text ? strlen(text) : 0 };
}

START_TEST(a_cancelled_load_stores_no_weight)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    nt_source model = source_of(texts[_i][0]);
    nt_source init = source_of(texts[_i][1]);
    watcher w;
    nt_options *options = options_for(f, &w);
    size_t live = f->memory.live;
    nt_net *net = NULL;
    for (size_t call = 1; !net; call++) {
        ck_assert_uint_eq(f->memory.live, live);
        ck_assert(!nt_workspace_has(f->ws, "w"));
        w = (watcher){ .cancelling_call = call };
        nt_status status = nt_net_load_from(f->ws, &model, init.data ? &init : NULL, options, &net);
        ck_assert_int_eq(status, w.calls < call ? NT_OK : NT_ERR_CANCELLED);
    }
    assert_phases(&w, " parse ", " read ");
    assert_phases(&w, " weights ", " store ");
    ck_assert(nt_workspace_has(f->ws, "w"));
    nt_net_release(net);
    nt_options_release(options);
    fixture_end(f);
}
END_TEST

START_TEST(a_check_reports_only_its_own_phase)
{
    fixture *f = fixture_begin(NT_FORMAT_ONNX);
    watcher w = { .cancelling_call = 2 };
    nt_check_config config = {
        .struct_size = sizeof config, .ops = "Not,Neg", .user = &w, .progress = watch
    };
    assert_fails(nt_check_backend(f->ctx, "cpu", &config), NT_ERR_CANCELLED, "cancelled");
    ck_assert_str_eq(w.phases, " check ");
    fixture_end(f);
}
END_TEST

START_TEST(a_million_steps_give_few_reports)
{
    const uint64_t total = 1000000;
    watcher w = { 0 };
    nt_progress progress;
    nt_progress_begin_with(&progress, watch, &w);
    nt_status status = NT_OK;
    for (uint64_t done = 0; done < total && status == NT_OK; done++)
        status = nt_progress_report("count", done, total);
    assert_ok(nt_progress_end(&progress, status));
    ck_assert_uint_ge(w.calls, 100);
    ck_assert_uint_le(w.calls, 256);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("progress", &tests);
    tcase_add_loop_test(tests, a_transform_can_be_cancelled_at_any_report, 0, 2);
    tcase_add_loop_test(tests, a_compile_can_be_cancelled_and_runs_report_nothing, 0, 2);
    tcase_add_test(tests, one_large_partition_can_be_cancelled_between_weights);
    tcase_add_loop_test(tests, a_cancelled_load_stores_no_weight, 0, NT_COUNT_OF(texts));
    tcase_add_test(tests, a_check_reports_only_its_own_phase);
    tcase_add_test(tests, a_million_steps_give_few_reports);
    return suite;
}
