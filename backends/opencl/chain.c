/* Writes `finish`, the function that takes the head's result through a step's chain and stores it. No name or
 * size of the model goes into the text, so layers of one kind share a kernel. */
#include <inttypes.h>

#include "backends/opencl/ops/op.h"

enum {
    CHANNEL_AXIS = 1,
    ATTRIBUTE_SIZE = 32
};

typedef struct writer {
    const nt_graph *graph;
    nt_cl_step *step;
    nt_cl_text body;
} writer;

/* An axis that may be 1 in some runs and full in others is a stretch by itself. */
static void find_stretches(nt_cl_operand *operand, const nt_value *result)
{
    const nt_value *value = operand->value;
    bool is_open = false;
    operand->is_whole = true;
    for (int axis = 0; axis < result->rank; axis++) {
        if (result->dims[axis] == 1)
            continue;
        int own = axis - operand->first_axis;
        bool is_broadcast = own < 0 || own >= value->rank || value->dims[own] == 1;
        bool is_full =
            !is_broadcast && (value->dims[own] != NT_UNKNOWN || nt_cl_sizes_agree(value, own, result, axis));
        if (!is_broadcast && !(is_open && is_full))
            operand->stretches[operand->n_stretches++].begin = axis;
        if (!is_broadcast)
            operand->stretches[operand->n_stretches - 1].end = axis + 1;
        is_open = is_full;
        operand->is_whole = operand->is_whole && is_full;
    }
    if (operand->is_whole)
        operand->n_stretches = 0;
}

static void write_input(writer *w, const nt_value *value, bool is_by_channel)
{
    nt_cl_step *step = w->step;
    for (size_t i = 0; i < step->n_nodes; i++) {
        if (value->producer && value->producer->index == step->nodes[i]) {
            nt_cl_append(&w->body, "v%zu", i);
            return;
        }
    }
    int first_axis = is_by_channel ? CHANNEL_AXIS : step->result->rank - value->rank;
    size_t i = 0;
    while (i < step->n_operands &&
           (step->operands[i].value != value || step->operands[i].first_axis != first_axis))
        i++;
    if (i == step->n_operands) {
        step->operands[step->n_operands++] = (nt_cl_operand){ .value = value, .first_axis = first_axis };
        find_stretches(&step->operands[i], step->result);
    }
    nt_cl_append(&w->body, "x%zu", i);
}

/* As bits, which no locale or rounding changes. Gives the length of "{name}". */
static size_t write_attribute(writer *w, const nt_node *node, const char *braced)
{
    char name[ATTRIBUTE_SIZE] = "";
    size_t length = strcspn(braced + 1, "}");
    memcpy(name, braced + 1, length);
    uint32_t bits = 0;
    memcpy(&bits, &nt_node_attr(node, name)->f, sizeof bits);
    nt_cl_append(&w->body, "as_float(0x%" PRIx32 "u)", bits);
    return length + 2;
}

/* A variadic op has a `round` for each input, in which $0 is the total so far and $1 that input. */
static void write_formula(writer *w, size_t position, const char *formula, size_t round)
{
    const nt_node *node = w->graph->nodes[w->step->nodes[position]];
    while (*formula) {
        size_t length = strcspn(formula, "$#{");
        if (length > 0) {
            nt_cl_append(&w->body, "%.*s", (int)length, formula);
        } else if (*formula == '{') {
            length = write_attribute(w, node, formula);
        } else {
            size_t input = (size_t)(formula[1] - '0');
            if (round > 0 && input == 0)
                nt_cl_append(&w->body, "v%zu", position);
            else
                write_input(w, node->inputs[round > 0 ? round : input], *formula == '#');
            length = 2;
        }
        formula += length;
    }
    nt_cl_append(&w->body, ";\n");
}

static void write_node(writer *w, size_t position)
{
    const nt_node *node = w->graph->nodes[w->step->nodes[position]];
    nt_cl_formula formula = nt_cl_formula_of(node);
    if (formula.fault)
        w->step->fault = formula.fault;
    nt_cl_append(&w->body, "    %s v%zu = ", nt_cl_type_name(node->outputs[0]->dtype), position);
    write_formula(w, position, formula.is_variadic ? "$0" : formula.text, 0);
    for (size_t round = 1; formula.is_variadic && round < node->n_inputs; round++) {
        nt_cl_append(&w->body, "    v%zu = ", position);
        write_formula(w, position, formula.text, round);
    }
}

/* nt_cl_pass_chain gives the arguments in this order. */
static void write_list(nt_cl_text *text, const nt_cl_step *step, bool has_types)
{
    const char *buffer = has_types ? "global uchar *" : "";
    const char *offset = has_types ? "ulong " : "";
    nt_cl_append(text, "%sout, %sout_offset", buffer, offset);
    for (size_t i = 0; i < step->n_operands; i++) {
        nt_cl_append(text, ", %sin%zu, %sin%zu_offset", buffer, i, offset, i);
        for (size_t k = 0; k < step->operands[i].n_stretches; k++)
            nt_cl_append(text, ", %sin%zu_stretch%zu", has_types ? "nt_cl_stretch " : "", i, k);
    }
    if (step->fault)
        nt_cl_append(text, ", %sfault, %sfault_offset, %sstep", buffer, offset, has_types ? "uint " : "");
    nt_cl_append(text, "\n");
}

static void write_load(nt_cl_text *text, const nt_cl_operand *operand, size_t i)
{
    const char *type = nt_cl_type_name(operand->value->dtype);
    nt_cl_append(text, "    uint at%zu = %s", i, operand->is_whole ? "index" : "0");
    for (size_t k = 0; k < operand->n_stretches; k++)
        nt_cl_append(text, " + along(in%zu_stretch%zu, index)", i, k);
    if (operand->value->dtype == NT_FLOAT16)
        nt_cl_append(text, ";\n    float x%zu = vload_half(at%zu, ELEMENTS(half, in%zu));\n", i, i, i);
    else
        nt_cl_append(text, ";\n    %s x%zu = ELEMENTS(%s, in%zu)[at%zu];\n", type, i, type, i, i);
}

static void write_store(nt_cl_text *text, const nt_cl_step *step)
{
    size_t last = step->n_nodes - 1;
    if (step->result->dtype == NT_FLOAT16)
        nt_cl_append(text, "    vstore_half_rte(v%zu, index, ELEMENTS(half, out));\n", last);
    else
        nt_cl_append(text, "    ELEMENTS(%s, out)[index] = v%zu;\n", nt_cl_type_name(step->result->dtype),
                     last);
}

nt_status nt_cl_build_with_chain(nt_cl_compiler *c, nt_cl_step *step, const char *file)
{
    writer w = { c->program->graph, step, { .arena = &c->arena } };
    for (size_t i = 0; i < step->n_nodes; i++)
        write_node(&w, i);
    if (w.body.has_failed)
        return NT_ERR_MEMORY;

    nt_cl_text text = { .arena = &c->arena };
    nt_cl_append(&text, "#line 1 \"chain\"\n#define CHAIN_PARAMETERS ");
    write_list(&text, step, true);
    nt_cl_append(&text, "#define CHAIN_ARGUMENTS ");
    write_list(&text, step, false);
    nt_cl_append(&text, "void finish(float head, uint index, CHAIN_PARAMETERS)\n{\n");
    for (size_t i = 0; i < step->n_operands; i++)
        write_load(&text, &step->operands[i], i);
    nt_cl_append(&text, "%s", w.body.data);
    write_store(&text, step);
    nt_cl_append(&text, "}\n");
    return text.has_failed ? NT_ERR_MEMORY : nt_cl_build(c, text.data, file, &step->kernel);
}
