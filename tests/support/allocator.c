#include "tests/support/allocator.h"

#include <check.h>

#include "base/error.h"
#include "base/memory.h"

/* Fresh memory is not zero, so that nothing comes to rely on it. Large blocks are spoiled only in part. */
enum {
    GARBAGE = 0xA5,
    GARBAGE_BYTES = 65536
};

static void *allocate(void *user, size_t size, size_t alignment)
{
    test_allocator *counter = user;
    size_t call = atomic_fetch_add(&counter->calls, 1) + 1;
    size_t failing = counter->failing_call;
    if (failing != 0 && (counter->keeps_failing ? call >= failing : call == failing))
        return NULL;
    void *memory = nt_system_allocator.allocate(NULL, size, alignment);
    if (!memory)
        return NULL;
    atomic_fetch_add(&counter->live, 1);
    atomic_fetch_add(&counter->bytes, size);
    return memset(memory, GARBAGE, size < GARBAGE_BYTES ? size : GARBAGE_BYTES);
}

static void release(void *user, void *memory)
{
    test_allocator *counter = user;
    atomic_fetch_sub(&counter->live, 1);
    nt_system_allocator.free(NULL, memory);
}

void test_allocator_init(test_allocator *counter)
{
    *counter = (test_allocator){
        .allocator = { .struct_size = sizeof(nt_allocator),
                       .allocate = allocate,
                       .free = release,
                       .user = counter },
    };
}

/* Returns whether the scenario got as far as that allocation. */
static bool fail_one(nt_status (*scenario)(const nt_allocator *allocator, void *user), void *user,
                     size_t call, bool keeps_failing)
{
    test_allocator counter;
    test_allocator_init(&counter);
    counter.failing_call = call;
    counter.keeps_failing = keeps_failing;
    nt_error_set("%s", "");
    nt_status status = scenario(&counter.allocator, user);
    bool met_failure = counter.calls >= call;
    bool is_reported = met_failure && status == NT_ERR_MEMORY && strstr(nt_last_error(), "out of memory");
    ck_assert_msg(status == NT_OK || is_reported, "failing allocation %zu gave '%s': %s", call,
                  nt_status_name(status), nt_last_error());
    ck_assert_msg(counter.live == 0, "failing allocation %zu leaked %zu blocks: %s", call,
                  (size_t)counter.live, nt_last_error());
    return met_failure;
}

void fail_each_allocation(nt_status (*scenario)(const nt_allocator *allocator, void *user), void *user)
{
    size_t call = 1;
    while (fail_one(scenario, user, call, false) && fail_one(scenario, user, call, true))
        call++;
    ck_assert_msg(call > 1, "the scenario allocates nothing");
}
