/* Makes a Caffe2 If or While say what it does to the net around it. Its bodies read and write the workspace
 * freely, so the op gets each blob that they write as an output, and each that they read as an input. A
 * written blob whose earlier value may be needed is "seeded": it is an input too. SSA can then treat the op
 * like any other. */
#include "ir/free_names.h"
#include "passes/pass.h"

typedef struct scoper {
    nt_rewrite *rw;
    nt_name_map first_mentions; /* to the number of ops that had been met by then */
    size_t n_met;
} scoper;

typedef struct usage {
    const char *name;
    bool is_read;        /* before the bodies are sure to have written it */
    unsigned written_by; /* a bit for each body */
} usage;

typedef struct usages {
    nt_list all;
    nt_name_map by_name;
} usages;

static nt_status find_usage(usages *u, const char *name, usage **found)
{
    *found = nt_name_map_get(&u->by_name, name);
    if (*found)
        return NT_OK;
    *found = nt_arena_copy(u->by_name.arena, &(usage){ .name = name }, 1, sizeof **found);
    if (!*found)
        return NT_ERR_MEMORY;
    NT_TRY(nt_list_push(u->by_name.arena, &u->all, *found));
    return nt_name_map_put(&u->by_name, name, *found);
}

/* `earlier` has the bits of the bodies that always run before the reader, its own included. */
static nt_status note_read(usages *u, const char *name, unsigned earlier)
{
    usage *use = NULL;
    if (!*name)
        return NT_OK;
    NT_TRY(find_usage(u, name, &use));
    use->is_read |= !(use->written_by & earlier);
    return NT_OK;
}

/* The body's outputs become what it writes. */
static nt_status survey_body(const scoper *s, usages *u, nt_net_graph *body, unsigned bit, unsigned earlier)
{
    body->inputs = (nt_list){ 0 };
    body->outputs = (nt_list){ 0 };
    for (size_t i = 0; i < body->ops.count; i++) {
        const nt_net_op *op = body->ops.items[i];
        for (size_t k = 0; k < op->n_inputs; k++)
            NT_TRY(note_read(u, op->inputs[k], bit | earlier));
        for (size_t k = 0; k < op->n_outputs; k++) {
            usage *use = NULL;
            NT_TRY(find_usage(u, op->outputs[k], &use));
            if (!*use->name || use->written_by & bit)
                continue;
            use->written_by |= bit;
            NT_TRY(nt_model_add_port(s->rw->model, &body->outputs, use->name));
        }
    }
    return NT_OK;
}

/* NULL if the op has none. The dissolve pass has made it the model's own. */
static nt_net_graph *body_named(const nt_net_op *op, const char *name)
{
    const nt_attr *attr = nt_attr_find(op->attrs, op->n_attrs, name);
    return attr && attr->kind == NT_ATTR_GRAPHS && attr->count == 1 ? (nt_net_graph *)attr->graphs[0] : NULL;
}

/* Sets *certain to the bits that a blob's written_by must have for the op to be sure to write it. */
static nt_status survey_op(const scoper *s, const nt_net_op *op, usages *u, unsigned *certain)
{
    bool is_while = strcmp(op->type, "While") == 0;
    nt_net_graph *first = body_named(op, is_while ? "cond_net" : "then_net");
    nt_net_graph *second = body_named(op, is_while ? "loop_net" : "else_net");
    *certain = is_while ? 1 : 1 | 2;
    if (first)
        NT_TRY(survey_body(s, u, first, 1, 0));
    if (is_while)
        NT_TRY(note_read(u, op->inputs[0], 1));
    return second ? survey_body(s, u, second, 2, is_while ? 1 : 0) : NT_OK;
}

static bool may_have_a_value(const scoper *s, const char *name, size_t n_before)
{
    const size_t *mention = nt_name_map_get(&s->first_mentions, name);
    return (mention && *mention < n_before) || nt_hint_set_shape(&s->rw->model->hints, name) ||
           nt_workspace_has(s->rw->ws, name);
}

typedef enum role {
    ROLE_SEEDED,
    ROLE_WRITTEN,
    ROLE_READ,
    ROLES
} role;

static role role_of(const scoper *s, const usage *use, unsigned certain, size_t n_before)
{
    if (!use->written_by)
        return ROLE_READ;
    bool may_be_kept = (use->written_by & certain) != certain && may_have_a_value(s, use->name, n_before);
    return use->is_read || may_be_kept ? ROLE_SEEDED : ROLE_WRITTEN;
}

static nt_status scope_op(const scoper *s, nt_op_draft *draft, size_t n_before)
{
    nt_net_op *op = &draft->op;
    usages u = { .by_name = { .arena = &s->rw->arena } };
    unsigned certain = 0;
    NT_TRY(survey_op(s, op, &u, &certain));
    const char *condition = op->inputs[0];
    op->inputs = draft->inputs = nt_arena_alloc(&s->rw->model->arena, 1 + u.all.count, sizeof(char *));
    op->outputs = draft->outputs = nt_arena_alloc(&s->rw->model->arena, u.all.count, sizeof(char *));
    if (!draft->inputs || !draft->outputs)
        return NT_ERR_MEMORY;
    draft->inputs[0] = condition;
    op->n_inputs = 1;
    op->n_outputs = 0;
    for (role r = ROLE_SEEDED; r < ROLES; r++) {
        for (size_t i = 0; i < u.all.count; i++) {
            const usage *use = u.all.items[i];
            if (!*use->name || role_of(s, use, certain, n_before) != r)
                continue;
            if (r != ROLE_READ && strcmp(op->type, "While") == 0 && strcmp(use->name, condition) == 0) {
                draft->inputs[0] = "";
                draft->detail.writes_condition = true;
                draft->detail.condition = op->n_outputs;
            }
            if (r != ROLE_WRITTEN)
                draft->inputs[op->n_inputs++] = use->name;
            if (r != ROLE_READ)
                draft->outputs[op->n_outputs++] = use->name;
            draft->detail.n_seeded += r == ROLE_SEEDED;
        }
    }
    draft->detail.is_scoped = true;
    return NT_OK;
}

static nt_status note_mentions(scoper *s, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (nt_name_map_get(&s->first_mentions, names[i]))
            continue;
        const size_t *when = nt_arena_copy(&s->rw->arena, &s->n_met, 1, sizeof s->n_met);
        NT_TRY(when ? nt_name_map_put(&s->first_mentions, names[i], when) : NT_ERR_MEMORY);
    }
    return NT_OK;
}

static nt_status scope_graph(scoper *s, const nt_net_graph *graph);

static nt_status scope_control(scoper *s, nt_op_draft *draft)
{
    const nt_net_op *op = &draft->op;
    if (strcmp(op->type, "If") != 0 && strcmp(op->type, "While") != 0)
        return nt_fail(NT_ERR_UNSUPPORTED, "%s holds a nested net, which only If and While may",
                       nt_net_op_label(op).text);
    if (op->n_inputs == 0)
        return nt_fail(NT_ERR_GRAPH, "%s has no condition", nt_net_op_label(op).text);
    size_t n_before = s->n_met;
    size_t position = 0;
    for (const nt_attr *attr; (attr = nt_next_graphs(op, &position));) {
        for (size_t i = 0; i < attr->count; i++)
            NT_TRY(scope_graph(s, attr->graphs[i]));
    }
    return draft->detail.is_scoped ? NT_OK : scope_op(s, draft, n_before);
}

static nt_status scope_graph(scoper *s, const nt_net_graph *graph)
{
    for (size_t i = 0; i < graph->ops.count; i++) {
        const nt_net_op *op = graph->ops.items[i];
        if (nt_next_graphs(op, &(size_t){ 0 }))
            NT_TRY(scope_control(s, graph->ops.items[i]));
        NT_TRY(note_mentions(s, op->inputs, op->n_inputs));
        NT_TRY(note_mentions(s, op->outputs, op->n_outputs));
        s->n_met++;
    }
    return NT_OK;
}

nt_status nt_pass_scope_bodies(nt_rewrite *rw)
{
    if (rw->model->format != NT_FORMAT_CAFFE2 || rw->graphs.count == 1)
        return NT_OK;
    scoper s = { .rw = rw, .first_mentions = { .arena = &rw->arena } };
    const nt_list *inputs = &rw->model->graph.inputs;
    for (size_t i = 0; i < inputs->count; i++)
        NT_TRY(note_mentions(&s, &((const nt_net_port *)inputs->items[i])->value, 1));
    s.n_met++;
    return scope_graph(&s, &rw->model->graph);
}
