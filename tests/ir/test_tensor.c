/* Tensors and workspaces. */
#include "base/context.h"
#include "base/error.h"
#include "ir/workspace.h"
#include "tests/support/fixture.h"

static fixture *f;

static void set_up(void)
{
    f = fixture_begin(NT_FORMAT_ONNX);
}

static void tear_down(void)
{
    fixture_end(f);
}

START_TEST(a_new_tensor_holds_aligned_zeros)
{
    nt_tensor *tensor = tensor_of(f, "2,2", NULL);
    assert_tensor(tensor, "2,2", FLOATS(0, 0, 0, 0));
    ck_assert_uint_eq((uintptr_t)nt_tensor_data(tensor) % NT_BUFFER_ALIGNMENT, 0);
    ck_assert_uint_eq(nt_tensor_view(tensor_of(f, "", NULL))->count, 1);
    ck_assert_uint_eq(nt_tensor_view(tensor_of(f, "3,0", NULL))->count, 0);
    ck_assert_uint_eq(nt_tensor_capacity(tensor_of(f, "5,int4", NULL)), 3);
}

START_TEST(a_bad_type_or_shape_is_refused)
{
    nt_tensor *tensor = NULL;
    int64_t huge = INT64_C(1) << 40;
    assert_fails(nt_tensor_create(f->ctx, NT_UNDEFINED, 0, NULL, &tensor), NT_ERR_UNSUPPORTED, "undefined");
    assert_fails(nt_tensor_create(f->ctx, NT_FLOAT32, 1, NULL, &tensor), NT_ERR_ARGUMENT, "NULL");
    assert_fails(nt_tensor_create(f->ctx, NT_FLOAT32, -1, NULL, &tensor), NT_ERR_SHAPE, "rank -1");
    assert_fails(nt_tensor_create(f->ctx, NT_FLOAT32, 2, INT64S(2, -1), &tensor), NT_ERR_SHAPE, "[2,-1]");
    assert_fails(nt_tensor_create(f->ctx, NT_FLOAT32, 3, INT64S(0, huge, huge), &tensor), NT_ERR_SHAPE,
                 "too large");
    assert_fails(nt_tensor_create(f->ctx, NT_INT64, 1, INT64S(huge << 20), &tensor), NT_ERR_SHAPE,
                 "too large");
    ck_assert_ptr_null(tensor);
}

START_TEST(type_names_are_read_in_any_case)
{
    nt_dtype dtype = NT_UNDEFINED;
    for (nt_dtype each = NT_FLOAT32; each <= NT_INT2; each++) {
        assert_ok(nt_dtype_parse(nt_dtype_name(each), &dtype));
        ck_assert_int_eq(dtype, each);
    }
    assert_ok(nt_dtype_parse("Double", &dtype));
    ck_assert_int_eq(dtype, NT_FLOAT64);
    assert_fails(nt_dtype_parse("undefined", &dtype), NT_ERR_ARGUMENT, "'undefined'");
}

static void count_release(void *count, void *data)
{
    (void)data;
    ++*(int *)count;
}

START_TEST(wrapped_memory_is_checked_and_given_back_once)
{
    float data[4] = { 1, 2, 3, 4 };
    int releases = 0;
    nt_tensor_memory memory = { .struct_size = sizeof memory,
                                .data = data,
                                .capacity = sizeof data,
                                .release = count_release,
                                .user = &releases };
    nt_tensor *tensor = NULL;
    assert_fails(nt_tensor_wrap_memory(f->ctx, NT_FLOAT32, 1, INT64S(5), &memory, &tensor), NT_ERR_ARGUMENT,
                 "needs 20 bytes");
    assert_fails(nt_tensor_wrap(f->ctx, NT_FLOAT32, 0, NULL, (char *)data + 1, &tensor), NT_ERR_ARGUMENT,
                 "aligned");
    assert_fails(nt_tensor_wrap(f->ctx, NT_FLOAT32, 0, NULL, NULL, &tensor), NT_ERR_ARGUMENT, "NULL");
    assert_ok(nt_tensor_wrap_memory(f->ctx, NT_FLOAT32, 1, INT64S(4), &memory, &tensor));

    for (int i = 0; i < 100000; i++) {
        nt_tensor *alias = NULL;
        assert_ok(nt_tensor_alias(tensor, NT_FLOAT32, 2, INT64S(2, 2), &alias));
        nt_tensor_release(tensor);
        tensor = alias;
    }
    ck_assert(releases == 0 && nt_tensor_data(tensor) == data);
    nt_tensor_release(tensor);
    ck_assert_int_eq(releases, 1);
}

START_TEST(an_empty_tensor_needs_no_memory)
{
    nt_tensor *tensor = NULL;
    assert_ok(nt_tensor_wrap(f->ctx, NT_FLOAT32, 2, INT64S(0, 4), NULL, &tensor));
    ck_assert_ptr_nonnull(nt_tensor_data(tensor));
    nt_tensor_release(tensor);
}

START_TEST(only_owned_memory_grows)
{
    nt_tensor *owned = tensor_of(f, "2", NULL);
    assert_ok(nt_tensor_resize(owned, NT_INT64, 2, INT64S(3, 5)));
    void *data = nt_tensor_data(owned);
    assert_ok(nt_tensor_resize(owned, NT_INT8, 1, INT64S(7)));
    ck_assert(nt_tensor_data(owned) == data && nt_tensor_capacity(owned) == 120 && owned->view.count == 7);

    nt_tensor *wrapped = NULL;
    assert_ok(nt_tensor_wrap(f->ctx, NT_INT8, 1, INT64S(7), data, &wrapped));
    assert_fails(nt_tensor_resize(wrapped, NT_INT8, 1, INT64S(8)), NT_ERR_ARGUMENT, "holds only 7");
    nt_tensor_release(wrapped);
}

START_TEST(quantization_is_checked_copied_and_compared)
{
    nt_tensor *tensor = tensor_of(f, "3,2,uint8", NULL);
    nt_quantization q = {
        .struct_size = sizeof q, .count = 2, .scales = FLOATS(0.5F, 2), .zero_points = INT32S(1, 3)
    };
    assert_fails(nt_tensor_set_quantization(tensor, &q), NT_ERR_ARGUMENT, "don't fit axis 0");
    q.axis = 1;
    assert_fails(nt_tensor_set_quantization(tensor_of(f, "3,2", NULL), &q), NT_ERR_ARGUMENT, "integer");
    assert_ok(nt_tensor_set_quantization(tensor, &q));
    nt_tensor *copy = NULL;
    assert_ok(nt_tensor_clone(&f->ctx->allocator, &tensor->view, &copy));
    ck_assert(nt_tensor_equal(tensor, copy));
    assert_ok(nt_tensor_set_quantization(tensor, NULL));
    ck_assert(!nt_tensor_equal(tensor, copy));
    ck_assert(copy->view.quantization->scales[1] == 2 && copy->view.quantization->zero_points[1] == 3);
    nt_tensor_release(copy);
}

static void note_name(void *buffer, const char *name, const nt_view *view)
{
    ck_assert_ptr_null(view->data);
    nt_text_append(buffer, "%s%zu ", name, view->count);
}

static const char *contents(void)
{
    static char text[64];
    nt_text_buffer buffer = nt_text_begin(text, sizeof text);
    nt_workspace_each(f->ws, note_name, &buffer);
    return text;
}

START_TEST(a_workspace_adds_replaces_and_removes)
{
    nt_tensor *first = tensor_of(f, "1", NULL);
    add_weight(f, "b", first);
    add_weight(f, "a", first);
    add_weight(f, "c", first);
    add_weight(f, "b", tensor_of(f, "2", NULL));
    assert_ok(nt_workspace_remove(f->ws, "a"));
    ck_assert_str_eq(contents(), "b2 c1 ");
    ck_assert(nt_workspace_has(f->ws, "b") && !nt_workspace_has(f->ws, "a"));
    nt_tensor *got = NULL;
    assert_fails(nt_workspace_get(f->ws, "a", &got), NT_ERR_NOT_FOUND, "'a'");
    assert_fails(nt_workspace_remove(f->ws, "a"), NT_ERR_NOT_FOUND, "'a'");
    assert_fails(nt_tensor_resize(first, NT_FLOAT32, 0, NULL), NT_ERR_ARGUMENT, "workspace");
}

START_TEST(a_workspace_hands_out_aligned_data)
{
    int32_t storage[3] = { 0 };
    nt_tensor_memory memory = { .data = (char *)storage + 1, .capacity = 8 };
    memcpy(memory.data, INT32S(7, 9), memory.capacity);
    nt_tensor *tensor = NULL;
    assert_ok(nt_tensor_borrow(&f->ctx->allocator, NT_INT32, 1, INT64S(2), &memory, &tensor));
    add_weight(f, "w", tensor);
    nt_tensor_release(tensor);
    assert_ok(nt_workspace_get(f->ws, "w", &tensor));
    ck_assert_uint_eq((uintptr_t)nt_tensor_data(tensor) % sizeof(int32_t), 0);
    assert_tensor(tensor, "2,int32", INT32S(7, 9));
    nt_tensor_release(tensor);
}

START_TEST(a_load_adds_all_or_nothing)
{
    nt_tensor *held = tensor_of(f, "1", FLOATS(1));
    add_weight(f, "a", held);
    nt_named_tensor added[] = { { "b", tensor_of(f, "2", NULL) }, { "a", tensor_of(f, "1", FLOATS(2)) } };
    assert_fails(nt_workspace_add_all(f->ws, added, 2), NT_ERR_ARGUMENT, "different tensor called 'a'");
    ck_assert_str_eq(contents(), "a1 ");
    added[1].tensor = tensor_of(f, "1", FLOATS(1));
    assert_ok(nt_workspace_add_all(f->ws, added, 2));
    ck_assert_str_eq(contents(), "a1 b2 ");
    nt_tensor *found = nt_workspace_find(f->ws, "a");
    ck_assert_ptr_eq(found, held);
    nt_tensor_release(found);
}

/* Enough names to make the table grow. */
START_TEST(a_load_that_runs_out_of_memory_adds_nothing)
{
    nt_named_tensor added[400];
    for (size_t i = 0; i < 400; i++)
        added[i] = (nt_named_tensor){ text_of(f, "w%zu", i), i ? added[0].tensor : tensor_of(f, "", NULL) };
    size_t live = f->memory.live;
    for (size_t call = 1;; call++) {
        f->memory.failing_call = f->memory.calls + call;
        if (nt_workspace_add_all(f->ws, added, 400) == NT_OK)
            break;
        ck_assert(!*contents() && f->memory.live == live);
    }
    ck_assert(nt_workspace_has(f->ws, "w399"));
}

static nt_status replace_and_read(nt_workspace *ws)
{
    nt_tensor *tensor = NULL;
    NT_TRY(nt_tensor_create(f->ctx, NT_FLOAT32, 0, NULL, &tensor));
    nt_status status = nt_workspace_set(ws, "shared", tensor);
    nt_tensor_release(tensor);
    NT_TRY(status);
    NT_TRY(nt_workspace_get(ws, "shared", &tensor));
    nt_tensor_release(tensor);
    return NT_OK;
}

static void *use_workspace(void *ws)
{
    for (int i = 0; i < 2000; i++) {
        if (replace_and_read(ws) != NT_OK)
            return NULL;
    }
    return ws;
}

START_TEST(threads_share_a_workspace)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, use_workspace, f->ws), 0);
    ck_assert_ptr_nonnull(use_workspace(f->ws));
    void *result = NULL;
    pthread_join(thread, &result);
    ck_assert_ptr_nonnull(result);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("tensor", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_new_tensor_holds_aligned_zeros);
    tcase_add_test(tests, a_bad_type_or_shape_is_refused);
    tcase_add_test(tests, type_names_are_read_in_any_case);
    tcase_add_test(tests, wrapped_memory_is_checked_and_given_back_once);
    tcase_add_test(tests, an_empty_tensor_needs_no_memory);
    tcase_add_test(tests, only_owned_memory_grows);
    tcase_add_test(tests, quantization_is_checked_copied_and_compared);
    tcase_add_test(tests, a_workspace_adds_replaces_and_removes);
    tcase_add_test(tests, a_workspace_hands_out_aligned_data);
    tcase_add_test(tests, a_load_adds_all_or_nothing);
    tcase_add_test(tests, a_load_that_runs_out_of_memory_adds_nothing);
    tcase_add_test(tests, threads_share_a_workspace);
    return suite;
}
