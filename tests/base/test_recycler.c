#include "base/recycler.h"
#include "tests/support/allocator.h"
#include "tests/support/suite.h"

enum {
    MANY = NT_RECYCLED_BLOCKS + 3
};

static test_allocator counter;
static nt_recycler recycler;

static void set_up(void)
{
    test_allocator_init(&counter);
    nt_recycler_init(&recycler, &counter.allocator);
}

static void tear_down(void)
{
    nt_recycler_destroy(&recycler);
    ck_assert_uint_eq(counter.live, 0);
}

/* Holds `count` blocks at once, each filled with its number, and frees them oldest first. */
static void hold_blocks(size_t count, size_t first_size)
{
    unsigned char *blocks[MANY];
    for (size_t i = 0; i < count; i++) {
        blocks[i] = nt_alloc_buffer(&recycler.allocator, first_size + i);
        ck_assert_ptr_nonnull(blocks[i]);
        ck_assert_uint_eq((uintptr_t)blocks[i] % NT_BUFFER_ALIGNMENT, 0);
        memset(blocks[i], (int)i, first_size + i);
    }
    for (size_t i = 0; i < count; i++) {
        ck_assert(blocks[i][0] == i && blocks[i][first_size + i - 1] == i);
        nt_free(&recycler.allocator, blocks[i]);
    }
}

static void work(void)
{
    hold_blocks(3, 10);
    hold_blocks(2, 5000);
    hold_blocks(NT_RECYCLED_BLOCKS, 300);
}

START_TEST(work_that_is_done_again_allocates_nothing)
{
    work();
    size_t calls = counter.calls;
    work();
    ck_assert_uint_eq(counter.calls, calls);
}

START_TEST(blocks_beyond_those_that_are_kept_go_back)
{
    hold_blocks(MANY, 100);
    ck_assert_uint_eq(counter.live, NT_RECYCLED_BLOCKS);
}

START_TEST(a_block_that_fails_to_grow_serves_again)
{
    hold_blocks(1, 10);
    counter.failing_call = counter.calls + 1;
    ck_assert_ptr_null(nt_alloc_buffer(&recycler.allocator, 1000));
    hold_blocks(1, 10);
    ck_assert_uint_eq(counter.live, 1);
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("recycler", &tests);
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, work_that_is_done_again_allocates_nothing);
    tcase_add_test(tests, blocks_beyond_those_that_are_kept_go_back);
    tcase_add_test(tests, a_block_that_fails_to_grow_serves_again);
    return suite;
}
