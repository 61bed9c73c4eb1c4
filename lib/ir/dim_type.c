#include "ir/dim_type.h"

#include "base/checked.h"

static const char *const tags[] = {
    [NT_DIM_BATCH] = NT_BATCH_SYMBOL,
    [NT_DIM_BATCH_OF_FEATURE_MAX] = "batch_length",
    [NT_DIM_BATCH_OF_FEATURE_MAX_DEFAULT] = "batch_seq",
    [NT_DIM_FEATURE_MAX] = "length",
    [NT_DIM_FEATURE_MAX_DEFAULT] = "seq",
};

nt_dim_type nt_dim_type_of(const char *symbol)
{
    if (!symbol || strpbrk(symbol, "* "))
        return NT_DIM_UNKNOWN;
    size_t size = strcspn(symbol, ".");
    for (size_t type = NT_DIM_BATCH; type < NT_COUNT_OF(tags); type++) {
        if (strlen(tags[type]) == size && memcmp(tags[type], symbol, size) == 0)
            return (nt_dim_type)type;
    }
    return NT_DIM_UNKNOWN;
}

const char *nt_dim_type_symbol(nt_arena *arena, nt_dim_type type, const char *tensor, int axis)
{
    if (type == NT_DIM_BATCH)
        return NT_BATCH_SYMBOL;
    return nt_arena_printf(arena, "%s.%s.%d", tags[type], tensor, axis);
}
