#include "passes/demands.h"

#include <inttypes.h>

#include "base/name_map.h"
#include "base/text.h"

enum {
    PERCENT = 100,
    MOST_REASONS = 3,
    REASON_WIDTH = 240
};

/* The ops that have one reason. */
typedef struct cause {
    const nt_placement *first;
    size_t n_ops;
    double flops;
} cause;

bool nt_has_demands(const nt_settings *settings)
{
    return nt_first_item(settings->text[NT_OPTION_REQUIRED_BACKENDS]) ||
           settings->number[NT_OPTION_MIN_OFFLOAD] > 0;
}

static const char *backend_of(const nt_report *report, const nt_placement *op)
{
    return op->place == NT_PLACE_PARTITION ? nt_report_partition_at(report, op->partition)->backend
                                           : NT_HOST_BACKEND;
}

static bool is_offloaded(const nt_report *report, const nt_placement *op)
{
    return strcmp(backend_of(report, op), NT_HOST_BACKEND) != 0;
}

static nt_status list_causes(nt_arena *arena, const nt_report *report, bool counts_offloaded, nt_list *causes)
{
    nt_name_map by_reason = { .arena = arena };
    for (size_t i = 0; i < nt_report_op_count(report); i++) {
        const nt_placement *op = nt_report_op_at(report, i);
        if (!op->reason || op->place == NT_PLACE_FOLDED || (!counts_offloaded && is_offloaded(report, op)))
            continue;
        cause *found = nt_name_map_get(&by_reason, op->reason);
        if (!found) {
            found = nt_arena_copy(arena, &(cause){ .first = op }, 1, sizeof *found);
            NT_TRY(found ? nt_list_push(arena, causes, found) : NT_ERR_MEMORY);
            NT_TRY(nt_name_map_put(&by_reason, op->reason, found));
        }
        found->n_ops++;
        found->flops += op->flops;
    }
    return NT_OK;
}

static const cause *take_largest(nt_list *causes)
{
    size_t best = 0;
    for (size_t i = 1; i < causes->count; i++) {
        const cause *a = causes->items[i];
        const cause *b = causes->items[best];
        if (a->flops > b->flops || (a->flops == b->flops && a->n_ops > b->n_ops))
            best = i;
    }
    const cause *largest = causes->items[best];
    causes->items[best] = causes->items[--causes->count];
    return largest;
}

/* Fails with the message so far, followed by the reasons that account for most FLOPs. */
static nt_status fail_with_causes(nt_arena *arena, const nt_report *report, bool counts_offloaded,
                                  nt_text_buffer *message)
{
    nt_list causes = { 0 };
    NT_TRY(list_causes(arena, report, counts_offloaded, &causes));
    for (size_t i = 0; i < MOST_REASONS && causes.count > 0; i++) {
        const cause *c = take_largest(&causes);
        char reason[REASON_WIDTH];
        nt_text_buffer cut = nt_text_begin(reason, sizeof reason);
        nt_text_append(&cut, "%s", c->first->reason);
        nt_text_append(message, "%s op %" PRId64 " (%s)", i == 0 ? ". The top reasons:" : ";",
                       c->first->net_pos, c->first->type);
        if (c->n_ops > 1)
            nt_text_append(message, " and %zu more", c->n_ops - 1);
        nt_text_append(message, ": %s%s", reason, cut.is_cut ? "..." : "");
    }
    return nt_fail(NT_ERR_UNSUPPORTED, "%s", message->text);
}

static nt_status check_required(nt_arena *arena, nt_context *ctx, const nt_report *report, const char *name)
{
    const nt_backend *backend = NULL;
    nt_status status = nt_backend_find(ctx, name, &backend);
    if (status != NT_OK)
        return nt_error_wrap(status, "backend '%s' is required", name);
    for (size_t i = 0; i < nt_report_op_count(report); i++) {
        if (strcmp(backend_of(report, nt_report_op_at(report, i)), name) == 0)
            return NT_OK;
    }
    char text[NT_MESSAGE_SIZE];
    nt_text_buffer message = nt_text_begin(text, sizeof text);
    nt_text_append(&message, "backend '%s' is required, but has no op to run", name);
    return fail_with_causes(arena, report, true, &message);
}

/* Ops are counted where there are no FLOPs. */
static nt_status check_share(nt_arena *arena, const nt_report *report, int64_t percent)
{
    bool has_flops = nt_report_get_totals(report)->flops > 0;
    double offloaded = 0;
    double all = 0;
    for (size_t i = 0; i < nt_report_op_count(report); i++) {
        const nt_placement *op = nt_report_op_at(report, i);
        double weight = has_flops ? op->flops : op->place != NT_PLACE_FOLDED;
        all += weight;
        offloaded += is_offloaded(report, op) ? weight : 0;
    }
    if (offloaded * PERCENT >= all * (double)percent)
        return NT_OK;
    int tenths = (int)(offloaded * PERCENT * 10 / all); /* rounded down, so that it never seems enough */
    char text[NT_MESSAGE_SIZE];
    nt_text_buffer message = nt_text_begin(text, sizeof text);
    nt_text_append(&message, "min_offload_percent is %" PRId64 ", but only %d.%d%% of the %s are offloaded",
                   percent, tenths / 10, tenths % 10, has_flops ? "FLOPs" : "ops");
    return fail_with_causes(arena, report, false, &message);
}

static nt_status check(nt_arena *arena, const nt_env *env, const nt_report *report)
{
    nt_span item;
    for (const char *cursor = nt_first_item(env->settings.text[NT_OPTION_REQUIRED_BACKENDS]);
         nt_next_item(&cursor, &item);) {
        const char *name = nt_arena_strndup(arena, item.start, item.size);
        NT_TRY(name ? check_required(arena, env->ctx, report, name) : NT_ERR_MEMORY);
    }
    return check_share(arena, report, env->settings.number[NT_OPTION_MIN_OFFLOAD]);
}

nt_status nt_check_demands(const nt_env *env, const nt_report *report)
{
    nt_arena arena;
    nt_arena_init(&arena, &env->ctx->allocator);
    nt_status status = check(&arena, env, report);
    nt_arena_clear(&arena);
    return status;
}
