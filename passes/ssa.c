/* Gives each write in a Caffe2 net a name of its own, as ONNX has by definition.
 *
 * It renames as little as it can. What comes from outside keeps its name, and otherwise the last write does,
 * so inputs, weights, outputs and hints go on meaning what they did. */
#include "passes/names.h"
#include "passes/pass.h"

typedef struct blob {
    const char *name;
    const char *current; /* the name of its latest write, as the walk goes */
    size_t writes_left;
    bool is_free;   /* it is read before any op writes it */
    bool is_result; /* its last write is an op's first output, and nothing reads that */
} blob;

typedef struct renamer {
    nt_rewrite *rw;
    nt_model *model;
    nt_arena *arena;
    nt_list blobs; /* in order of first mention */
    nt_name_map by_name;
    nt_net_graph *graph;
    nt_names *names; /* collected when one is first needed */
    bool needs_renaming;
} renamer;

static nt_status find_blob(renamer *r, const char *name, bool is_read, blob **found)
{
    void **place = nt_name_map_place(&r->by_name, name);
    *found = place ? *place : NULL;
    if (*found)
        return NT_OK;
    *found = place ? nt_arena_alloc(r->arena, 1, sizeof **found) : NULL;
    if (!*found)
        return NT_ERR_MEMORY;
    **found = (blob){ .name = name, .current = name, .is_free = is_read && *name };
    *place = *found;
    return nt_list_push(r->arena, &r->blobs, *found);
}

static nt_status survey_op(renamer *r, const nt_net_op *op)
{
    blob *b = NULL;
    for (size_t i = 0; i < op->n_inputs; i++) {
        NT_TRY(find_blob(r, op->inputs[i], true, &b));
        b->is_result = false;
    }
    for (size_t i = 0; i < op->n_outputs; i++) {
        NT_TRY(find_blob(r, op->outputs[i], false, &b));
        b->writes_left++;
        r->needs_renaming |= *b->name && (b->writes_left > 1 || b->is_free);
        b->is_result = (i == 0 || op->detail->is_scoped) && *b->name;
    }
    return NT_OK;
}

/* A declared input stays one, even if the net overwrites it unread. */
static nt_status survey_inputs(renamer *r)
{
    for (size_t i = 0; i < r->graph->inputs.count; i++) {
        const nt_net_port *input = r->graph->inputs.items[i];
        NT_TRY(find_blob(r, input->value, true, &(blob *){ 0 }));
    }
    return NT_OK;
}

/* Caffe2 nets often leave out external_input, external_output or both. */
static nt_status infer_missing_ports(const renamer *r)
{
    nt_net_graph *graph = r->graph;
    bool lacks_inputs = graph->inputs.count == 0;
    bool lacks_outputs = graph->outputs.count == 0;
    for (size_t i = 0; i < r->blobs.count; i++) {
        const blob *b = r->blobs.items[i];
        if (lacks_inputs && b->is_free)
            NT_TRY(nt_model_add_port(r->model, &graph->inputs, b->name));
        if (lacks_outputs && b->is_result)
            NT_TRY(nt_model_add_port(r->model, &graph->outputs, b->name));
    }
    return NT_OK;
}

static nt_status ensure_draft(const renamer *r, size_t index, nt_op_draft **draft)
{
    return *draft ? NT_OK : nt_model_edit_op(r->model, &r->graph->ops, index, draft);
}

/* The bodies of an If or While use the names of its operands. An output's comes first: see nt_op_detail. */
static nt_status follow_operands(const renamer *r, const nt_net_op *before, const nt_net_op *after)
{
    nt_name_map renames = { .arena = r->arena };
    for (size_t i = 0; i < before->n_inputs; i++)
        NT_TRY(nt_name_map_put(&renames, before->inputs[i], after->inputs[i]));
    for (size_t i = 0; i < before->n_outputs; i++)
        NT_TRY(nt_name_map_put(&renames, before->outputs[i], after->outputs[i]));
    return nt_rename_in_bodies(r->model, after, &renames);
}

static nt_status rename_op(renamer *r, size_t index)
{
    const nt_net_op *op = r->graph->ops.items[index];
    nt_op_draft *draft = NULL;
    for (size_t i = 0; i < op->n_inputs; i++) {
        const blob *b = nt_name_map_get(&r->by_name, op->inputs[i]);
        if (b->current == b->name)
            continue;
        NT_TRY(ensure_draft(r, index, &draft));
        draft->inputs[i] = b->current;
    }
    for (size_t i = 0; i < op->n_outputs; i++) {
        blob *b = nt_name_map_get(&r->by_name, op->outputs[i]);
        b->current = b->name;
        if (!*b->name || (--b->writes_left == 0 && !b->is_free))
            continue;
        if (r->rw->env.settings.number[NT_OPTION_SSA_REWRITTEN])
            return nt_fail(NT_ERR_GRAPH,
                           "predictor_net_ssa_rewritten is set, but '%s' has more than one value", b->name);
        NT_TRY(nt_names_take(r->names, b->name, &b->current));
        const char *given = nt_name_map_get(&r->rw->given_names, b->name);
        NT_TRY(nt_name_map_put(&r->rw->given_names, b->current, given ? given : b->name));
        NT_TRY(ensure_draft(r, index, &draft));
        draft->outputs[i] = b->current;
    }
    return draft && op->detail->is_scoped ? follow_operands(r, op, &draft->op) : NT_OK;
}

/* An output that overwrites an input keeps its name for callers, and has another inside. */
static nt_status redirect_outputs(const renamer *r)
{
    nt_list *outputs = &r->graph->outputs;
    for (size_t i = 0; i < outputs->count; i++) {
        const nt_net_port *output = outputs->items[i];
        const blob *b = nt_name_map_get(&r->by_name, output->value);
        if (!b || b->current == b->name)
            continue;
        nt_net_port *copy = nt_arena_copy(&r->model->arena, output, 1, sizeof *copy);
        if (!copy)
            return NT_ERR_MEMORY;
        copy->value = b->current;
        outputs->items[i] = copy;
    }
    return NT_OK;
}

static nt_status rename_graph(renamer *r)
{
    const nt_net_graph *graph = r->graph;
    NT_TRY(nt_name_map_reserve(&r->by_name, graph->ops.count));
    NT_TRY(survey_inputs(r));
    for (size_t i = 0; i < graph->ops.count; i++)
        NT_TRY(survey_op(r, graph->ops.items[i]));
    if (graph == &r->model->graph)
        NT_TRY(infer_missing_ports(r));
    if (!r->needs_renaming)
        return NT_OK;
    if (!r->names->model)
        NT_TRY(nt_names_collect(r->arena, r->model, r->names));
    for (size_t i = 0; i < graph->ops.count; i++)
        NT_TRY(rename_op(r, i));
    return redirect_outputs(r);
}

nt_status nt_pass_ssa(nt_rewrite *rw)
{
    if (rw->model->format != NT_FORMAT_CAFFE2)
        return NT_OK;
    nt_arena scratch;
    nt_arena_init(&scratch, &rw->arena.allocator);
    nt_names names = { 0 };
    nt_status status = NT_OK;
    for (size_t i = 0; status == NT_OK && i < rw->graphs.count; i++)
        status = rename_graph(&(renamer){ .rw = rw,
                                          .model = rw->model,
                                          .arena = &scratch,
                                          .by_name = { .arena = &scratch },
                                          .graph = rw->graphs.items[i],
                                          .names = &names });
    nt_arena_clear(&scratch);
    return status;
}
