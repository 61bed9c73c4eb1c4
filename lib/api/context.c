/* A context, with the built-in backend registered. */
#include "base/context.h"

#include "backends/cpu/cpu.h"
#include "base/error.h"

nt_status nt_context_create(const nt_context_config *config, nt_context **ctx)
{
    NT_REQUIRE(ctx);
    NT_TRY(nt_context_new(config, ctx));
    nt_status status = nt_backend_register(*ctx, &nt_cpu_backend, NULL);
    if (status != NT_OK) {
        nt_context_release(*ctx);
        *ctx = NULL;
    }
    return status;
}
