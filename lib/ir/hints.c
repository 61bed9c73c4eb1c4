#include "ir/hints.h"

#include <inttypes.h>

#include "base/context.h"
#include "base/error.h"
#include "ir/quantization.h"
#include "ir/tensor.h"

/* NULL stays NULL. */
static nt_status copy_name(nt_arena *arena, const char *name, const char **copy)
{
    *copy = name ? nt_arena_strdup(arena, name) : NULL;
    return name && !*copy ? NT_ERR_MEMORY : NT_OK;
}

nt_status nt_port_copy(nt_arena *arena, const nt_port *from, nt_port *to)
{
    size_t rank = from->rank > 0 ? (size_t)from->rank : 0;
    int64_t *dims = nt_arena_alloc(arena, rank, sizeof *dims);
    const char **dim_names = nt_arena_alloc(arena, rank, sizeof *dim_names);
    const int64_t *bounds = from->bounds ? nt_arena_copy(arena, from->bounds, rank, sizeof *bounds) : NULL;
    if (!dims || !dim_names || (from->bounds && !bounds))
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < rank; i++) {
        dims[i] = from->dims ? from->dims[i] : NT_UNKNOWN;
        NT_TRY(copy_name(arena, from->dim_names ? from->dim_names[i] : NULL, &dim_names[i]));
    }
    const char *name = NULL;
    const nt_quantization *quantization = NULL;
    nt_port *item = from->item ? nt_arena_alloc(arena, 1, sizeof *item) : NULL;
    if (from->item)
        NT_TRY(item ? nt_port_copy(arena, from->item, item) : NT_ERR_MEMORY);
    NT_TRY(copy_name(arena, from->name, &name));
    NT_TRY(nt_quantization_copy(arena, from->quantization, &quantization));
    *to = (nt_port){ .struct_size = sizeof *to,
                     .name = name,
                     .dtype = from->dtype,
                     .rank = from->rank,
                     .dims = dims,
                     .dim_names = dim_names,
                     .bounds = bounds,
                     .quantization = quantization,
                     .item = item };
    return NT_OK;
}

/* Overwrites the entry called `key` with `item`, or else appends a copy. `key` lives in the arena. */
static nt_status put_entry(nt_arena *arena, nt_list *list, nt_name_map *map, const char *key,
                           const void *item, size_t size)
{
    void *entry = nt_name_map_get(map, key);
    if (entry) {
        memcpy(entry, item, size);
        return NT_OK;
    }
    entry = nt_arena_copy(arena, item, 1, size);
    if (!entry)
        return NT_ERR_MEMORY;
    NT_TRY(nt_list_push(arena, list, entry));
    map->arena = arena;
    nt_status status = nt_name_map_put(map, key, entry);
    if (status != NT_OK)
        list->count--;
    return status;
}

nt_status nt_hint_set_put_shape(nt_arena *arena, nt_hint_set *set, const nt_port *shape)
{
    nt_port copy = *shape;
    copy.bounds = NULL;
    NT_TRY(nt_port_copy(arena, &copy, &copy));
    return put_entry(arena, &set->shapes, &set->shapes_by_name, copy.name, &copy, sizeof copy);
}

nt_status nt_hint_set_put_bound(nt_arena *arena, nt_hint_set *set, const char *symbol, int64_t bound)
{
    nt_bound copy = { .symbol = nt_arena_strdup(arena, symbol), .bound = bound };
    if (!copy.symbol)
        return NT_ERR_MEMORY;
    return put_entry(arena, &set->bounds, &set->bounds_by_symbol, copy.symbol, &copy, sizeof copy);
}

nt_status nt_hint_set_put_all(nt_arena *arena, nt_hint_set *set, const nt_hint_set *from)
{
    for (size_t i = 0; i < from->shapes.count; i++)
        NT_TRY(nt_hint_set_put_shape(arena, set, from->shapes.items[i]));
    for (size_t i = 0; i < from->bounds.count; i++) {
        const nt_bound *bound = from->bounds.items[i];
        NT_TRY(nt_hint_set_put_bound(arena, set, bound->symbol, bound->bound));
    }
    return NT_OK;
}

const nt_port *nt_hint_set_shape(const nt_hint_set *set, const char *name)
{
    return nt_name_map_get(&set->shapes_by_name, name);
}

int64_t nt_hint_set_bound(const nt_hint_set *set, const char *symbol)
{
    const nt_bound *found = nt_name_map_get(&set->bounds_by_symbol, symbol);
    return found ? found->bound : NT_UNKNOWN;
}

static bool is_symbol(nt_span text)
{
    for (size_t i = 0; i < text.size; i++) {
        unsigned char c = (unsigned char)text.start[i];
        bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c >= 0x80;
        bool may_follow = (c >= '0' && c <= '9') || c == '.';
        if (!is_letter && !(may_follow && i > 0))
            return false;
    }
    return text.size > 0;
}

static nt_status parse_dim(nt_arena *arena, nt_span text, int64_t *size, const char **symbol)
{
    if (nt_span_to_count(text, size))
        return NT_OK;
    *size = NT_UNKNOWN;
    if (text.size == 1 && text.start[0] == '?')
        return NT_OK;
    if (!is_symbol(text))
        return nt_fail(NT_ERR_ARGUMENT,
                       "expected a size from 0 up, a symbol such as batch, or ?, but found '%.*s'",
                       nt_span_width(text), text.start);
    *symbol = nt_arena_strndup(arena, text.start, text.size);
    return *symbol ? NT_OK : NT_ERR_MEMORY;
}

/* Checks the shape as if each size that varies were 1. The rank is within its limits. */
static nt_status check_sizes(const nt_port *port)
{
    int64_t sizes[NT_MAX_RANK] = { 0 };
    for (int i = 0; i < port->rank; i++)
        sizes[i] = port->dims[i] == NT_UNKNOWN ? 1 : port->dims[i];
    return nt_shape_measure(NT_UINT8, port->rank, sizes, NULL, NULL) == NT_OK ? NT_OK : NT_ERR_ARGUMENT;
}

nt_status nt_port_parse_shape(nt_arena *arena, const char *text, nt_port *port)
{
    int64_t dims[NT_MAX_RANK] = { 0 };
    const char *symbols[NT_MAX_RANK] = { 0 };
    nt_port parsed = { .dims = dims, .dim_names = symbols };
    nt_span item;
    for (const char *cursor = nt_first_item(text); nt_next_item(&cursor, &item);) {
        if (parsed.dtype != NT_UNDEFINED)
            return nt_fail(NT_ERR_ARGUMENT, "expected nothing after the type, as in D0,D1,TYPE");
        parsed.dtype = nt_dtype_named(item);
        if (parsed.dtype != NT_UNDEFINED)
            continue;
        if (parsed.rank == NT_MAX_RANK)
            return nt_fail(NT_ERR_ARGUMENT, "expected at most %d sizes", NT_MAX_RANK);
        NT_TRY(parse_dim(arena, item, &dims[parsed.rank], &symbols[parsed.rank]));
        parsed.rank++;
    }
    NT_TRY(check_sizes(&parsed));
    NT_TRY(nt_port_copy(arena, &parsed, &parsed));
    parsed.name = port->name;
    *port = parsed;
    return NT_OK;
}

nt_status nt_shape_hints_create(nt_context *ctx, nt_shape_hints **hints)
{
    NT_REQUIRE(hints);
    *hints = NULL;
    NT_REQUIRE(ctx);
    *hints = nt_alloc(&ctx->allocator, 1, sizeof **hints);
    if (!*hints)
        return NT_ERR_MEMORY;
    nt_arena_init(&(*hints)->arena, &ctx->allocator);
    (*hints)->bound_shapes.arena = &(*hints)->arena;
    return NT_OK;
}

void nt_shape_hints_release(nt_shape_hints *hints)
{
    if (!hints)
        return;
    nt_arena_clear(&hints->arena);
    nt_free(&hints->arena.allocator, hints);
}

static nt_status check_hint(const nt_port *hint)
{
    if (!*hint->name)
        return nt_fail(NT_ERR_ARGUMENT, "the name is empty");
    if (hint->dtype != NT_UNDEFINED && !nt_dtype_is_defined(hint->dtype))
        return nt_fail(NT_ERR_ARGUMENT, "%d is not an element type", (int)hint->dtype);
    if (hint->rank < 0 || hint->rank > NT_MAX_RANK)
        return nt_fail(NT_ERR_ARGUMENT, "rank %d is not from 0 to %d", hint->rank, NT_MAX_RANK);
    if (hint->rank > 0 && !hint->dims)
        return nt_fail(NT_ERR_ARGUMENT, "the rank is %d, but `dims` is NULL", hint->rank);
    return check_sizes(hint);
}

static nt_status put_given(nt_shape_hints *hints, const nt_port *hint)
{
    NT_TRY(nt_hint_set_put_shape(&hints->arena, &hints->set, hint));
    const nt_bound_shape *replaced = nt_name_map_get(&hints->bound_shapes, hint->name);
    return replaced ? nt_name_map_put(&hints->bound_shapes, replaced->name, NULL) : NT_OK;
}

nt_status nt_bound_shape_check(const nt_bound_shape *shape)
{
    nt_port hint = { .name = shape->name, .dtype = shape->dtype, .rank = shape->rank, .dims = shape->dims };
    NT_TRY(check_hint(&hint));
    if (shape->rank > 0 && !shape->dim_types)
        return nt_fail(NT_ERR_ARGUMENT, "the rank is %d, but `dim_types` is NULL", shape->rank);
    if (shape->max_batch_size < 0 || shape->max_seq_size < 0)
        return nt_fail(NT_ERR_ARGUMENT, "max_batch_size and max_seq_size can't be negative");
    for (int axis = 0; axis < shape->rank; axis++) {
        if ((unsigned)shape->dim_types[axis] > NT_DIM_FEATURE_MAX_DEFAULT)
            return nt_fail(NT_ERR_ARGUMENT, "%d is not a dim type", (int)shape->dim_types[axis]);
        if (shape->dims[axis] < 0 && shape->dim_types[axis] != NT_DIM_UNKNOWN)
            return nt_fail(NT_ERR_ARGUMENT, "axis %d has no size", axis);
    }
    return NT_OK;
}

static nt_status add_bound_shape(nt_shape_hints *hints, nt_bound_shape shape)
{
    nt_port hint = { .name = shape.name, .dtype = shape.dtype, .rank = shape.rank, .dims = shape.dims };
    nt_quantization quantization;
    NT_TRY(nt_bound_shape_check(&shape));
    if (shape.quantization) {
        NT_TRY(nt_quantization_read(shape.quantization, shape.dtype, shape.rank, shape.dims, &quantization));
        hint.quantization = &quantization;
    }
    NT_TRY(nt_port_copy(&hints->arena, &hint, &hint));
    shape.name = hint.name;
    shape.dims = hint.dims;
    shape.quantization = hint.quantization;
    shape.dim_types = nt_arena_copy(&hints->arena, shape.dim_types, (size_t)shape.rank, sizeof(nt_dim_type));
    const nt_bound_shape *kept = nt_arena_copy(&hints->arena, &shape, 1, sizeof shape);
    if (!shape.dim_types || !kept)
        return NT_ERR_MEMORY;
    NT_TRY(put_given(hints, &hint));
    return nt_name_map_put(&hints->bound_shapes, kept->name, kept);
}

nt_status nt_shape_hints_add_bound_shape(nt_shape_hints *hints, const nt_bound_shape *shape)
{
    NT_REQUIRE(hints);
    NT_REQUIRE(shape);
    nt_bound_shape given;
    NT_TRY(nt_copy_sized_struct(&given, sizeof given, shape,
                                offsetof(nt_bound_shape, max_seq_size) + sizeof(int64_t), "nt_bound_shape"));
    NT_REQUIRE(shape->name);
    nt_status status = add_bound_shape(hints, given);
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "shape hint for '%s'", shape->name);
}

nt_status nt_shape_hints_add_first_of_each(nt_shape_hints *hints, const nt_list *shapes, nt_arena *scratch)
{
    nt_name_map seen = { .arena = scratch };
    for (size_t i = 0; i < shapes->count; i++) {
        const nt_bound_shape *shape = shapes->items[i];
        if (nt_name_map_get(&seen, shape->name))
            continue;
        NT_TRY(nt_name_map_put(&seen, shape->name, shape));
        NT_TRY(add_bound_shape(hints, *shape));
    }
    return NT_OK;
}

bool nt_shape_hints_has(const nt_shape_hints *hints, const char *name)
{
    return hints && name && nt_hint_set_shape(&hints->set, name);
}

nt_status nt_shape_hints_quantize(nt_shape_hints *hints, const char *name,
                                  const nt_quantization *quantization)
{
    NT_REQUIRE(hints);
    NT_REQUIRE(name);
    NT_REQUIRE(quantization);
    nt_port *hint = nt_name_map_get(&hints->set.shapes_by_name, name);
    if (!hint)
        return nt_fail(NT_ERR_NOT_FOUND, "there is no shape hint for '%s' to quantize", name);
    nt_quantization checked;
    nt_status status = nt_quantization_read(quantization, hint->dtype, hint->rank, hint->dims, &checked);
    if (status != NT_OK)
        return nt_error_wrap(status, "shape hint for '%s'", name);
    NT_TRY(nt_quantization_copy(&hints->arena, &checked, &hint->quantization));
    nt_bound_shape *shape = nt_name_map_get(&hints->bound_shapes, name);
    if (shape)
        shape->quantization = hint->quantization;
    return NT_OK;
}

nt_status nt_shape_hints_add(nt_shape_hints *hints, const char *name, nt_dtype dtype, int rank,
                             const int64_t *dims, const char *const *symbols)
{
    NT_REQUIRE(hints);
    NT_REQUIRE(name);
    const char *dim_names[NT_MAX_RANK] = { 0 };
    nt_port hint = { .name = name, .dtype = dtype, .rank = rank, .dims = dims, .dim_names = dim_names };
    nt_status status = check_hint(&hint);
    if (status != NT_OK)
        return nt_error_wrap(status, "shape hint for '%s'", name);
    for (int i = 0; symbols && i < rank; i++) {
        if (dims[i] == NT_UNKNOWN && symbols[i] && *symbols[i])
            dim_names[i] = symbols[i];
    }
    return put_given(hints, &hint);
}

static nt_status parse_hint(nt_arena *arena, const char *text, nt_port *hint)
{
    const char *colon = strrchr(text, ':');
    if (!colon || colon == text)
        return nt_fail(NT_ERR_ARGUMENT, "expected NAME:D0,D1[,TYPE]");
    hint->name = nt_arena_strndup(arena, text, (size_t)(colon - text));
    return hint->name ? nt_port_parse_shape(arena, colon + 1, hint) : NT_ERR_MEMORY;
}

nt_status nt_shape_hints_parse(nt_shape_hints *hints, const char *text)
{
    NT_REQUIRE(hints);
    NT_REQUIRE(text);
    nt_port hint = { 0 };
    nt_status status = parse_hint(&hints->arena, text, &hint);
    if (status != NT_OK)
        return nt_error_wrap(status, "shape hint '%s'", text);
    return put_given(hints, &hint);
}

nt_status nt_shape_hints_bound(nt_shape_hints *hints, const char *symbol, int64_t bound)
{
    NT_REQUIRE(hints);
    NT_REQUIRE(symbol);
    if (!*symbol)
        return nt_fail(NT_ERR_ARGUMENT, "a bound needs a symbol that is not empty");
    if (bound < 0)
        return nt_fail(NT_ERR_ARGUMENT, "the bound of '%s' is %" PRId64 ", which is negative", symbol, bound);
    return nt_hint_set_put_bound(&hints->arena, &hints->set, symbol, bound);
}
