#include "backend/offer.h"

#include "backend/shape_needs.h"
#include "backend/signed_int8.h"
#include "backend/subgraph.h"
#include "ops/op.h"

/* What lasts for one call of `supports` or `claim`. */
typedef struct question {
    nt_arena arena;
    nt_host_state host;
    const nt_lowered *lowered;
    const nt_backend *backend;
    nt_arena *claim_arena;
    nt_list *claims; /* NULL in `supports` */
} question;

typedef struct offer_state {
    nt_offer offer; /* first, so that it leads back here */
    question *asked;
    nt_region region;
} offer_state;

static nt_status list_operands(nt_arena *arena, const nt_vertex *vertex, nt_region *region)
{
    nt_name_map seen = { .arena = arena };
    for (size_t i = 0; i < vertex->n_reads; i++) {
        const nt_edge *edge = vertex->reads[i];
        if (!edge || nt_edge_value(region->lowered, edge)->is_constant || nt_name_map_get(&seen, edge->name))
            continue;
        NT_TRY(nt_list_push(arena, &region->inputs, edge));
        if (i + 1 < vertex->n_reads)
            NT_TRY(nt_name_map_put(&seen, edge->name, edge));
    }
    for (size_t i = 0; i < vertex->op->n_outputs; i++) {
        if (nt_edge_value(region->lowered, vertex->writes[i]))
            NT_TRY(nt_list_push(arena, &region->outputs, vertex->writes[i]));
    }
    return nt_list_push(arena, &region->vertices, vertex);
}

static nt_status make_offer(question *asked, const nt_vertex *vertex, const nt_offer **offer)
{
    offer_state *state = nt_arena_alloc(&asked->arena, 1, sizeof *state);
    if (!state)
        return NT_ERR_MEMORY;
    state->asked = asked;
    state->region.lowered = asked->lowered;
    if (!asked->lowered->ops[vertex->index].host_only)
        NT_TRY(list_operands(&asked->arena, vertex, &state->region));
    const nt_subgraph *subgraph = NULL;
    NT_TRY(nt_subgraph_build(&asked->arena, &asked->host.host, asked->backend->vtable.flags, &state->region,
                             &subgraph));
    state->offer = (nt_offer){ .struct_size = sizeof(nt_offer),
                               .host = &asked->host.host,
                               .graph = &subgraph->graph,
                               .source = vertex->op,
                               .format = asked->lowered->model->format };
    *offer = &state->offer;
    return NT_OK;
}

nt_status nt_find_neighbour(const nt_offer *offer, const nt_value *value, int64_t reader,
                            const nt_offer **neighbour)
{
    const offer_state *state = (const offer_state *)offer;
    *neighbour = NULL;
    if (!value || value->index >= offer->graph->n_values || offer->graph->values[value->index] != value)
        return nt_fail(NT_ERR_ARGUMENT, "a neighbour was asked for by a value of another offer");

    const nt_vertex *vertex = NULL;
    if (reader == NT_UNKNOWN && value->input_index != NT_UNKNOWN) {
        const nt_edge *input = state->region.inputs.items[value->input_index];
        vertex = input->writer;
    } else if (reader >= 0 && value->output_index != NT_UNKNOWN) {
        const nt_edge *output = state->region.outputs.items[value->output_index];
        vertex = (size_t)reader < output->readers.count ? output->readers.items[reader] : NULL;
    }
    return vertex ? make_offer(state->asked, vertex, neighbour) : NT_OK;
}

static nt_status check_bounded(const nt_graph *graph)
{
    for (size_t i = 0; i < graph->n_values; i++) {
        const nt_value *value = graph->values[i];
        if (value->rank == NT_UNKNOWN)
            return nt_fail(NT_ERR_UNSUPPORTED, "it needs bounded shapes, and '%s' has no known shape",
                           value->name);
        for (int axis = 0; axis < value->rank; axis++) {
            if (value->bounds[axis] == NT_UNKNOWN)
                return nt_fail(NT_ERR_UNSUPPORTED,
                               "it needs bounded shapes, and the size %s has no upper bound",
                               value->dim_names[axis]);
        }
    }
    return NT_OK;
}

static nt_status check_needs(const nt_backend_vtable *vtable, const nt_graph *graph)
{
    for (size_t i = 0; i < graph->n_nodes; i++) {
        const nt_ir_node *node = nt_subgraph_of(graph)->nodes.items[i];
        for (size_t k = 0; k < graph->nodes[i]->n_bodies; k++)
            NT_TRY(check_needs(vtable, graph->nodes[i]->bodies[k]->graph));
        if (node->op && node->op->core_version > vtable->core_version)
            return nt_fail(NT_ERR_UNSUPPORTED, "%s is newer than its core_version", node->op_name);
    }
    NT_TRY(nt_signed_check(nt_subgraph_of(graph)));
    NT_TRY(nt_check_shape_needs(vtable->flags, graph));
    return vtable->flags & NT_BACKEND_BOUNDED_SHAPES ? check_bounded(graph) : NT_OK;
}

static nt_status ask(question *asked, const nt_vertex *vertex)
{
    const nt_backend *backend = asked->backend;
    const nt_offer *offer = NULL;
    NT_TRY(make_offer(asked, vertex, &offer));
    if (asked->claims)
        return backend->vtable.claim(backend->state, offer);
    NT_TRY(check_needs(&backend->vtable, offer->graph));
    return backend->vtable.supports(backend->state, offer);
}

static nt_status put_question(const nt_env *env, question *asked, const nt_vertex *vertex)
{
    nt_arena_room room;
    nt_arena_init_in(&asked->arena, &env->ctx->allocator, &room);
    nt_host_begin(&asked->host, env);
    nt_status status = nt_host_finish(&asked->host, asked->backend, ask(asked, vertex));
    nt_arena_clear(&asked->arena);
    return status;
}

static nt_status offer_as_it_stands(const nt_env *env, const nt_backend *backend, const nt_lowered *lowered,
                                    const nt_vertex *vertex)
{
    return put_question(env, &(question){ .lowered = lowered, .backend = backend }, vertex);
}

nt_status nt_ask_for_claims(const nt_env *env, const nt_backend *backend, const nt_lowered *lowered,
                            const nt_vertex *vertex, nt_arena *arena, nt_list *claims)
{
    question asked = { .lowered = lowered, .backend = backend, .claim_arena = arena, .claims = claims };
    nt_status status = lowered->ops[vertex->index].host_only ? NT_OK : put_question(env, &asked, vertex);
    if (status == NT_OK || status == NT_ERR_UNSUPPORTED)
        return NT_OK;
    return nt_error_wrap(status, "%s", nt_net_op_label(vertex->op).text);
}

static bool can_join_group(const offer_state *member)
{
    const nt_region *region = &member->region;
    return region->vertices.count > 0 &&
           !region->lowered->ops[((const nt_vertex *)region->vertices.items[0])->index].control &&
           check_needs(&member->asked->backend->vtable, member->offer.graph) == NT_OK;
}

nt_status nt_add_claim(const nt_offer *offer, const nt_offer *const *members, size_t count, const char *tag)
{
    const question *asked = ((const offer_state *)offer)->asked;
    if (!asked->claims || !members || count == 0 || !tag)
        return nt_fail(NT_ERR_ARGUMENT,
                       "nt_claim_group is for `claim`, and needs a tag and at least one member");
    nt_claim claim = { .backend = asked->backend, .tag = nt_arena_strdup(asked->claim_arena, tag) };
    for (size_t i = 0; i < count; i++) {
        const offer_state *member = (const offer_state *)members[i];
        if (!member || member->asked != asked)
            return nt_fail(NT_ERR_ARGUMENT, "member %zu of group '%s' is not an offer of this call", i, tag);
        if (!can_join_group(member))
            return NT_OK;
        NT_TRY(nt_list_push(asked->claim_arena, &claim.members, member->region.vertices.items[0]));
    }
    const nt_claim *kept = nt_arena_copy(asked->claim_arena, &claim, 1, sizeof claim);
    return claim.tag && kept ? nt_list_push(asked->claim_arena, asked->claims, kept) : NT_ERR_MEMORY;
}

nt_status nt_offer_op(const nt_env *env, const nt_backend *backend, const nt_lowered *lowered,
                      const nt_vertex *vertex)
{
    nt_lowered_op *op = &lowered->ops[vertex->index];
    if (op->host_only)
        return nt_fail(NT_ERR_UNSUPPORTED, "%s", op->host_only);
    op->expansion = (nt_list){ 0 };
    nt_status status = offer_as_it_stands(env, backend, lowered, vertex);
    if (status != NT_ERR_UNSUPPORTED || !nt_can_expand_op(lowered, op))
        return status;

    char first_refusal[NT_MESSAGE_SIZE];
    memcpy(first_refusal, nt_last_error(), strlen(nt_last_error()) + 1);
    while (status == NT_ERR_UNSUPPORTED && nt_can_expand_op(lowered, op)) {
        status = nt_expand_op(lowered, op);
        if (status != NT_OK)
            break;
        status = offer_as_it_stands(env, backend, lowered, vertex);
    }
    if (status != NT_OK)
        op->expansion = (nt_list){ 0 };
    return status == NT_ERR_UNSUPPORTED ? nt_error_wrap(status, "%s; and as its expansion", first_refusal)
                                        : status;
}
