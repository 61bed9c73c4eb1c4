#include <stdalign.h>

#include "base/error.h"
#include "base/name_map.h"
#include "tests/support/allocator.h"
#include "tests/support/suite.h"

static test_allocator counter;
static nt_arena arena;

static void set_up(void)
{
    test_allocator_init(&counter);
    nt_arena_init(&arena, &counter.allocator);
}

static void tear_down(void)
{
    nt_arena_clear(&arena);
    ck_assert_uint_eq(counter.live, 0);
}

START_TEST(memory_is_zeroed_aligned_and_apart)
{
    static const unsigned char zeros[5000];
    unsigned char *blocks[200];
    for (size_t i = 0; i < 200; i++) {
        size_t size = i * i % sizeof zeros;
        blocks[i] = nt_arena_alloc(&arena, size, 1);
        ck_assert_ptr_nonnull(blocks[i]);
        ck_assert_uint_eq((uintptr_t)blocks[i] % 8, 0);
        ck_assert_mem_eq(blocks[i], zeros, size);
        memset(blocks[i], (int)i, size);
    }
    for (size_t i = 0; i < 200; i++) {
        size_t size = i * i % sizeof zeros;
        ck_assert(size == 0 || (blocks[i][0] == i && blocks[i][size - 1] == i));
    }
}

START_TEST(sizes_that_overflow_never_reach_the_allocator)
{
    ck_assert_ptr_null(nt_arena_alloc(&arena, SIZE_MAX / 2 + 2, 2));
    ck_assert_ptr_null(nt_arena_alloc(&arena, SIZE_MAX - 3, 1));
    ck_assert_ptr_null(nt_arena_strndup(&arena, "", SIZE_MAX));
    ck_assert_ptr_null(nt_alloc(&counter.allocator, SIZE_MAX / 2 + 2, 2));
    ck_assert_ptr_null(nt_alloc_buffer(&counter.allocator, SIZE_MAX));
    ck_assert_uint_eq(counter.calls, 0);
}

START_TEST(strings_are_copied)
{
    ck_assert_str_eq(nt_arena_strdup(&arena, "abc"), "abc");
    ck_assert_mem_eq(nt_arena_strndup(&arena, "a\0bc", 3), "a\0b", 4);
    ck_assert_str_eq(nt_arena_printf(&arena, "%s_%d", "x", 12), "x_12");
    ck_assert_uint_eq(strlen(nt_arena_printf(&arena, "%9000s", "")), 9000);
}

static char order[8];

static void note(void *letter)
{
    order[strlen(order)] = *(const char *)letter;
}

START_TEST(cleanups_run_newest_first_or_at_once_on_failure)
{
    assert_ok(nt_arena_defer(&arena, note, "a"));
    assert_ok(nt_arena_defer(&arena, note, "b"));
    nt_arena_clear(&arena);
    ck_assert_str_eq(order, "ba");
    counter.failing_call = counter.calls + 1;
    assert_fails(nt_arena_defer(&arena, note, "c"), NT_ERR_MEMORY, "out of memory");
    ck_assert_str_eq(order, "bac");
}

START_TEST(a_list_grows_by_doubling)
{
    static const char items[100000];
    nt_list list = { 0 };
    for (size_t i = 0; i < sizeof items; i++)
        assert_ok(nt_list_push(&arena, &list, &items[i]));
    for (size_t i = 0; i < sizeof items; i += 997)
        ck_assert_ptr_eq(list.items[i], &items[i]);
    ck_assert_uint_lt(counter.bytes, 4 * sizeof items * sizeof(void *));
}

static nt_status fill_map(nt_name_map *map, nt_list *names)
{
    for (int i = 0; i < 3000; i++) {
        const char *name = nt_arena_printf(map->arena, "name%d", i);
        if (!name)
            return NT_ERR_MEMORY;
        NT_TRY(nt_name_map_put(map, name, "first"));
        NT_TRY(nt_name_map_put(map, name, name));
        NT_TRY(nt_list_push(map->arena, names, name));
    }
    return NT_OK;
}

static nt_status fill_and_read_map(const nt_allocator *allocator, void *user)
{
    (void)user;
    nt_arena own;
    nt_arena_init(&own, allocator);
    nt_name_map map = { .arena = &own };
    nt_list names = { 0 };
    nt_status status = fill_map(&map, &names);
    size_t found = 0;
    for (size_t i = 0; i < names.count; i++)
        found += nt_name_map_get(&map, names.items[i]) == names.items[i];
    ck_assert_uint_eq(found, names.count);
    ck_assert_ptr_null(nt_name_map_get(&map, "name"));
    nt_arena_clear(&own);
    return status;
}

START_TEST(a_map_keeps_its_entries_through_a_failed_allocation)
{
    fail_each_allocation(fill_and_read_map, NULL);
}

START_TEST(a_sized_struct_may_be_older_or_newer)
{
    size_t ours[3] = { 9, 9, 9 };
    size_t older[] = { sizeof older[0] * 2, 5 };
    assert_ok(nt_copy_sized_struct(ours, sizeof ours, older, sizeof older, "thing"));
    ck_assert(ours[0] == sizeof ours && ours[1] == 5 && ours[2] == 0);

    size_t newer[] = { sizeof newer[0] * 4, 6, 7, 0 };
    assert_ok(nt_copy_sized_struct(ours, sizeof ours, newer, sizeof older, "thing"));
    ck_assert(ours[1] == 6 && ours[2] == 7);
    newer[3] = 1;
    assert_fails(nt_copy_sized_struct(ours, sizeof ours, newer, sizeof older, "thing"), NT_ERR_UNSUPPORTED,
                 "thing");
    newer[0] = 0;
    assert_fails(nt_copy_sized_struct(ours, sizeof ours, newer, sizeof older, "thing"), NT_ERR_ARGUMENT,
                 "thing.struct_size");
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("arena", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, memory_is_zeroed_aligned_and_apart);
    tcase_add_test(tests, sizes_that_overflow_never_reach_the_allocator);
    tcase_add_test(tests, strings_are_copied);
    tcase_add_test(tests, cleanups_run_newest_first_or_at_once_on_failure);
    tcase_add_test(tests, a_list_grows_by_doubling);
    tcase_add_test(tests, a_map_keeps_its_entries_through_a_failed_allocation);
    tcase_add_test(tests, a_sized_struct_may_be_older_or_newer);
    return suite;
}
