/* Opening a cut net, and the one run of the reference kernels. */
#include <math.h>

#include "backend/registry.h"
#include "check/sample.h"
#include "eval/liveness.h"
#include "ir/free_names.h"
#include "passes/pipeline.h"
#include "verify/verifier.h"

static void release_model(void *model)
{
    nt_model_release(model);
}

static void destroy_lowered(void *lowered)
{
    nt_lowered_destroy(lowered);
}

nt_status nt_arena_keep_model(nt_arena *arena, nt_model *model)
{
    return nt_arena_defer(arena, release_model, model);
}

typedef bool (*op_test)(const nt_net_op *op);
static const nt_net_op *find_within(const nt_net_op *op, op_test is_wanted);

static const nt_net_op *find_in_graph(const nt_net_graph *graph, op_test is_wanted)
{
    const nt_net_op *found = NULL;
    for (size_t i = 0; graph && !found && i < graph->ops.count; i++)
        found = find_within(graph->ops.items[i], is_wanted);
    return found;
}

/* The op itself, or one of its nested graphs or function; or NULL. */
static const nt_net_op *find_within(const nt_net_op *op, op_test is_wanted)
{
    const nt_net_op *found = is_wanted(op) ? op : find_in_graph(op->detail->instance, is_wanted);
    size_t position = 0;
    for (const nt_attr *attr; !found && (attr = nt_next_graphs(op, &position));) {
        for (size_t i = 0; !found && i < attr->count; i++)
            found = find_in_graph(attr->graphs[i], is_wanted);
    }
    return found;
}

static bool is_offloaded(const nt_net_op *op)
{
    return op->detail->cut && strcmp(op->detail->cut->backend, NT_HOST_BACKEND) != 0;
}

const char *nt_backend_of_op(const nt_net_op *op)
{
    const nt_net_op *offloaded = find_within(op, is_offloaded);
    return offloaded ? offloaded->detail->cut->backend : NT_HOST_BACKEND;
}

/* A Dropout's third input says whether it is training. */
static bool may_draw(const nt_net_op *op)
{
    return nt_domain_is_default(op->domain) &&
           (strncmp(op->type, "Random", strlen("Random")) == 0 || strcmp(op->type, "Multinomial") == 0 ||
            strcmp(op->type, "Bernoulli") == 0 || (strcmp(op->type, "Dropout") == 0 && op->n_inputs > 2));
}

static bool is_random(const nt_lowered *lowered, const nt_lowered_op *op)
{
    if (op->state != NT_OP_LOWERED || strcmp(op->vertex->op->type, "Dropout") != 0)
        return find_within(op->vertex->op, may_draw) != NULL;
    for (size_t i = op->first_node; i < op->end_node; i++) {
        if (strcmp(((const nt_ir_node *)lowered->graph->nodes.items[i])->op_name, "Dropout") == 0)
            return true;
    }
    return false;
}

nt_status nt_subject_open(nt_verifier *v, nt_model *cut, nt_subject *subject)
{
    *subject = (nt_subject){ .cut = cut };
    NT_TRY(nt_model_flatten(v->ws, cut, true, &subject->flat));
    NT_TRY(nt_arena_keep_model(&v->arena, subject->flat));
    NT_TRY(nt_lower_model(v->ws, subject->flat, &subject->lowered));
    NT_TRY(nt_arena_defer(&v->arena, destroy_lowered, subject->lowered));
    const nt_lowered *lowered = subject->lowered;
    subject->is_live = nt_find_live_ops(&v->arena, lowered);
    if (!subject->is_live)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < lowered->flow.n_vertices; i++) {
        nt_list *list = is_random(lowered, &lowered->ops[i]) ? &subject->random_ops : &subject->ops;
        if (subject->is_live[i])
            NT_TRY(nt_list_push(&v->arena, list, &lowered->flow.vertices[i]));
    }
    return NT_OK;
}

nt_status nt_describe_ops(nt_verifier *v, const nt_list *ops, const nt_verified_op *const **described)
{
    nt_list list = { 0 };
    for (size_t i = 0; i < ops->count; i++) {
        const nt_net_op *op = ((const nt_vertex *)ops->items[i])->op;
        const nt_verified_op entry = { .struct_size = sizeof entry,
                                       .net_pos = op->net_pos,
                                       .type = nt_arena_strdup(v->kept, op->type),
                                       .name = nt_arena_strdup(v->kept, op->name ? op->name : ""),
                                       .backend = nt_arena_strdup(v->kept, nt_backend_of_op(op)) };
        const nt_verified_op *copy = nt_arena_copy(v->kept, &entry, 1, sizeof entry);
        if (!copy || !entry.type || !entry.name || !entry.backend)
            return NT_ERR_MEMORY;
        NT_TRY(nt_list_push(v->kept, &list, copy));
    }
    *described = (const nt_verified_op *const *)list.items;
    return NT_OK;
}

nt_status nt_keep_value(nt_verifier *v, nt_expected value)
{
    const nt_expected *copy = nt_arena_copy(&v->arena, &value, 1, sizeof value);
    return copy ? nt_name_map_put(&v->values, value.name, copy) : NT_ERR_MEMORY;
}

/* An op that only converts or moves exact data gives the same bits anywhere, so the float16 merge costs the
 * ops after it no strictness. */
static double precision_of(const nt_verifier *v, const nt_vertex *writer, const nt_view *result)
{
    double precision = 0;
    for (size_t i = 0; i < writer->n_reads; i++) {
        const nt_edge *edge = writer->reads[i];
        const nt_expected *read = edge ? nt_name_map_get(&v->values, edge->name) : NULL;
        precision = read ? fmax(precision, read->precision) : precision;
    }
    bool is_exact =
        precision == 0 && (writer->op->detail->is_pinned || strcmp(writer->op->type, "Split") == 0);
    return is_exact ? 0 : fmax(precision, nt_default_tolerance(result->dtype));
}

static nt_status keep_result(nt_verifier *v, const nt_edge *edge, nt_tensor *tensor)
{
    nt_expected value = { .name = edge->name, .tensor = tensor };
    const nt_view *view = &tensor->view;
    if (edge->writer) {
        const char *type = edge->writer->op->type;
        value.precision = precision_of(v, edge->writer, view);
        value.is_rounded = nt_dtype_bytes(view->dtype, 1) == 1 &&
                           (view->quantization || strstr(type, "QuantizeLinear") || strstr(type, "QLinear"));
    }
    return nt_keep_value(v, value);
}

static bool is_needed(const nt_subject *subject, const nt_edge *edge)
{
    bool is_read = edge && edge->is_output;
    for (size_t i = 0; edge && !is_read && i < edge->readers.count; i++)
        is_read = subject->is_live[((const nt_vertex *)edge->readers.items[i])->index];
    return is_read;
}

/* The net, with each value that it computes as one more output. */
static nt_status expose_values(nt_verifier *v, nt_slice *whole)
{
    const nt_subject *subject = &v->subject;
    const nt_flow *flow = &subject->lowered->flow;
    NT_TRY(nt_model_derive(subject->flat, &whole->model));
    NT_TRY(nt_arena_keep_model(&v->arena, whole->model));
    whole->model->graph.outputs = (nt_list){ 0 };
    for (size_t i = 0; i < flow->n_vertices; i++) {
        const nt_vertex *vertex = &flow->vertices[i];
        for (size_t k = 0; subject->is_live[i] && k < vertex->op->n_outputs; k++) {
            if (is_needed(subject, vertex->writes[k]))
                NT_TRY(nt_list_push(&v->arena, &whole->outputs, vertex->writes[k]));
        }
    }
    for (size_t i = 0; i < flow->outputs.count; i++) {
        const nt_edge *edge = flow->outputs.items[i];
        if (!edge->writer || !subject->is_live[edge->writer->index])
            NT_TRY(nt_list_push(&v->arena, &whole->outputs, edge));
    }
    for (size_t i = 0; i < whole->outputs.count; i++) {
        const nt_edge *edge = whole->outputs.items[i];
        NT_TRY(nt_model_add_port(whole->model, &whole->model->graph.outputs, edge->name));
    }
    return NT_OK;
}

nt_status nt_record_reference(nt_verifier *v)
{
    nt_slice whole = { .ws = v->ws };
    nt_binding *results = NULL;
    NT_TRY(expose_values(v, &whole));
    nt_status status = nt_run_model(v, &v->arena, &whole, v->on_reference, &results);
    if (status != NT_OK)
        return nt_error_wrap(status, "on the reference kernels");
    for (size_t i = 0; i < whole.outputs.count; i++)
        NT_TRY(keep_result(v, whole.outputs.items[i], results[i].tensor));
    return NT_OK;
}
