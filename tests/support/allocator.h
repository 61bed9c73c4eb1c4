/* An allocator that counts, and fails on request. */
#ifndef NT_TESTS_ALLOCATOR_H
#define NT_TESTS_ALLOCATOR_H

#include <stdatomic.h>

#include <nettransform/context.h>

typedef struct test_allocator {
    nt_allocator allocator;
    atomic_size_t calls;
    atomic_size_t bytes; /* asked for in all */
    atomic_size_t live;  /* blocks not yet freed */
    size_t failing_call; /* counted from 1; 0 for none */
    bool keeps_failing;
} test_allocator;

/* It must not move afterwards. */
void test_allocator_init(test_allocator *counter);

/* Runs `scenario` with its first allocation failing, then its second, and so on until it meets no failure;
 * once with a single failure and once with failures that persist. It must release all that it made, and give
 * NT_ERR_MEMORY with a message that says so, or NT_OK if it could do without. */
void fail_each_allocation(nt_status (*scenario)(const nt_allocator *allocator, void *user), void *user);

#endif
