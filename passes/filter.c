/* The filtering rules: gives each op to the first backend that takes it, or says why it stays on the host. */
#include "backend/offer.h"
#include "base/progress.h"
#include "formats/export.h"
#include "ir/blocklist.h"
#include "ir/free_names.h"
#include "passes/pass.h"

static bool reads_blocked_input(const nt_rewrite *rw, const nt_net_op *op)
{
    if (op->n_inputs == 0)
        return false;
    const char *given = nt_name_map_get(&rw->given_names, op->inputs[0]);
    return nt_blocklist_has_input(rw->blocklist, op->inputs[0]) ||
           (given && nt_blocklist_has_input(rw->blocklist, given));
}

static bool is_in_cpu_partition(const nt_model *model, const nt_net_op *op)
{
    for (size_t i = 0; op->detail->node_name && i < model->cpu_partitions.count; i++) {
        if (strcmp(model->cpu_partitions.items[i], op->detail->node_name) == 0)
            return true;
    }
    return false;
}

const char *nt_blocking_reason(const nt_rewrite *rw, const nt_net_op *op)
{
    if (nt_blocklist_has_position(rw->blocklist, op->net_pos))
        return "its position is on the blocklist";
    if (nt_blocklist_has_type(rw->blocklist, op->type))
        return "its type is on the blocklist";
    return reads_blocked_input(rw, op) ? "its first input is on the blocklist" : NULL;
}

static bool has_blocked_op(const nt_rewrite *rw, const nt_net_graph *graph)
{
    for (size_t i = 0; graph && i < graph->ops.count; i++) {
        if (nt_blocking_reason(rw, graph->ops.items[i]) || nt_holds_blocked_op(rw, graph->ops.items[i]))
            return true;
    }
    return false;
}

bool nt_holds_blocked_op(const nt_rewrite *rw, const nt_net_op *op)
{
    size_t position = 0;
    for (const nt_attr *attr; (attr = nt_next_graphs(op, &position));) {
        for (size_t i = 0; i < attr->count; i++) {
            if (has_blocked_op(rw, attr->graphs[i]))
                return true;
        }
    }
    return has_blocked_op(rw, op->detail->instance);
}

/* NULL if no rule keeps the op from being offered. */
static const char *reason_to_keep(const nt_rewrite *rw, const nt_lowered_op *lowered)
{
    const nt_net_op *op = lowered->vertex->op;
    if (lowered->state == NT_OP_FOLDED)
        return "folded";
    if (op->detail->is_pinned)
        return "it prepares the merged float16 input, which is the host's work";
    if (nt_blocking_reason(rw, op))
        return nt_blocking_reason(rw, op);
    if (is_in_cpu_partition(rw->model, op))
        return "its node_name is a partition that partition_info gives no device";
    return !lowered->host_only && nt_holds_blocked_op(rw, op) ? "it holds an op that is on the blocklist"
                                                              : lowered->host_only;
}

/* From the backend `first` on. Leaves decision->backend NULL if all refuse, and adds their reasons to
 * `reasons`. */
static nt_status ask_backends(const nt_rewrite *rw, const nt_lowered *lowered, const nt_vertex *vertex,
                              size_t first, nt_decision *decision, nt_text_buffer *reasons)
{
    nt_status exported = nt_rewrite_embeds_onnx(rw) ? nt_export_check_op(lowered, vertex) : NT_OK;
    if (exported == NT_ERR_UNSUPPORTED) {
        nt_text_append(reasons, "it can't be exported to ONNX, as use_onnx=1 needs: %s", nt_last_error());
        return NT_OK;
    }
    NT_TRY(exported);
    decision->was_offered = true;
    for (size_t i = first; i < rw->backends.count; i++) {
        nt_status status = nt_offer_op(&rw->env, rw->backends.items[i], lowered, vertex);
        if (status == NT_OK) {
            decision->backend = rw->backends.items[i];
            return NT_OK;
        }
        if (status != NT_ERR_UNSUPPORTED)
            return nt_error_wrap(status, "%s", nt_net_op_label(vertex->op).text);
        nt_text_append(reasons, "%s%s", i > 0 ? "; " : "", nt_last_error());
    }
    return NT_OK;
}

static nt_status decide(nt_rewrite *rw, const nt_lowered *lowered, const nt_lowered_op *op,
                        nt_decision *decision)
{
    char text[NT_MESSAGE_SIZE];
    nt_text_buffer reasons = nt_text_begin(text, sizeof text);
    const char *rule = reason_to_keep(rw, op);
    if (rule)
        nt_text_append(&reasons, "%s", rule);
    else
        NT_TRY(ask_backends(rw, lowered, op->vertex, 0, decision, &reasons));
    if (decision->backend && reasons.size == 0)
        return NT_OK;
    if (!decision->backend && op->state == NT_OP_FOREIGN)
        nt_text_append(&reasons, "; nor can the host run it: %s", op->unsupported);
    decision->reason = nt_arena_strdup(&rw->arena, text);
    return decision->reason ? NT_OK : NT_ERR_MEMORY;
}

/* The input of a Caffe2 lookup that holds its weights, or NULL. */
static const nt_edge *lookup_weights(const nt_vertex *vertex)
{
    static const char weighted[] = "SparseLengthsWeighted";
    const nt_net_op *op = vertex->op;
    if (strncmp(op->type, weighted, strlen(weighted)) == 0)
        return op->n_inputs > 1 ? vertex->reads[1] : NULL;
    return strcmp(op->type, "SparseLengthsSumSparseLookup") == 0 && op->n_inputs > 3 ? vertex->reads[3]
                                                                                     : NULL;
}

/* Offloading the Gather alone would only send ids out and weights back. */
static void tie_gather(const nt_scope *scope, const nt_vertex *lookup)
{
    const nt_edge *weights = scope->decisions[lookup->index].backend ? NULL : lookup_weights(lookup);
    const nt_vertex *gather = weights ? weights->writer : NULL;
    if (gather && strcmp(gather->op->type, "Gather") == 0 && scope->decisions[gather->index].backend)
        scope->decisions[gather->index] =
            (nt_decision){ .reason = "it gathers the weights of a lookup that stays on the host" };
}

nt_status nt_add_scope(nt_rewrite *rw, const nt_net_graph *graph, const nt_lowered *lowered)
{
    nt_scope scope = { .graph = (nt_net_graph *)graph,
                       .lowered = lowered,
                       .decisions =
                           nt_arena_alloc(&rw->arena, lowered->flow.n_vertices, sizeof(nt_decision)) };
    const nt_scope *kept = nt_arena_copy(&rw->arena, &scope, 1, sizeof scope);
    return scope.decisions && kept ? nt_list_push(&rw->arena, &rw->scopes, kept) : NT_ERR_MEMORY;
}

nt_status nt_add_body_scopes(nt_rewrite *rw, const nt_lowered_op *op, nt_decision *decision)
{
    if (!op->control || decision->backend || rw->model->format != NT_FORMAT_ONNX ||
        nt_blocking_reason(rw, op->vertex->op))
        return NT_OK;
    for (size_t i = 0; i < NT_MAX_BODIES; i++) {
        const nt_body *body = &op->control->bodies[i];
        if (!body->lowered)
            continue;
        decision->cut_bodies[i] = body->graph;
        NT_TRY(nt_add_scope(rw, body->graph, body->lowered));
    }
    return NT_OK;
}

static nt_status filter(nt_rewrite *rw, const nt_scope *scope)
{
    const nt_lowered *lowered = scope->lowered;
    for (size_t i = 0; i < lowered->flow.n_vertices; i++) {
        if (lowered->depth == 0)
            NT_TRY(nt_progress_report("offer", i, lowered->flow.n_vertices));
        NT_TRY(decide(rw, lowered, &lowered->ops[i], &scope->decisions[i]));
        NT_TRY(nt_add_body_scopes(rw, &lowered->ops[i], &scope->decisions[i]));
    }
    for (size_t i = 0; rw->model->format == NT_FORMAT_CAFFE2 && i < lowered->flow.n_vertices; i++)
        tie_gather(scope, &lowered->flow.vertices[i]);
    return NT_OK;
}

nt_status nt_evict(nt_rewrite *rw, nt_scope *scope, const nt_vertex *vertex, const char *reason)
{
    nt_decision *decision = &scope->decisions[vertex->index];
    nt_lowered_op *op = &scope->lowered->ops[vertex->index];
    if (!reason)
        return NT_ERR_MEMORY;
    if (!decision->backend)
        return NT_OK;
    char text[NT_MESSAGE_SIZE];
    nt_text_buffer reasons = nt_text_begin(text, sizeof text);
    size_t next = nt_priority_of(rw, decision->backend) + 1;
    if (next > 1 && decision->reason)
        nt_text_append(&reasons, "%s; ", decision->reason);
    nt_text_append(&reasons, "%s", reason);
    decision->backend = NULL;
    op->expansion = (nt_list){ 0 };
    NT_TRY(ask_backends(rw, scope->lowered, vertex, next, decision, &reasons));
    decision->reason = nt_arena_strdup(&rw->arena, text);
    if (!decision->reason)
        return NT_ERR_MEMORY;

    size_t first_new = rw->scopes.count;
    NT_TRY(nt_add_body_scopes(rw, op, decision));
    for (size_t i = first_new; i < rw->scopes.count; i++)
        NT_TRY(filter(rw, rw->scopes.items[i]));
    for (size_t i = first_new, end = rw->scopes.count; i < end; i++) {
        NT_TRY(nt_group_scope(rw, rw->scopes.items[i]));
        NT_TRY(nt_cut_scope(rw, rw->scopes.items[i]));
    }
    return NT_OK;
}

nt_status nt_pass_filter(nt_rewrite *rw)
{
    NT_TRY(nt_add_scope(rw, &rw->model->graph, rw->lowered));
    for (size_t i = 0; i < rw->scopes.count; i++)
        NT_TRY(filter(rw, rw->scopes.items[i]));
    return NT_OK;
}
