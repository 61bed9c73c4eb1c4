/* The filtering rules: gives each op to the first backend that takes it, or says why it stays on the host. */
#include "backend/offer.h"
#include "formats/export.h"
#include "ir/blocklist.h"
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

/* NULL if no rule keeps the op from being offered. */
static const char *reason_to_keep(const nt_rewrite *rw, const nt_lowered_op *lowered)
{
    const nt_net_op *op = lowered->vertex->op;
    if (lowered->state == NT_OP_FOLDED)
        return "folded";
    if (op->detail->is_pinned)
        return "it prepares the merged float16 input, which is the host's work";
    if (nt_blocklist_has_position(rw->blocklist, op->net_pos))
        return "its position is on the blocklist";
    if (nt_blocklist_has_type(rw->blocklist, op->type))
        return "its type is on the blocklist";
    if (reads_blocked_input(rw, op))
        return "its first input is on the blocklist";
    if (is_in_cpu_partition(rw->model, op))
        return "its node_name is a partition that partition_info gives no device";
    return lowered->host_only;
}

/* Leaves decision->backend NULL if all refuse, and adds their reasons to `reasons`. */
static nt_status ask_backends(const nt_rewrite *rw, const nt_vertex *vertex, nt_decision *decision,
                              nt_text_buffer *reasons)
{
    nt_status exported = nt_rewrite_embeds_onnx(rw) ? nt_export_check_op(rw->lowered, vertex) : NT_OK;
    if (exported == NT_ERR_UNSUPPORTED) {
        nt_text_append(reasons, "it can't be exported to ONNX, as use_onnx=1 needs: %s", nt_last_error());
        return NT_OK;
    }
    NT_TRY(exported);
    for (size_t i = 0; i < rw->backends.count; i++) {
        nt_status status = nt_offer_op(&rw->env, rw->backends.items[i], rw->lowered, vertex);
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

static nt_status decide(nt_rewrite *rw, const nt_lowered_op *op, nt_decision *decision)
{
    char text[NT_MESSAGE_SIZE];
    nt_text_buffer reasons = nt_text_begin(text, sizeof text);
    const char *rule = reason_to_keep(rw, op);
    if (rule)
        nt_text_append(&reasons, "%s", rule);
    else
        NT_TRY(ask_backends(rw, op->vertex, decision, &reasons));
    if (decision->backend)
        return NT_OK;
    if (op->state == NT_OP_FOREIGN)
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
static void tie_gather(const nt_rewrite *rw, const nt_vertex *lookup)
{
    const nt_edge *weights = rw->decisions[lookup->index].backend ? NULL : lookup_weights(lookup);
    const nt_vertex *gather = weights ? weights->writer : NULL;
    if (gather && strcmp(gather->op->type, "Gather") == 0 && rw->decisions[gather->index].backend)
        rw->decisions[gather->index] =
            (nt_decision){ .reason = "it gathers the weights of a lookup that stays on the host" };
}

nt_status nt_pass_filter(nt_rewrite *rw)
{
    size_t count = rw->lowered->flow.n_vertices;
    NT_TRY(nt_backends_choose(rw->env.ctx, &rw->env.settings, &rw->arena, &rw->backends));
    rw->decisions = nt_arena_alloc(&rw->arena, count, sizeof *rw->decisions);
    if (!rw->decisions)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++)
        NT_TRY(decide(rw, &rw->lowered->ops[i], &rw->decisions[i]));
    for (size_t i = 0; rw->model->format == NT_FORMAT_CAFFE2 && i < count; i++)
        tie_gather(rw, &rw->lowered->flow.vertices[i]);
    return NT_OK;
}
