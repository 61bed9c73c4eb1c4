/* Running a lowering, and the calls with which it reads operands and adds nodes. */
#include "lower/lower.h"

#include "base/error.h"

void nt_lower_fail(nt_lower *l, nt_status status, const char *format, ...)
{
    if (l->status != NT_OK)
        return;
    char message[NT_MESSAGE_SIZE];
    nt_text_buffer buffer = nt_text_begin(message, sizeof message);
    va_list arguments;
    va_start(arguments, format);
    nt_text_append_list(&buffer, format, arguments);
    va_end(arguments);
    l->status = nt_fail(status, "%s", message);
}

bool nt_lower_check(nt_lower *l, nt_status status)
{
    if (l->status == NT_OK)
        l->status = status;
    return l->status == NT_OK;
}

static void *check_allocated(nt_lower *l, void *memory)
{
    return nt_lower_check(l, memory ? NT_OK : NT_ERR_MEMORY) ? memory : NULL;
}

void *nt_lower_alloc(nt_lower *l, size_t count, size_t size)
{
    return l->status == NT_OK ? check_allocated(l, nt_arena_alloc(&l->graph->arena, count, size)) : NULL;
}

static void *copy_of(nt_lower *l, const void *items, size_t count, size_t size)
{
    return l->status == NT_OK ? check_allocated(l, nt_arena_copy(&l->graph->arena, items, count, size))
                              : NULL;
}

static nt_ir_value *new_value(nt_lower *l)
{
    return l->status == NT_OK ? check_allocated(l, nt_ir_value_create(l->graph)) : NULL;
}

nt_ir_value *nt_lower_optional(nt_lower *l, size_t index)
{
    return index < l->op->n_inputs ? l->inputs[index] : NULL;
}

nt_ir_value *nt_lower_input(nt_lower *l, size_t index)
{
    nt_ir_value *input = nt_lower_optional(l, index);
    if (!input)
        nt_lower_fail(l, NT_ERR_GRAPH, "input %zu is missing", index);
    return input ? input : &l->stand_in;
}

void nt_lower_needs_sizes(nt_lower *l, const char *what)
{
    if (l->status == NT_OK)
        l->graph->needs_sizes = true;
    nt_lower_fail(l, NT_ERR_UNSUPPORTED, "the size of %s is not known before a run", what);
}

const nt_view *nt_lower_data(nt_lower *l, size_t index)
{
    nt_ir_value *input = nt_lower_optional(l, index);
    const nt_view *view = NULL;
    if (!input || l->status != NT_OK)
        return NULL;
    if (input->is_constant)
        return nt_lower_check(l, nt_ir_value_pin(input, &view)) ? view : NULL;
    l->graph->needs_sizes = true;
    l->needed_data |= NT_OPERAND(index);
    nt_lower_fail(l, NT_ERR_UNSUPPORTED, "the data of input %zu is not known before a run", index);
    return NULL;
}

const nt_quantization *nt_lower_quantization(nt_lower *l, size_t index)
{
    const nt_ir_value *input = nt_lower_input(l, index);
    if (l->status != NT_OK || input->type.quantization)
        return input->type.quantization;
    l->graph->needs_sizes = !input->is_constant && !input->producer;
    bool is_foreign = input->producer && !input->producer->op; /* whoever runs that op may know them */
    nt_lower_fail(l, l->graph->needs_sizes || is_foreign ? NT_ERR_UNSUPPORTED : NT_ERR_SHAPE,
                  "input '%s' has no scale and zero point", l->op->inputs[index]);
    return NULL;
}

void nt_lower_expect_inputs(nt_lower *l, size_t least, size_t most)
{
    size_t count = l->op->n_inputs;
    if (count < least)
        nt_lower_fail(l, NT_ERR_GRAPH, "has %zu inputs, but needs at least %zu", count, least);
    if (count > most)
        nt_lower_fail(l, NT_ERR_GRAPH, "has %zu inputs, but takes at most %zu", count, most);
}

bool nt_lower_wants(const nt_lower *l, size_t index)
{
    return index == 0 || (index < l->op->n_outputs && l->is_read[index]);
}

void nt_lower_output(nt_lower *l, size_t index, nt_ir_value *value)
{
    if (l->status == NT_OK && index < l->op->n_outputs)
        l->outputs[index] = value;
}

int nt_lower_axis(nt_lower *l, int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    nt_lower_fail(l, NT_ERR_SHAPE, "axis %lld is out of range for rank %d", (long long)axis, rank);
    return 0;
}

nt_ir_value *nt_lower_tensor(nt_lower *l, nt_tensor *tensor)
{
    nt_ir_value *value = new_value(l);
    return value && nt_lower_check(l, nt_ir_value_set_constant(value, tensor)) ? value : &l->stand_in;
}

nt_ir_value *nt_lower_constant(nt_lower *l, nt_dtype dtype, int rank, const int64_t *dims, const void *data)
{
    nt_view view = { .dtype = dtype, .rank = rank, .dims = dims, .data = (void *)data };
    nt_ir_value *value = new_value(l);
    bool is_made = value && nt_lower_check(l, nt_shape_measure(dtype, rank, dims, &view.count, NULL)) &&
                   nt_lower_check(l, nt_ir_value_copy_constant(value, &view));
    return is_made ? value : &l->stand_in;
}

nt_ir_value *nt_lower_int64s(nt_lower *l, const int64_t *items, size_t count)
{
    return nt_lower_constant(l, NT_INT64, 1, &(int64_t){ (int64_t)count }, items);
}

nt_ir_value *nt_lower_scalar(nt_lower *l, nt_dtype dtype, double number)
{
    if (!nt_dtype_in(dtype, NT_CONVERTIBLE))
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "type %s is not supported", nt_dtype_name(dtype));
    max_align_t element = { 0 };
    nt_number_store(dtype, &element, 0, number);
    return nt_lower_constant(l, dtype, 0, NULL, &element);
}

static const nt_attr *copy_attrs(nt_lower *l, const nt_emit_spec *spec)
{
    nt_attr *attrs = copy_of(l, spec->attrs, spec->n_attrs, sizeof *attrs);
    for (size_t i = 0; attrs && i < spec->n_attrs; i++) {
        nt_attr *attr = &attrs[i];
        if (attr->kind == NT_ATTR_INTS)
            attr->ints = copy_of(l, attr->ints, attr->count, sizeof *attr->ints);
        else if (attr->kind == NT_ATTR_FLOATS)
            attr->floats = copy_of(l, attr->floats, attr->count, sizeof *attr->floats);
    }
    return attrs;
}

void nt_emit_many(nt_lower *l, nt_emit_spec spec, const bool *wanted, nt_ir_value **outputs, size_t n_outputs)
{
    nt_ir_node node = { .op = nt_op_find(spec.op),
                        .n_inputs = spec.n_inputs,
                        .n_outputs = n_outputs,
                        .n_attrs = spec.n_attrs,
                        .source = l->op };
    if (!node.op)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "there is no core operator %s", spec.op);
    for (size_t i = 0; i < n_outputs; i++)
        outputs[i] = !wanted || wanted[i] ? new_value(l) : NULL;
    node.inputs = copy_of(l, spec.inputs, spec.n_inputs, sizeof(nt_ir_value *));
    node.outputs = copy_of(l, outputs, n_outputs, sizeof(nt_ir_value *));
    node.attrs = copy_attrs(l, &spec);
    nt_ir_node *added = copy_of(l, &node, 1, sizeof node);
    if (added && nt_lower_check(l, nt_op_append(l->graph, added)))
        return;
    for (size_t i = 0; i < n_outputs; i++)
        outputs[i] = !wanted || wanted[i] ? &l->stand_in : NULL;
}

nt_ir_value *nt_emit(nt_lower *l, nt_emit_spec spec)
{
    nt_ir_value *output = NULL;
    nt_emit_many(l, spec, NULL, &output, 1);
    return output;
}

nt_ir_value *nt_emit_unary(nt_lower *l, const char *op, nt_ir_value *x)
{
    return nt_emit(l, (nt_emit_spec){ .op = op, NT_INPUTS(x) });
}

nt_ir_value *nt_emit_binary(nt_lower *l, const char *op, nt_ir_value *a, nt_ir_value *b)
{
    return nt_emit(l, (nt_emit_spec){ .op = op, NT_INPUTS(a, b) });
}

static void check_all_was_lowered(nt_lower *l, nt_format format)
{
    for (size_t i = 0; i < l->op->n_attrs; i++) {
        const char *name = l->op->attrs[i].name;
        if (!l->attr_was_read[i] && !(format == NT_FORMAT_CAFFE2 && nt_caffe2_attr_is_inert(name)))
            nt_lower_fail(l, NT_ERR_UNSUPPORTED, "attribute '%s' is not supported", name);
    }
    for (size_t i = 0; i < l->op->n_outputs; i++) {
        if (nt_lower_wants(l, i) && !l->outputs[i])
            nt_lower_fail(l, NT_ERR_UNSUPPORTED, "output %zu is not supported", i);
    }
}

static bool are_constants(nt_ir_value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (values[i] && !values[i]->is_constant)
            return false;
    }
    return true;
}

/* An op that runs must write each of its outputs, or a cut could not hand them on. */
static void give_outputs_producers(nt_lower *l, size_t first_value)
{
    bool *is_taken = nt_lower_alloc(l, l->graph->values.count - first_value, sizeof *is_taken);
    for (size_t i = 0; is_taken && i < l->op->n_outputs; i++) {
        nt_ir_value *value = l->outputs[i];
        if (!value)
            continue;
        if (!value->is_constant && value->id >= first_value && !is_taken[value->id - first_value]) {
            is_taken[value->id - first_value] = true;
            continue;
        }
        nt_ir_value *copy = nt_emit_unary(l, "Identity", value);
        size_t count = 0;
        if (l->status != NT_OK ||
            !nt_lower_check(l, nt_ir_value_elements(value, NT_MAX_TRACKED, &copy->elements, &count)))
            return;
        copy->type.quantization = value->type.quantization;
        copy->is_constant = false;
        copy->producer->is_folded = false;
        l->outputs[i] = copy;
    }
}

nt_status nt_lower_op(nt_lower *l, nt_format format)
{
    const nt_lowering *lowering = NULL;
    NT_TRY(nt_lowering_of(l->op, format, &lowering));
    return nt_lower_with(l, lowering, format);
}

nt_status nt_lower_with(nt_lower *l, const nt_lowering *lowering, nt_format format)
{
    static const nt_dim no_dims[NT_MAX_RANK];
    const nt_net_op *op = l->op;
    if (op->n_outputs == 0)
        return nt_fail(NT_ERR_GRAPH, "has no outputs");

    size_t first_value = l->graph->values.count;
    l->status = NT_OK;
    l->variant = lowering->variant;
    l->stand_in = (nt_ir_value){ .graph = l->graph, .type = { .dtype = NT_FLOAT32, .dims = no_dims } };
    l->outputs = nt_lower_alloc(l, op->n_outputs, sizeof(nt_ir_value *));
    l->attr_was_read = nt_lower_alloc(l, op->n_attrs, sizeof *l->attr_was_read);
    NT_TRY(l->status);

    lowering->lower(l);
    check_all_was_lowered(l, format);
    if (l->status == NT_OK &&
        !(are_constants(l->inputs, op->n_inputs) && are_constants(l->outputs, op->n_outputs)))
        give_outputs_producers(l, first_value);
    return l->status;
}
