#include "ir/blocklist.h"

#include <inttypes.h>

#include "base/context.h"
#include "base/error.h"
#include "base/name_map.h"
#include "base/text.h"

typedef struct position_range {
    int64_t first;
    int64_t last;
} position_range;

struct nt_blocklist {
    nt_arena arena;
    position_range *ranges; /* rising, and none overlap */
    size_t n_ranges;
    size_t capacity;
    nt_name_map types;
    nt_name_map inputs;
    const nt_blocklist *included;
};

nt_status nt_blocklist_create(nt_context *ctx, nt_blocklist **blocklist)
{
    NT_REQUIRE(blocklist);
    *blocklist = NULL;
    NT_REQUIRE(ctx);
    nt_blocklist *created = nt_alloc(&ctx->allocator, 1, sizeof *created);
    if (!created)
        return NT_ERR_MEMORY;
    nt_arena_init(&created->arena, &ctx->allocator);
    created->types.arena = &created->arena;
    created->inputs.arena = &created->arena;
    *blocklist = created;
    return NT_OK;
}

void nt_blocklist_release(nt_blocklist *blocklist)
{
    if (!blocklist)
        return;
    nt_arena_clear(&blocklist->arena);
    nt_free(&blocklist->arena.allocator, blocklist);
}

/* The first range that ends at or after `position`; n_ranges if there is none. */
static size_t first_reaching(const nt_blocklist *blocklist, int64_t position)
{
    size_t low = 0;
    size_t high = blocklist->n_ranges;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (blocklist->ranges[middle].last < position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static nt_status reserve_ranges(nt_blocklist *blocklist, size_t more)
{
    size_t needed = blocklist->n_ranges + more;
    if (needed <= blocklist->capacity)
        return NT_OK;
    position_range *ranges = nt_arena_alloc(&blocklist->arena, needed, 2 * sizeof *ranges);
    if (!ranges)
        return NT_ERR_MEMORY;
    if (blocklist->n_ranges > 0)
        memcpy(ranges, blocklist->ranges, blocklist->n_ranges * sizeof *ranges);
    blocklist->ranges = ranges;
    blocklist->capacity = 2 * needed;
    return NT_OK;
}

/* Puts `range` in the place of those that it overlaps, widened to cover them. There is room for it. */
static void insert_range(nt_blocklist *blocklist, position_range range)
{
    position_range *ranges = blocklist->ranges;
    size_t start = first_reaching(blocklist, range.first);
    size_t end = start;
    for (; end < blocklist->n_ranges && ranges[end].first <= range.last; end++) {
        if (ranges[end].first < range.first)
            range.first = ranges[end].first;
        if (ranges[end].last > range.last)
            range.last = ranges[end].last;
    }
    size_t n_after = blocklist->n_ranges - end;
    memmove(&ranges[start + 1], &ranges[end], n_after * sizeof range);
    ranges[start] = range;
    blocklist->n_ranges = start + 1 + n_after;
}

static nt_status check_range(position_range range)
{
    if (range.first < 0)
        return nt_fail(NT_ERR_ARGUMENT, "blocklist: position %" PRId64 " is negative", range.first);
    if (range.last < range.first)
        return nt_fail(NT_ERR_ARGUMENT, "blocklist: the range %" PRId64 "-%" PRId64 " ends before it starts",
                       range.first, range.last);
    return NT_OK;
}

nt_status nt_blocklist_add_range(nt_blocklist *blocklist, int64_t first, int64_t last)
{
    NT_REQUIRE(blocklist);
    position_range range = { .first = first, .last = last };
    NT_TRY(check_range(range));
    NT_TRY(reserve_ranges(blocklist, 1));
    insert_range(blocklist, range);
    return NT_OK;
}

static nt_status parse_range(nt_span text, position_range *range)
{
    const char *dash = memchr(text.start, '-', text.size);
    nt_span first = dash ? nt_span_trimmed(text.start, dash) : text;
    nt_span last = dash ? nt_span_trimmed(dash + 1, text.start + text.size) : text;
    if (!nt_span_to_count(first, &range->first) || !nt_span_to_count(last, &range->last))
        return nt_fail(NT_ERR_ARGUMENT,
                       "blocklist: expected a position or a range, as in 0,3,5-9, but found '%.*s'",
                       nt_span_width(text), text.start);
    return check_range(*range);
}

nt_status nt_blocklist_parse_positions(nt_blocklist *blocklist, const char *text)
{
    NT_REQUIRE(blocklist);
    NT_REQUIRE(text);
    nt_span item;
    position_range range;
    /* Reading it all first means that a failure adds nothing. */
    size_t count = 0;
    for (const char *cursor = nt_first_item(text); nt_next_item(&cursor, &item); count++)
        NT_TRY(parse_range(item, &range));
    NT_TRY(reserve_ranges(blocklist, count));
    for (const char *cursor = nt_first_item(text); nt_next_item(&cursor, &item);) {
        NT_TRY(parse_range(item, &range));
        insert_range(blocklist, range);
    }
    return NT_OK;
}

static nt_status add_names(nt_name_map *names, const char *list, const char *expected)
{
    nt_span item;
    for (const char *cursor = nt_first_item(list); nt_next_item(&cursor, &item);) {
        if (item.size == 0)
            return nt_fail(NT_ERR_ARGUMENT, "blocklist: expected %s, but found '%s'", expected, list);
    }
    for (const char *cursor = nt_first_item(list); nt_next_item(&cursor, &item);) {
        const char *name = nt_arena_strndup(names->arena, item.start, item.size);
        if (!name)
            return NT_ERR_MEMORY;
        NT_TRY(nt_name_map_put(names, name, name));
    }
    return NT_OK;
}

nt_status nt_blocklist_add_types(nt_blocklist *blocklist, const char *types)
{
    NT_REQUIRE(blocklist);
    NT_REQUIRE(types);
    return add_names(&blocklist->types, types, "op types, as in Sigmoid,Tanh");
}

nt_status nt_blocklist_add_inputs(nt_blocklist *blocklist, const char *names)
{
    NT_REQUIRE(blocklist);
    NT_REQUIRE(names);
    return add_names(&blocklist->inputs, names, "tensor names, as in ids,weights");
}

bool nt_blocklist_has_position(const nt_blocklist *blocklist, int64_t net_pos)
{
    if (!blocklist)
        return false;
    size_t index = first_reaching(blocklist, net_pos);
    return (index < blocklist->n_ranges && blocklist->ranges[index].first <= net_pos) ||
           nt_blocklist_has_position(blocklist->included, net_pos);
}

bool nt_blocklist_has_type(const nt_blocklist *blocklist, const char *type)
{
    return blocklist &&
           (nt_name_map_get(&blocklist->types, type) || nt_blocklist_has_type(blocklist->included, type));
}

bool nt_blocklist_has_input(const nt_blocklist *blocklist, const char *name)
{
    return blocklist &&
           (nt_name_map_get(&blocklist->inputs, name) || nt_blocklist_has_input(blocklist->included, name));
}

void nt_blocklist_include(nt_blocklist *blocklist, const nt_blocklist *other)
{
    blocklist->included = other;
}
