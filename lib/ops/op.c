/* What all operators share: checking a node against its descriptor, and adding it to a graph. */
#include "ops/op.h"

#include "ir/held.h"
#include "ops/rule.h"
#include "ops/track.h"

static nt_status check_count(const char *what, size_t count, nt_arity arity)
{
    if (count < arity.min)
        return nt_fail(NT_ERR_GRAPH, "has %zu %ss, but needs at least %zu", count, what, arity.min);
    if (count > arity.max)
        return nt_fail(NT_ERR_GRAPH, "has %zu %ss, but takes at most %zu", count, what, arity.max);
    return NT_OK;
}

static nt_status check_arity(const nt_ir_node *node)
{
    const nt_op *op = node->op;
    NT_TRY(check_count("input", node->n_inputs, op->inputs));
    NT_TRY(check_count("output", node->n_outputs, op->outputs));

    size_t needed = op->inputs.max == NT_VARIADIC ? node->n_inputs : op->inputs.min;
    for (size_t i = 0; i < needed; i++) {
        if (!node->inputs[i])
            return nt_fail(NT_ERR_GRAPH, "input %zu can't be omitted", i);
    }
    needed = op->outputs.max == NT_VARIADIC ? 0 : op->outputs.min;
    for (size_t i = 0; i < needed; i++) {
        if (!node->outputs[i])
            return nt_fail(NT_ERR_GRAPH, "output %zu can't be omitted", i);
    }
    return NT_OK;
}

static nt_status check_dtypes(const nt_ir_node *node)
{
    nt_dtype shared = NT_UNDEFINED;
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (!node->inputs[i])
            continue;
        const nt_type *type = &node->inputs[i]->type;
        if (!nt_type_is_known(type))
            return nt_fail(NT_ERR_UNSUPPORTED, "the type or rank of input %zu is not known", i);

        nt_dtypes allowed = nt_op_own_dtypes(node->op, i);
        if (!allowed) {
            if (shared != NT_UNDEFINED && shared != type->dtype)
                return nt_fail(NT_ERR_SHAPE, "input %zu is %s, but must be %s like those before it", i,
                               nt_dtype_name(type->dtype), nt_dtype_name(shared));
            shared = type->dtype;
            allowed = nt_op_shared_dtypes(node->op);
        }
        if (!nt_dtype_in(type->dtype, allowed))
            return nt_fail(NT_ERR_UNSUPPORTED, "type %s is not supported for input %zu",
                           nt_dtype_name(type->dtype), i);
    }
    return NT_OK;
}

static const char *kind_name(nt_attr_kind kind)
{
    static const char *const names[] = {
        "unreadable",     "an int",           "a float",           "a string", "a tensor",
        "a list of ints", "a list of floats", "a list of strings", "a graph"
    };
    return names[(size_t)kind < NT_COUNT_OF(names) ? kind : NT_ATTR_OPAQUE];
}

static bool is_choice(const nt_attr *attr, const char *const *choices)
{
    for (; *choices; choices++) {
        if (attr->count == strlen(*choices) && memcmp(attr->s, *choices, attr->count) == 0)
            return true;
    }
    return false;
}

static nt_status normalise_attr(const nt_ir_node *node, const nt_attr_rule *rule, nt_attr *attr)
{
    if (attr->kind != rule->attr.kind)
        return nt_fail(attr->kind == NT_ATTR_OPAQUE ? NT_ERR_UNSUPPORTED : NT_ERR_GRAPH,
                       "attribute '%s' is %s, but must be %s", attr->name, kind_name(attr->kind),
                       kind_name(rule->attr.kind));
    if (rule->choices && !is_choice(attr, rule->choices))
        return nt_fail(NT_ERR_UNSUPPORTED, "%s = '%s' is not supported", attr->name, attr->s);
    if (rule->use & NT_USE_SWITCH && attr->i != 0 && attr->i != 1)
        return nt_refuse_attr(attr);
    if (rule->use & NT_USE_AXIS) {
        int axis;
        NT_TRY(nt_resolve_axis(attr->i, nt_input_type(node, 0)->rank, &axis));
        attr->i = axis;
    }
    return NT_OK;
}

static const nt_attr_rule *find_rule(const nt_op *op, const char *name)
{
    for (const nt_attr_rule *rule = op->attrs; rule && rule->attr.name; rule++) {
        if (strcmp(rule->attr.name, name) == 0)
            return rule;
    }
    return NULL;
}

/* Once this passes, the node has no more attributes than its operator has rules. */
static nt_status check_attr_names(const nt_ir_node *node)
{
    for (size_t i = 0; i < node->n_attrs; i++) {
        const char *name = node->attrs[i].name;
        if (!find_rule(node->op, name))
            return nt_fail(NT_ERR_UNSUPPORTED, "attribute '%s' is not supported", name);
        if (nt_attr_find(node->attrs, i, name))
            return nt_fail(NT_ERR_GRAPH, "attribute '%s' is given twice", name);
    }
    return NT_OK;
}

/* The new array has room for every rule, which nt_set_attr relies on. */
static nt_status normalise_attrs(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(check_attr_names(node));
    const nt_attr_rule *rules = node->op->attrs;
    if (!rules)
        return NT_OK;

    size_t n_rules = 0;
    while (rules[n_rules].attr.name)
        n_rules++;
    nt_attr *attrs = nt_arena_alloc(&graph->arena, n_rules, sizeof *attrs);
    if (!attrs)
        return NT_ERR_MEMORY;

    size_t count = node->n_attrs;
    for (size_t i = 0; i < count; i++)
        attrs[i] = node->attrs[i];
    for (const nt_attr_rule *rule = rules; rule->attr.name; rule++) {
        const nt_attr *given = nt_rule_attr(node, rule->attr.name);
        if (!given && rule->use & NT_USE_REQUIRED)
            return nt_fail(NT_ERR_GRAPH, "attribute '%s' is missing", rule->attr.name);
        if (!given && rule->use & NT_USE_OPTIONAL)
            continue;
        nt_attr *attr = given ? &attrs[given - node->attrs] : &attrs[count++];
        *attr = given ? *given : rule->attr;
        NT_TRY(normalise_attr(node, rule, attr));
    }
    node->attrs = attrs;
    node->n_attrs = count;
    return NT_OK;
}

static nt_status check_and_infer(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(check_arity(node));
    if (!(node->op->flags & NT_OP_CUSTOM)) {
        NT_TRY(check_dtypes(node));
        NT_TRY(normalise_attrs(graph, node));
    }
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (node->outputs[i])
            node->outputs[i]->elements = NULL;
    }

    /* Failed arithmetic gives 0, which the rule may have tripped over; so the pool's story comes first. */
    nt_status status = node->op->infer(graph, node);
    NT_TRY(nt_dim_pool_take_status(graph->dims));
    if (status == NT_OK && node->op->flags & NT_OP_MOVES_DATA)
        return nt_track_moves(graph, node);
    return status;
}

nt_status nt_op_infer(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_status status = check_and_infer(graph, node);
    if (status == NT_OK)
        return NT_OK;
    /* Callers name the op of the net, so ours is only news if it is another. */
    if (node->source && strcmp(node->source->type, node->op->name) == 0)
        return status;
    return nt_error_wrap(status, "%s", node->op->name);
}

static bool any_is_held(nt_ir_value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] && nt_dtype_is_held(values[i]->type.dtype))
            return true;
    }
    return false;
}

bool nt_node_is_interpreted(const nt_ir_node *node)
{
    return any_is_held(node->inputs, node->n_inputs) || any_is_held(node->outputs, node->n_outputs);
}

static void mark_outputs(nt_ir_node *node)
{
    bool are_constants = true;
    bool follow_shapes = true;
    for (size_t i = 0; i < node->n_inputs; i++) {
        const nt_ir_value *input = node->inputs[i];
        if (input && !input->is_constant) {
            are_constants = false;
            follow_shapes = follow_shapes && input->follows_shapes;
        }
    }

    uint32_t flags = node->op->flags;
    bool may_fold = !(flags & NT_OP_NEVER_FOLD);
    node->is_folded = may_fold && are_constants && !nt_node_is_interpreted(node);
    for (size_t i = 0; i < node->n_outputs; i++) {
        nt_ir_value *output = node->outputs[i];
        if (!output)
            continue;
        output->is_constant = node->is_folded;
        output->follows_shapes = may_fold && (follow_shapes || flags & NT_OP_READS_ONLY_SHAPE);
    }
}

nt_status nt_op_append(nt_ir_graph *graph, nt_ir_node *node)
{
    while (node->n_inputs > 0 && !node->inputs[node->n_inputs - 1])
        node->n_inputs--;
    while (node->n_outputs > 0 && !node->outputs[node->n_outputs - 1])
        node->n_outputs--;
    node->op_name = node->op->name;

    NT_TRY(nt_list_push(&graph->arena, &graph->nodes, node));
    for (size_t i = 0; i < node->n_outputs; i++) {
        if (node->outputs[i])
            node->outputs[i]->producer = node;
    }
    NT_TRY(nt_op_infer(graph, node));
    mark_outputs(node);
    return NT_OK;
}
