/* A list will do: a hit is near its front, and a miss costs far less than making the item. */
#include "runtime/cache.h"

void nt_cache_init(nt_cache *cache, const nt_allocator *allocator, size_t capacity,
                   void (*destroy)(void *item))
{
    *cache = (nt_cache){ .allocator = allocator,
                         .capacity = capacity,
                         .destroy = destroy,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .making = PTHREAD_MUTEX_INITIALIZER };
}

void nt_cache_put_back(const nt_cache *cache, nt_cache_entry *entry)
{
    if (atomic_fetch_sub(&entry->references, 1) != 1)
        return;
    cache->destroy(entry->item);
    nt_free(cache->allocator, entry);
}

void nt_cache_destroy(nt_cache *cache)
{
    while (cache->newest) {
        nt_cache_entry *entry = cache->newest;
        cache->newest = entry->next;
        nt_cache_put_back(cache, entry);
    }
    pthread_mutex_destroy(&cache->lock);
    pthread_mutex_destroy(&cache->making);
}

static nt_cache_entry *find(nt_cache *cache, const void *key, size_t key_size)
{
    pthread_mutex_lock(&cache->lock);
    nt_cache_entry **link = &cache->newest;
    while (*link && ((*link)->key_size != key_size || memcmp((*link)->key, key, key_size) != 0))
        link = &(*link)->next;
    nt_cache_entry *entry = *link;
    if (entry) {
        *link = entry->next;
        entry->next = cache->newest;
        cache->newest = entry;
        entry->references++;
    }
    pthread_mutex_unlock(&cache->lock);
    return entry;
}

static void insert(nt_cache *cache, nt_cache_entry *entry)
{
    pthread_mutex_lock(&cache->lock);
    entry->next = cache->newest;
    cache->newest = entry;
    nt_cache_entry **link = &cache->newest;
    for (size_t kept = 0; *link && kept < cache->capacity; kept++)
        link = &(*link)->next;
    nt_cache_entry *evicted = *link;
    *link = NULL;
    pthread_mutex_unlock(&cache->lock);
    if (evicted)
        nt_cache_put_back(cache, evicted);
}

static nt_status add(nt_cache *cache, const void *key, size_t key_size, nt_cache_maker make,
                     const void *argument, nt_cache_entry **entry)
{
    nt_cache_entry *made = nt_alloc(cache->allocator, 1, sizeof *made + key_size);
    if (!made)
        return NT_ERR_MEMORY;
    nt_status status = make(argument, &made->item);
    if (status != NT_OK) {
        nt_free(cache->allocator, made);
        return status;
    }
    atomic_init(&made->references, 2); /* the cache's and the caller's */
    made->key_size = key_size;
    memcpy(made->key, key, key_size);
    insert(cache, made);
    *entry = made;
    return NT_OK;
}

nt_status nt_cache_get(nt_cache *cache, const void *key, size_t key_size, nt_cache_maker make,
                       const void *argument, nt_cache_entry **entry)
{
    *entry = find(cache, key, key_size);
    if (*entry)
        return NT_OK;
    pthread_mutex_lock(&cache->making);
    *entry = find(cache, key, key_size);
    nt_status status = *entry ? NT_OK : add(cache, key, key_size, make, argument, entry);
    pthread_mutex_unlock(&cache->making);
    return status;
}
