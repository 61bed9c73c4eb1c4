/* A small cache for many threads. The least recently used item goes, once nobody is using it. */
#ifndef NT_RUNTIME_CACHE_H
#define NT_RUNTIME_CACHE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/memory.h"

typedef struct nt_cache_entry {
    struct nt_cache_entry *next;
    atomic_size_t references;
    void *item;
    size_t key_size;
    unsigned char key[];
} nt_cache_entry;

typedef struct nt_cache {
    const nt_allocator *allocator;
    size_t capacity;
    void (*destroy)(void *item);
    pthread_mutex_t lock;   /* guards the list */
    pthread_mutex_t making; /* so that an item is made once, while hits go on */
    nt_cache_entry *newest;
} nt_cache;

void nt_cache_init(nt_cache *cache, const nt_allocator *allocator, size_t capacity,
                   void (*destroy)(void *item));

/* Every entry must have been put back. */
void nt_cache_destroy(nt_cache *cache);

typedef nt_status (*nt_cache_maker)(const void *argument, void **item);

/* Lends the entry for `key`, calling `make` if there is none. */
nt_status nt_cache_get(nt_cache *cache, const void *key, size_t key_size, nt_cache_maker make,
                       const void *argument, nt_cache_entry **entry);
void nt_cache_put_back(const nt_cache *cache, nt_cache_entry *entry);

#endif
