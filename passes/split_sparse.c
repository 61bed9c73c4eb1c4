/* Splits each lookup in a pruned table, such as SparseLengthsSum4BitRowwiseSparse, in two. The host renumbers
 * the indices and drops the pruned ones, which leaves an ordinary fused lookup that a backend can take. */
#include "base/checked.h"
#include "ir/blocklist.h"
#include "ir/flow.h"
#include "passes/names.h"
#include "passes/pass.h"

typedef struct pruned_form {
    const char *type;
    const char *fused_type;
    bool is_weighted;
} pruned_form;

static const pruned_form forms[] = {
    { "SparseLengthsSum2BitRowwiseSparse", "SparseLengthsSumFused2BitRowwise", false },
    { "SparseLengthsSum4BitRowwiseSparse", "SparseLengthsSumFused4BitRowwise", false },
    { "SparseLengthsSum8BitRowwiseSparse", "SparseLengthsSumFused8BitRowwise", false },
    { "SparseLengthsWeightedSum2BitRowwiseSparse", "SparseLengthsWeightedSumFused2BitRowwise", true },
    { "SparseLengthsWeightedSum4BitRowwiseSparse", "SparseLengthsWeightedSumFused4BitRowwise", true },
    { "SparseLengthsWeightedSum8BitRowwiseSparse", "SparseLengthsWeightedSumFused8BitRowwise", true },
};

typedef struct splitter {
    nt_rewrite *rw;
    nt_flow flow;
    nt_names names;
    int64_t next_position;
    nt_list ops; /* the new list, in the model's arena */
} splitter;

/* NULL for any other op. One that is malformed stays whole, for its lowering to explain. One whose type is
 * blocked does too, so that all of it stays on the host in every transform with that blocklist. */
static const pruned_form *form_of(const nt_rewrite *rw, const nt_net_op *op)
{
    for (const pruned_form *form = forms; form < forms + NT_COUNT_OF(forms); form++) {
        if (strcmp(op->type, form->type) != 0)
            continue;
        if (op->n_inputs != (form->is_weighted ? 5U : 4U) || nt_blocklist_has_type(rw->blocklist, op->type))
            return NULL;
        for (size_t i = 0; i < op->n_inputs; i++) {
            if (!*op->inputs[i])
                return NULL;
        }
        return form;
    }
    return NULL;
}

/* A mapping that is a lone 0 means that nothing is pruned, but only to the op as a whole. */
typedef enum pruning {
    PRUNED,
    NOT_PRUNED,
    KNOWN_IN_A_RUN
} pruning;

static pruning pruning_of(const splitter *s, const nt_edge *mapping)
{
    if (mapping->writer)
        return KNOWN_IN_A_RUN;
    const nt_port *hint = nt_hint_set_shape(&s->rw->model->hints, mapping->name);
    if (hint)
        return hint->rank == 1 && hint->dims[0] > 1 ? PRUNED : KNOWN_IN_A_RUN;

    nt_tensor *stored = nt_workspace_find(s->rw->ws, mapping->name);
    if (!stored)
        return PRUNED;
    const int32_t zero = 0;
    const nt_view *view = &stored->view;
    bool is_lone_zero =
        view->dtype == NT_INT32 && view->count == 1 && memcmp(view->data, &zero, sizeof zero) == 0;
    nt_tensor_release(stored);
    return is_lone_zero ? NOT_PRUNED : PRUNED;
}

/* Appends a copy of `op`, with its arguments and device. */
static nt_status add_copy(splitter *s, const nt_net_op *op, nt_op_draft **draft)
{
    NT_TRY(nt_list_push(&s->rw->model->arena, &s->ops, op));
    return nt_model_edit_op(s->rw->model, &s->ops, s->ops.count - 1, draft);
}

/* Adds the op that renumbers. `operands` are those of the fused op, and come back naming its results. */
static nt_status add_lookup(splitter *s, const nt_net_op *op, bool is_weighted, const char **operands)
{
    size_t indices = is_weighted ? 2 : 1;
    const size_t changed[] = { indices, indices + 1, 1 };
    size_t count = is_weighted ? 3 : 2;
    const char **outputs = nt_arena_alloc(&s->rw->model->arena, count, sizeof *outputs);
    if (!outputs)
        return NT_ERR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        const char *wanted = nt_arena_printf(&s->rw->arena, "%s_decomp", op->inputs[changed[i]]);
        NT_TRY(wanted ? nt_names_take(&s->names, wanted, &outputs[i]) : NT_ERR_MEMORY);
        operands[changed[i]] = outputs[i];
    }

    nt_op_draft *lookup = NULL;
    NT_TRY(add_copy(s, op, &lookup));
    lookup->op.type = "SparseLengthsSumSparseLookup";
    lookup->op.net_pos = s->next_position++;
    for (size_t i = 0; i < 3; i++)
        lookup->inputs[i] = op->inputs[indices + i];
    lookup->inputs[3] = op->inputs[1];
    lookup->op.n_inputs = count + 1;
    lookup->op.outputs = outputs;
    lookup->op.n_outputs = count;
    return NT_OK;
}

static nt_status add_op(splitter *s, const nt_vertex *vertex)
{
    const nt_net_op *op = vertex->op;
    const pruned_form *form = form_of(s->rw, op);
    pruning state = form ? pruning_of(s, vertex->reads[op->n_inputs - 1]) : KNOWN_IN_A_RUN;
    if (state == KNOWN_IN_A_RUN)
        return nt_list_push(&s->rw->model->arena, &s->ops, op);

    const char *operands[4];
    size_t count = op->n_inputs - 1;
    memcpy(operands, op->inputs, count * sizeof *operands);
    if (state == PRUNED)
        NT_TRY(add_lookup(s, op, form->is_weighted, operands));
    nt_op_draft *fused = NULL;
    NT_TRY(add_copy(s, op, &fused));
    fused->op.type = form->fused_type;
    fused->op.n_inputs = count;
    memcpy(fused->inputs, operands, count * sizeof *operands);
    return NT_OK;
}

nt_status nt_pass_split_sparse(nt_rewrite *rw)
{
    nt_list *ops = &rw->model->graph.ops;
    size_t n_pruned = 0;
    for (size_t i = 0; rw->model->format == NT_FORMAT_CAFFE2 && i < ops->count; i++)
        n_pruned += form_of(rw, ops->items[i]) != NULL;
    if (n_pruned == 0)
        return NT_OK;

    splitter s = { .rw = rw };
    NT_TRY(nt_flow_of_model(&rw->arena, rw->model, &s.flow));
    NT_TRY(nt_names_collect(&rw->arena, rw->model, &s.names));
    NT_TRY(nt_reserve_positions(rw, n_pruned, &s.next_position));
    for (size_t i = 0; i < s.flow.n_vertices; i++)
        NT_TRY(add_op(&s, &s.flow.vertices[i]));
    *ops = s.ops;
    return NT_OK;
}
