/* Hints for the shape of a result at one batch size. */
#include "base/error.h"
#include "ir/hints.h"
#include "ir/tensor.h"

static nt_status add(nt_shape_hints *hints, int64_t batch_size, const nt_port *shape)
{
    if (batch_size < 1)
        return nt_fail(NT_ERR_ARGUMENT, "the batch size must be at least 1");
    NT_TRY(nt_shape_measure(NT_UINT8, shape->rank, shape->dims, NULL, NULL));
    nt_batch_hint *hint = nt_arena_alloc(&hints->arena, 1, sizeof *hint);
    if (!hint)
        return NT_ERR_MEMORY;
    NT_TRY(nt_port_copy(&hints->arena, shape, &hint->shape));
    hint->batch_size = batch_size;
    hint->earlier = nt_name_map_get(&hints->by_batch, shape->name);
    hints->by_batch.arena = &hints->arena;
    return nt_name_map_put(&hints->by_batch, hint->shape.name, hint);
}

nt_status nt_shape_hints_add_for_batch(nt_shape_hints *hints, int64_t batch_size, const char *name, int rank,
                                       const int64_t *dims)
{
    NT_REQUIRE(hints);
    NT_REQUIRE(name);
    nt_status status = add(hints, batch_size, &(nt_port){ .name = name, .rank = rank, .dims = dims });
    return status == NT_OK ? NT_OK : nt_error_wrap(status, "shape hint for '%s' at one batch size", name);
}
