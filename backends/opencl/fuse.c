/* Which values the device needs, and which nodes share a kernel. */
#include "backends/opencl/ops/op.h"

typedef struct draft {
    nt_cl_step *step;
    size_t most_operands;
} draft;

bool nt_cl_sizes_agree(const nt_value *a, int a_axis, const nt_value *b, int b_axis)
{
    if (a->dims[a_axis] != NT_UNKNOWN || b->dims[b_axis] != NT_UNKNOWN)
        return a->dims[a_axis] == b->dims[b_axis];
    return strcmp(a->dim_names[a_axis], b->dim_names[b_axis]) == 0;
}

static bool shapes_agree(const nt_value *a, const nt_value *b)
{
    bool agree = a->rank == b->rank;
    for (int axis = 0; agree && axis < a->rank; axis++)
        agree = nt_cl_sizes_agree(a, axis, b, axis);
    return agree;
}

/* The core's plain kernels are slow, so they get the arithmetic of shapes and masks, but no layer. */
static bool follows_from_sizes(const nt_cl_usage *usage, const nt_node *node, const nt_value *result)
{
    bool follows = true;
    for (size_t i = 0; i < node->n_inputs; i++) {
        const nt_value *input = nt_cl_data_input(node, i);
        if (input)
            follows = follows && (input->is_constant || usage[input->index].is_known) &&
                      (result->dtype != NT_FLOAT32 || input->count == 1);
    }
    return follows;
}

static void find_roots(const nt_cl_program *program)
{
    const nt_graph *graph = program->graph;
    for (size_t i = 0; i < graph->n_values; i++)
        program->usage[i].root = graph->values[i];
    for (size_t n = 0; n < graph->n_nodes; n++) {
        const nt_node *node = graph->nodes[n];
        for (size_t i = 0; i < node->n_outputs; i++) {
            if (!node->outputs[i])
                continue;
            nt_cl_usage *usage = &program->usage[node->outputs[i]->index];
            usage->is_known = follows_from_sizes(program->usage, node, node->outputs[i]);
            if (!usage->is_known && nt_cl_op_of(node)->role == NT_CL_VIEW)
                usage->root = program->usage[node->inputs[0]->index].root;
        }
    }
}

static bool is_run(const nt_cl_program *program, const nt_node *node)
{
    for (size_t i = 0; i < node->n_outputs; i++) {
        const nt_cl_usage *usage = node->outputs[i] ? &program->usage[node->outputs[i]->index] : NULL;
        if (usage && usage->is_needed && !usage->is_known)
            return true;
    }
    return false;
}

static void find_needs(const nt_cl_program *program)
{
    const nt_graph *graph = program->graph;
    for (size_t i = 0; i < graph->n_outputs; i++) {
        nt_cl_usage *usage = &program->usage[graph->outputs[i]->index];
        nt_cl_usage *root = &program->usage[usage->root->index];
        usage->is_needed = !usage->is_known;
        if (usage->root->producer && !root->is_known && !root->owner)
            root->owner = graph->outputs[i];
    }
    for (size_t n = graph->n_nodes; n-- > 0;) {
        const nt_node *node = graph->nodes[n];
        size_t n_read = is_run(program, node) ? node->n_inputs : 0;
        for (size_t i = 0; i < n_read; i++) {
            if (nt_cl_data_input(node, i))
                program->usage[node->inputs[i]->index].is_needed = true;
        }
    }
}

/* The step whose chain alone reads the value, and at its full size. */
static draft *only_reader(const nt_cl_program *program, draft *const *drafts, const nt_value *value)
{
    draft *found = NULL;
    for (size_t i = 0; i < value->n_readers; i++) {
        const nt_node *reader = value->readers[i];
        if (!is_run(program, reader))
            continue;
        if (nt_cl_op_of(reader)->role != NT_CL_ELEMENTWISE || (found && found != drafts[reader->index]))
            return NULL;
        found = drafts[reader->index];
    }
    return found && value->output_index == NT_UNKNOWN && shapes_agree(value, found->step->result) ? found
                                                                                                  : NULL;
}

static draft *step_to_join(const nt_cl_program *program, draft *const *drafts, const nt_node *node)
{
    nt_cl_role role = nt_cl_op_of(node)->role;
    draft *d = role == NT_CL_MOVE ? NULL : only_reader(program, drafts, node->outputs[0]);
    if (!d || (role == NT_CL_HEAD && d->step->head))
        return NULL;
    bool has_room =
        d->step->n_nodes < NT_CL_MAX_FUSED && d->most_operands + node->n_inputs - 1 <= NT_CL_MAX_OPERANDS;
    if (has_room)
        d->most_operands--; /* the node's result is no longer one */
    return has_room ? d : NULL;
}

static draft *begin_step(nt_cl_compiler *c, const nt_node *last)
{
    draft *d = nt_cl_take(&c->arena, 1, sizeof *d);
    nt_cl_step *step = nt_cl_take(&c->program->arena, 1, sizeof *step);
    if (!d || !step)
        return NULL;
    step->result = nt_node_is(last, "Split") ? NULL : last->outputs[0];
    step->next = c->program->steps;
    c->program->steps = d->step = step;
    return d;
}

/* Going backwards, a node joins the step that has all of its readers. So a step has one result, runs where
 * its last node stood, and can't close a cycle. */
static nt_status form_steps(nt_cl_compiler *c)
{
    const nt_graph *graph = c->program->graph;
    draft **drafts = nt_cl_take(&c->arena, graph->n_nodes, sizeof *drafts);
    if (!drafts)
        return NT_ERR_MEMORY;
    for (size_t n = graph->n_nodes; n-- > 0;) {
        const nt_node *node = graph->nodes[n];
        nt_cl_role role = nt_cl_op_of(node)->role;
        if (!is_run(c->program, node) || role == NT_CL_VIEW)
            continue;
        draft *d = step_to_join(c->program, drafts, node);
        drafts[n] = d = d ? d : begin_step(c, node);
        if (!d)
            return NT_ERR_MEMORY;
        nt_cl_step *step = d->step;
        memmove(step->nodes + 1, step->nodes, step->n_nodes++ * sizeof *step->nodes);
        step->nodes[0] = n;
        d->most_operands += node->n_inputs;
        if (role != NT_CL_ELEMENTWISE)
            step->head = node;
    }
    return NT_OK;
}

nt_status nt_cl_fuse(nt_cl_compiler *c)
{
    nt_cl_program *program = c->program;
    program->usage = nt_cl_take(&program->arena, program->graph->n_values, sizeof *program->usage);
    if (!program->usage)
        return NT_ERR_MEMORY;
    find_roots(program);
    find_needs(program);
    return form_steps(c);
}
