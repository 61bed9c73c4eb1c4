/* Leaves a backend that states its costs only what pays and fits. */
#include "passes/cost.h"

#include <inttypes.h>
#include <math.h>

#include "backend/costs.h"

enum {
    SPEED_ROUNDS = 4 /* each cut has new partitions to weigh; a few settle it, and keep the work linear */
};

static const double most_seconds = 1e30; /* so that sums stay finite */

/* Estimates */

static double seconds_at(double amount, double rate)
{
    return rate > 0 ? fmin(amount / rate, most_seconds) : 0;
}

static double seconds_for(const nt_work *work, const nt_costs *costs)
{
    double bytes = work->bytes_read + work->bytes_written;
    if (work->flops == 0 && bytes == 0)
        return 0; /* a view launches nothing */
    return costs->op_seconds + fmax(seconds_at(work->flops, costs->flops_per_second),
                                    seconds_at(bytes, costs->memory_bytes_per_second));
}

static bool is_pinned(const nt_lowered_op *op)
{
    if (op->state == NT_OP_FOREIGN || op->state == NT_OP_CALL)
        return true;
    if (op->control && op->control->kind != NT_CONTROL_IF)
        return true; /* it may go round any number of times */
    for (size_t i = 0; op->control && i < NT_MAX_BODIES; i++) {
        const nt_lowered *body = op->control->bodies[i].lowered;
        for (size_t k = 0; body && k < body->flow.n_vertices; k++) {
            if (is_pinned(&body->ops[k]))
                return true;
        }
    }
    return false;
}

nt_op_cost nt_cost_of_op(const nt_cost_model *model, const nt_lowered *lowered, const nt_vertex *vertex)
{
    const nt_lowered_op *op = &lowered->ops[vertex->index];
    nt_work work = nt_work_assuming(lowered, op, model->assumed_size);
    return (nt_op_cost){ .work = work,
                         .host_seconds = seconds_for(&work, &model->host),
                         .device_seconds = seconds_for(&work, &model->device),
                         .is_pinned = is_pinned(op) };
}

double nt_transfer_seconds(const nt_cost_model *model, const nt_ir_value *value)
{
    if (!value || value->is_constant)
        return 0;
    bool is_guess = false;
    double bytes = nt_value_bytes(value, model->assumed_size, &is_guess);
    return model->device.transfer_seconds + seconds_at(bytes, model->device.transfer_bytes_per_second);
}

const char *nt_assumption_note(nt_arena *arena, const nt_cost_model *model, bool is_guess)
{
    return is_guess ? nt_arena_printf(arena, ", if each size with no bound is %" PRId64, model->assumed_size)
                    : "";
}

/* The pass */

typedef struct weigher {
    nt_rewrite *rw;
    nt_cost_model *models; /* as rw->backends */
    nt_arena scratch;
} weigher;

static nt_status settle_scope(weigher *w, const nt_cost_model *model, nt_scope *scope, bool trims_entries)
{
    bool has_evicted = nt_costs_have_speeds(&model->device);
    for (size_t round = 0; has_evicted && round < SPEED_ROUNDS; round++) {
        has_evicted = false;
        NT_TRY(
            nt_evict_for_speed(w->rw, &w->scratch, model, scope, trims_entries && round == 0, &has_evicted));
        nt_arena_clear(&w->scratch);
    }
    return NT_OK;
}

static nt_status settle_speed(weigher *w, const nt_cost_model *model, bool trims_entries)
{
    for (size_t i = 0; i < w->rw->scopes.count; i++)
        NT_TRY(settle_scope(w, model, w->rw->scopes.items[i], trims_entries));
    return NT_OK;
}

static nt_status settle_memory(weigher *w, const nt_cost_model *model, bool *has_evicted)
{
    for (int attempt = 0; model->device.memory_bytes > 0; attempt++) {
        bool was_too_full = false;
        NT_TRY(nt_evict_for_memory(w->rw, &w->scratch, model, attempt, &was_too_full));
        nt_arena_clear(&w->scratch);
        if (!was_too_full)
            break;
        *has_evicted = true;
        NT_TRY(settle_speed(w, model, false));
    }
    return NT_OK;
}

/* By priority, as each backend is handed what the earlier ones give up. A later one's evictions can move the
 * boundaries of an earlier one's partitions, so memory is checked until nothing moves. */
static nt_status weigh(weigher *w)
{
    size_t count = w->rw->backends.count;
    bool has_evicted = false;
    for (size_t i = 0; i < count; i++) {
        NT_TRY(settle_speed(w, &w->models[i], true));
        NT_TRY(settle_memory(w, &w->models[i], &has_evicted));
    }
    for (has_evicted = count > 1; has_evicted;) {
        has_evicted = false;
        for (size_t i = 0; i < count; i++) {
            NT_TRY(settle_speed(w, &w->models[i], false));
            NT_TRY(settle_memory(w, &w->models[i], &has_evicted));
        }
    }
    return NT_OK;
}

nt_status nt_pass_cost(nt_rewrite *rw)
{
    const int64_t *settings = rw->env.settings.number;
    if (!settings[NT_OPTION_USE_COSTS])
        return NT_OK;
    weigher w = { .rw = rw, .models = nt_arena_alloc(&rw->arena, rw->backends.count, sizeof *w.models) };
    if (!w.models)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < rw->backends.count; i++) {
        nt_cost_model *model = &w.models[i];
        model->backend = rw->backends.items[i];
        model->host.flops_per_second = 1e9 * (double)settings[NT_OPTION_HOST_FLOPS];
        model->host.memory_bytes_per_second = 1e9 * (double)settings[NT_OPTION_HOST_BANDWIDTH];
        model->assumed_size = settings[NT_OPTION_ASSUMED_SIZE];
        NT_TRY(nt_ask_for_costs(&rw->env, model->backend, &model->device));
    }
    nt_arena_init(&w.scratch, &rw->arena.allocator);
    nt_status status = weigh(&w);
    nt_arena_clear(&w.scratch);
    return status;
}
