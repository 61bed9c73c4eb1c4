/* A number for each of some strings: counts of op types, a set of names, the sizes of symbols. */
#ifndef NT_TOOLS_TALLY_H
#define NT_TOOLS_TALLY_H

#include <stddef.h>

#include "text.h"

typedef struct tally_entry {
    const char *key;
    size_t count;
    const void *item; /* the user's, and NULL at first */
} tally_entry;

/* Starts zeroed. */
typedef struct tally {
    struct tally_node *nodes;
} tally;

/* The entry for `key`, which is copied and added with a count of 0 if it is new. */
tally_entry *tally_entry_for(tally *t, const char *key);

/* NULL if there is none. */
const tally_entry *tally_find(const tally *t, const char *key);

size_t tally_size(const tally *t);

/* Orders the entries by falling count, then by key. */
void tally_sort(tally *t);

/* NULL past the end. */
const tally_entry *tally_first(const tally *t);
const tally_entry *tally_next(const tally_entry *entry);

void tally_free(tally *t);

/* "53 Conv, 49 Relu and 2 more types", sorting the tally first. */
void text_add_op_counts(text *t, tally *types);

#endif
