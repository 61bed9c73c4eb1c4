#include "serve/document.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "console.h"

enum {
    CHUNK_BYTES = 32 * 1024,
    ALIGNMENT = 8,
    N_KEPT = 16,
    LARGEST_KEPT = 32 * 1024
};

typedef struct chunk {
    struct chunk *earlier;
    size_t left;
    _Alignas(ALIGNMENT) char bytes[];
} chunk;

struct document {
    atomic_size_t references;
    chunk *chunks;
    const json_t *root;
    size_t source_size; /* 0 unless it may be kept */
    char source[];
};

static _Thread_local document *growing;

static pthread_mutex_t kept_lock = PTHREAD_MUTEX_INITIALIZER;
static document *kept[N_KEPT];
static size_t oldest_kept;

static void *take(size_t size)
{
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!growing->chunks || size > growing->chunks->left) {
        size_t capacity = size > CHUNK_BYTES ? size : CHUNK_BYTES;
        chunk *fresh = malloc(sizeof *fresh + capacity);
        if (!fresh)
            return NULL;
        *fresh = (chunk){ growing->chunks, capacity };
        growing->chunks = fresh;
    }
    growing->chunks->left -= size;
    return growing->chunks->bytes + growing->chunks->left;
}

static void leave(void *memory)
{
    (void)memory;
}

void documents_start(void)
{
    json_object_seed(0);
    json_set_alloc_funcs(take, leave);
}

void documents_stop(void)
{
    for (size_t i = 0; i < N_KEPT; i++)
        document_release(kept[i]);
    memset(kept, 0, sizeof kept);
}

static document *find_kept(nt_string source)
{
    document *found = NULL;
    pthread_mutex_lock(&kept_lock);
    for (size_t i = 0; i < N_KEPT && !found; i++) {
        if (kept[i] && kept[i]->source_size == source.size &&
            memcmp(kept[i]->source, source.data, source.size) == 0)
            found = kept[i];
    }
    if (found)
        found->references++;
    pthread_mutex_unlock(&kept_lock);
    return found;
}

static void keep(document *d, nt_string source)
{
    memcpy(d->source, source.data, source.size);
    d->source_size = source.size;
    d->references++;
    pthread_mutex_lock(&kept_lock);
    document *dropped = kept[oldest_kept];
    kept[oldest_kept] = d;
    oldest_kept = (oldest_kept + 1) % N_KEPT;
    pthread_mutex_unlock(&kept_lock);
    document_release(dropped);
}

document *document_parse(nt_string source, bool may_recur, json_error_t *error)
{
    bool may_keep = may_recur && source.size <= LARGEST_KEPT;
    document *d = may_keep ? find_kept(source) : NULL;
    if (d)
        return d;
    growing = d = allocate(1, sizeof *d + (may_keep ? source.size : 0));
    d->references = 1;
    d->root = json_loadb(source.data, source.size, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, error);
    growing = NULL;
    if (!d->root) {
        document_release(d);
        return NULL;
    }
    if (may_keep)
        keep(d, source);
    return d;
}

void document_release(document *d)
{
    if (!d || --d->references > 0)
        return;
    while (d->chunks) {
        chunk *earlier = d->chunks->earlier;
        free(d->chunks);
        d->chunks = earlier;
    }
    free(d);
}

const json_t *document_root(const document *d)
{
    return d ? d->root : NULL;
}
