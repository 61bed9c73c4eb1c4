#include "ir/core_graph.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/error.h"
#include "tests/support/allocator.h"
#include "tests/support/suite.h"

enum {
    SMALL = 4,
    LARGE = 4096 /* elements */
};

static test_allocator counter;
static nt_ir_graph *graph;
static int folds;

/* Element i is i. */
static nt_status fold_to_indices(nt_ir_value *value)
{
    int64_t count = value->type.dims[0].value;
    NT_TRY(nt_tensor_new(&counter.allocator, NT_INT32, 1, &count, &value->readable));
    for (int32_t i = 0; i < count; i++)
        ((int32_t *)nt_tensor_data(value->readable))[i] = i;
    folds++;
    return NT_OK;
}

static void set_up(void)
{
    folds = 0;
    test_allocator_init(&counter);
    assert_ok(nt_ir_graph_create(&counter.allocator, fold_to_indices, &graph));
}

static void tear_down(void)
{
    nt_ir_graph_destroy(graph);
    ck_assert_uint_eq(counter.live, 0);
}

static nt_ir_value *folded_value(nt_ir_graph *in, int64_t count)
{
    nt_ir_value *value = nt_ir_value_create(in);
    assert_ok(nt_ir_value_set_shape(value, NT_INT32, 1, &count));
    value->is_constant = true;
    return value;
}

static int32_t last_element(nt_ir_value *value)
{
    const nt_view *view = NULL;
    if (nt_ir_value_pin(value, &view) != NT_OK)
        return -1;
    int32_t last = ((const int32_t *)view->data)[view->count - 1];
    nt_ir_value_unpin(value);
    return last;
}

START_TEST(a_type_is_checked_and_described)
{
    nt_ir_value *value = nt_ir_value_create(graph);
    ck_assert(!nt_type_is_known(&value->type) && !nt_type_static_dims(&value->type, NULL));
    nt_dim dims[NT_MAX_RANK + 1] = { nt_dim_symbol(graph->dims, "batch", 8), nt_dim_of(3) };
    assert_ok(nt_ir_value_set_type(value, NT_FLOAT32, 2, dims));
    ck_assert(nt_type_is_known(&value->type) && !nt_type_static_dims(&value->type, NULL));

    assert_fails(nt_ir_value_set_type(value, NT_FLOAT32, NT_MAX_RANK + 1, dims), NT_ERR_UNSUPPORTED,
                 "rank 17");
    dims[1] = nt_dim_of(-2);
    assert_fails(nt_ir_value_set_type(value, NT_FLOAT32, 2, dims), NT_ERR_SHAPE, "negative");
    dims[1] = nt_dim_of(INT64_MAX / 2);
    assert_fails(nt_ir_value_set_type(value, NT_FLOAT32, 2, dims), NT_ERR_SHAPE, "too large");
    nt_shape_text text = nt_type_format(graph->dims, &value->type);
    ck_assert_str_eq(text.text, "[batch,3]");
}

START_TEST(a_small_constant_is_folded_once)
{
    nt_ir_value *value = folded_value(graph, SMALL);
    ck_assert_int_eq(folds, 0);
    ck_assert(last_element(value) == SMALL - 1 && last_element(value) == SMALL - 1);
    ck_assert_int_eq(folds, 1);
}

START_TEST(a_large_constant_goes_with_its_last_pin)
{
    nt_ir_value *value = folded_value(graph, LARGE);
    size_t live = counter.live;
    const nt_view *view = NULL;
    assert_ok(nt_ir_value_pin(value, &view));
    ck_assert_int_eq(last_element(value), LARGE - 1);
    ck_assert(folds == 1 && counter.live > live);
    nt_ir_value_unpin(value);
    ck_assert_uint_eq(counter.live, live);
    assert_ok(nt_ir_value_pin(value, &view));
    ck_assert_int_eq(folds, 2);
}

static void *read_often(void *value)
{
    for (int i = 0; i < 200; i++) {
        if (last_element(value) != LARGE - 1)
            return NULL;
    }
    return value;
}

START_TEST(another_graph_shares_a_constant_from_any_thread)
{
    nt_ir_graph *other = NULL;
    assert_ok(nt_ir_graph_create(&counter.allocator, NULL, &other));
    nt_ir_value *original = folded_value(graph, LARGE);
    nt_ir_value *stand_in = folded_value(other, LARGE);
    stand_in->origin = original;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, read_often, stand_in), 0);
    ck_assert_ptr_nonnull(read_often(original));
    void *result = NULL;
    pthread_join(thread, &result);
    ck_assert_ptr_nonnull(result);
    ck_assert(!original->readable && !stand_in->readable);
    nt_ir_graph_destroy(other);
}

START_TEST(a_mapped_weight_is_aligned_and_can_be_read_again)
{
    size_t offset = (size_t)_i;
    size_t bytes = LARGE * sizeof(int32_t);
    FILE *file = tmpfile();
    ck_assert_ptr_nonnull(file);
    fwrite("", 1, offset, file);
    for (int32_t i = 0; i < LARGE; i++)
        fwrite(&i, sizeof i, 1, file);
    fflush(file);
    char *mapping = mmap(NULL, offset + bytes, PROT_READ, MAP_PRIVATE, fileno(file), 0);
    ck_assert_ptr_ne(mapping, MAP_FAILED);

    nt_tensor *weight = NULL;
    nt_tensor_memory memory = { .data = mapping + offset, .capacity = bytes };
    assert_ok(nt_tensor_borrow(&counter.allocator, NT_INT32, 1, (int64_t[]){ LARGE }, &memory, &weight));
    weight->is_mapped = true;
    nt_ir_value *value = nt_ir_value_create(graph);
    assert_ok(nt_ir_value_set_constant(value, weight));
    nt_tensor_release(weight);
    ck_assert(last_element(value) == LARGE - 1 && last_element(value) == LARGE - 1);
    const nt_view *view = NULL;
    assert_ok(nt_ir_value_pin(value, &view));
    ck_assert_uint_eq((uintptr_t)view->data % sizeof(int32_t), 0);
    ck_assert_int_eq(view->data == memory.data, offset == 0);
    munmap(mapping, offset + bytes);
    fclose(file);
}

START_TEST(elements_come_from_tracking_or_from_small_constants)
{
    const nt_dim *elements = NULL;
    size_t count = 0;
    nt_ir_value *value = folded_value(graph, SMALL);
    assert_ok(nt_ir_value_elements(value, SMALL - 1, &elements, &count));
    ck_assert(!elements && folds == 0);
    assert_ok(nt_ir_value_elements(value, SMALL, &elements, &count));
    ck_assert(count == SMALL && nt_dim_is(elements[2], 2));

    value->is_constant = false;
    assert_ok(nt_ir_value_elements(value, SMALL, &elements, &count));
    ck_assert_ptr_null(elements);
    nt_dim tracked[SMALL] = { nt_dim_fresh(graph->dims, 3) };
    value->elements = tracked;
    assert_ok(nt_ir_value_elements(value, 0, &elements, &count));
    ck_assert(elements == tracked && count == SMALL);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("core_graph", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, a_type_is_checked_and_described);
    tcase_add_test(tests, a_small_constant_is_folded_once);
    tcase_add_test(tests, a_large_constant_goes_with_its_last_pin);
    tcase_add_test(tests, another_graph_shares_a_constant_from_any_thread);
    tcase_add_loop_test(tests, a_mapped_weight_is_aligned_and_can_be_read_again, 0, 2);
    tcase_add_test(tests, elements_come_from_tracking_or_from_small_constants);
    return suite;
}
