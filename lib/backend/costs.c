#include "backend/costs.h"

#include <math.h>

#include "base/checked.h"

static nt_status check_figures(const nt_backend *backend, const nt_costs *costs)
{
    const struct {
        const char *name;
        double value;
    } figures[] = {
        { "flops_per_second", costs->flops_per_second },
        { "memory_bytes_per_second", costs->memory_bytes_per_second },
        { "partition_seconds", costs->partition_seconds },
        { "op_seconds", costs->op_seconds },
        { "transfer_seconds", costs->transfer_seconds },
        { "transfer_bytes_per_second", costs->transfer_bytes_per_second },
    };
    for (size_t i = 0; i < NT_COUNT_OF(figures); i++) {
        if (!isfinite(figures[i].value) || figures[i].value < 0)
            return nt_fail(NT_ERR_BACKEND,
                           "backend '%s' states %g for `%s`, which must be finite and not negative",
                           backend->vtable.name, figures[i].value, figures[i].name);
    }
    return NT_OK;
}

nt_status nt_ask_for_costs(const nt_env *env, const nt_backend *backend, nt_costs *costs)
{
    *costs = (nt_costs){ .struct_size = sizeof *costs };
    if (!backend->vtable.costs)
        return NT_OK;
    nt_host_state state;
    nt_host_begin(&state, env);
    NT_TRY(nt_host_finish(&state, backend, backend->vtable.costs(backend->state, &state.host, costs)));
    return check_figures(backend, costs);
}

bool nt_costs_have_speeds(const nt_costs *costs)
{
    return costs->flops_per_second > 0 || costs->memory_bytes_per_second > 0 ||
           costs->partition_seconds > 0 || costs->op_seconds > 0 || costs->transfer_seconds > 0 ||
           costs->transfer_bytes_per_second > 0;
}

nt_status nt_backend_costs(nt_context *ctx, const char *name, nt_costs *costs)
{
    NT_REQUIRE(ctx);
    NT_REQUIRE(name);
    NT_REQUIRE(costs);
    size_t size = costs->struct_size;
    if (size < offsetof(nt_costs, memory_bytes) + sizeof costs->memory_bytes)
        return nt_fail(NT_ERR_ARGUMENT, "the struct_size of nt_costs is %zu; set it to sizeof(nt_costs)",
                       size);
    const nt_backend *backend = NULL;
    NT_TRY(nt_backend_find(ctx, name, &backend));

    nt_env env = { .ctx = ctx };
    nt_costs stated;
    nt_arena arena;
    nt_arena_init(&arena, &ctx->allocator);
    nt_status status = nt_settings_resolve(ctx, NULL, &arena, &env.settings);
    if (status == NT_OK)
        status = nt_ask_for_costs(&env, backend, &stated);
    nt_arena_clear(&arena);
    NT_TRY(status);
    memset(costs, 0, size);
    memcpy(costs, &stated, size < sizeof stated ? size : sizeof stated);
    costs->struct_size = size;
    return NT_OK;
}
