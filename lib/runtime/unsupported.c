#include "runtime/unsupported.h"

#include "base/error.h"
#include "eval/control.h"
#include "eval/custom_ops.h"
#include "ir/free_names.h"
#include "lower/lower.h"
#include "passes/pipeline.h"
#include "runtime/schedule.h"

enum {
    ROOM_FOR_TYPES = NT_MESSAGE_SIZE * 2 / 3 /* the rest is for the first op and its reason */
};

typedef struct search {
    nt_arena arena;
    nt_context *ctx;
    const nt_model *model;
    bool is_for_host; /* skips what no output needs, and what is in a partition */
    nt_list found;    /* of finding */
} search;

typedef struct finding {
    const nt_net_op *op;
    const char *reason;
} finding;

static nt_status add_finding(search *s, const nt_net_op *op, const char *reason)
{
    finding *added = nt_arena_alloc(&s->arena, 1, sizeof *added);
    if (!added)
        return NT_ERR_MEMORY;
    *added = (finding){ op, nt_arena_strdup(&s->arena, reason) };
    return added->reason ? nt_list_push(&s->arena, &s->found, added) : NT_ERR_MEMORY;
}

/* Of ops that were not lowered, only the types can be judged. */
static nt_status search_by_type(search *s, const nt_net_graph *graph);

static nt_status search_nested_by_type(search *s, const nt_net_op *op)
{
    size_t position = 0;
    for (const nt_attr *attr; (attr = nt_next_graphs(op, &position));) {
        for (size_t i = 0; i < attr->count; i++)
            NT_TRY(search_by_type(s, attr->graphs[i]));
    }
    return NT_OK;
}

static nt_status search_by_type(search *s, const nt_net_graph *graph)
{
    nt_format format = s->model->format;
    for (size_t i = 0; i < graph->ops.count; i++) {
        const nt_net_op *op = graph->ops.items[i];
        bool is_known = op->detail->instance || nt_is_control(op, format) ||
                        nt_custom_op_find(s->ctx, format, op) ||
                        nt_lowering_of(op, format, &(const nt_lowering *){ 0 }) == NT_OK;
        if (!is_known)
            NT_TRY(add_finding(s, op, nt_last_error()));
        NT_TRY(search_nested_by_type(s, op));
    }
    return NT_OK;
}

static nt_status search_lowered(search *s, const nt_lowered *lowered)
{
    const bool *is_live = nt_find_live_ops(&s->arena, lowered);
    if (!is_live)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < lowered->flow.n_vertices; i++) {
        const nt_lowered_op *result = &lowered->ops[i];
        const nt_net_op *op = result->vertex->op;
        if (s->is_for_host && (!is_live[i] || op->detail->cut))
            continue;
        if (result->state == NT_OP_FOREIGN) {
            NT_TRY(add_finding(s, op, result->unsupported));
            NT_TRY(search_nested_by_type(s, op));
        }
        for (size_t k = 0; result->state == NT_OP_CONTROL && k < NT_MAX_BODIES; k++) {
            const nt_body *body = &result->control->bodies[k];
            if (body->lowered)
                NT_TRY(search_lowered(s, body->lowered));
            else if (body->graph && !s->is_for_host)
                NT_TRY(search_by_type(s, body->graph));
        }
    }
    return NT_OK;
}

static nt_status list_types(search *s, nt_list *types)
{
    nt_name_map seen = { .arena = &s->arena };
    for (size_t i = 0; i < s->found.count; i++) {
        const nt_net_op *op = ((const finding *)s->found.items[i])->op;
        const char *type = nt_domain_is_default(op->domain)
                               ? op->type
                               : nt_arena_printf(&s->arena, "%s::%s", op->domain, op->type);
        if (!type)
            return NT_ERR_MEMORY;
        if (nt_name_map_get(&seen, type))
            continue;
        NT_TRY(nt_name_map_put(&seen, type, type));
        NT_TRY(nt_list_push(&s->arena, types, type));
    }
    return NT_OK;
}

static nt_status name_types(search *s, const nt_lowered *lowered)
{
    nt_list types = { 0 };
    NT_TRY(search_lowered(s, lowered));
    NT_TRY(list_types(s, &types));
    if (types.count < 2)
        return NT_OK;

    char text[NT_MESSAGE_SIZE];
    nt_text_buffer others = nt_text_begin(text, sizeof text);
    size_t next = 1;
    for (; next < types.count && others.size < ROOM_FOR_TYPES; next++)
        nt_text_append(&others, "%s%s", next > 1 ? ", " : "", (const char *)types.items[next]);
    if (next < types.count)
        nt_text_append(&others, " and %zu more types", types.count - next);
    const finding *first = s->found.items[0];
    return nt_fail(NT_ERR_UNSUPPORTED, "%s: no backend runs it: %s; nor does any run %s",
                   nt_net_op_label(first->op).text, first->reason, text);
}

nt_status nt_name_unsupported_types(const nt_lowered *lowered)
{
    search s = { .ctx = lowered->ctx, .model = lowered->model, .is_for_host = true };
    nt_arena_init(&s.arena, &lowered->model->arena.allocator);
    nt_status status = name_types(&s, lowered);
    nt_arena_clear(&s.arena);
    return status;
}

static nt_status visit_all(search *s, nt_workspace *ws, nt_unsupported_visitor visit, void *user)
{
    nt_lowered *lowered = NULL;
    nt_status lowering = nt_lower_model(ws, s->model, &lowered);
    if (lowering == NT_ERR_MEMORY)
        return lowering;
    const char *fault = nt_arena_strdup(&s->arena, nt_last_error());
    nt_status status = lowered ? search_lowered(s, lowered) : search_by_type(s, &s->model->graph);
    nt_lowered_destroy(lowered);
    NT_TRY(fault ? status : NT_ERR_MEMORY);
    for (size_t i = 0; i < s->found.count; i++) {
        const finding *found = s->found.items[i];
        visit(user, found->op, found->reason);
    }
    return lowering == NT_OK ? NT_OK : nt_fail(lowering, "%s", fault);
}

nt_status nt_net_each_unsupported_op(nt_workspace *ws, const nt_net *net, nt_unsupported_visitor visit,
                                     void *user)
{
    NT_REQUIRE(ws);
    NT_REQUIRE(net);
    NT_REQUIRE(visit);
    nt_model *flat = NULL;
    NT_TRY(nt_model_flatten(ws, net->model, false, &flat));
    search s = { .ctx = nt_workspace_context(ws), .model = flat };
    nt_arena_init(&s.arena, &flat->arena.allocator);
    nt_status status = visit_all(&s, ws, visit, user);
    nt_arena_clear(&s.arena);
    nt_model_release(flat);
    return status;
}
