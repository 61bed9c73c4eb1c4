#include "tally.h"

#include "console.h"

#define uthash_fatal(message) exit_out_of_memory()
#include <uthash.h>

enum {
    MAX_LISTED_TYPES = 6
};

typedef struct tally_node {
    tally_entry entry; /* first, so that an entry leads to its node */
    UT_hash_handle hh;
    char key[];
} tally_node;

static tally_node *find_node(const tally *t, const char *key)
{
    tally_node *node = NULL;
    HASH_FIND_STR(t->nodes, key, node);
    return node;
}

tally_entry *tally_entry_for(tally *t, const char *key)
{
    tally_node *node = find_node(t, key);
    if (node)
        return &node->entry;

    size_t length = strlen(key);
    node = allocate(1, sizeof *node + length + 1);
    memcpy(node->key, key, length + 1);
    node->entry.key = node->key;
    HASH_ADD_KEYPTR(hh, t->nodes, node->key, length, node);
    return &node->entry;
}

const tally_entry *tally_find(const tally *t, const char *key)
{
    return (const tally_entry *)find_node(t, key);
}

size_t tally_size(const tally *t)
{
    return HASH_COUNT(t->nodes);
}

static int by_falling_count(const tally_node *a, const tally_node *b)
{
    if (a->entry.count != b->entry.count)
        return a->entry.count > b->entry.count ? -1 : 1;
    return strcmp(a->key, b->key);
}

void tally_sort(tally *t)
{
    HASH_SORT(t->nodes, by_falling_count);
}

const tally_entry *tally_first(const tally *t)
{
    return (const tally_entry *)t->nodes;
}

const tally_entry *tally_next(const tally_entry *entry)
{
    return ((const tally_node *)entry)->hh.next;
}

void tally_free(tally *t)
{
    tally_node *node = t->nodes;
    HASH_CLEAR(hh, t->nodes);
    while (node) {
        tally_node *next = node->hh.next;
        free(node);
        node = next;
    }
}

void text_add_op_counts(text *t, tally *types)
{
    tally_sort(types);
    size_t listed = 0;
    for (const tally_entry *e = tally_first(types); e && listed < MAX_LISTED_TYPES; e = tally_next(e))
        text_add(t, "%s%zu %s", listed++ > 0 ? ", " : "", e->count, e->key);

    size_t rest = tally_size(types) - listed;
    if (rest > 0)
        text_add(t, " and %zu more type%s", rest, plural(rest));
}
