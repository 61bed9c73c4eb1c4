#include "formats/export_builder.h"

#include "base/error.h"

bool nt_build_check(nt_builder *b, nt_status status)
{
    if (b->status == NT_OK)
        b->status = status;
    return b->status == NT_OK;
}

static void *check_allocated(nt_builder *b, void *memory)
{
    return nt_build_check(b, memory ? NT_OK : NT_ERR_MEMORY) ? memory : NULL;
}

void *nt_build_alloc(nt_builder *b, size_t count, size_t size)
{
    return b->status == NT_OK ? check_allocated(b, nt_arena_alloc(b->writer.arena, count, size)) : NULL;
}

static void *copy_of(nt_builder *b, const void *items, size_t count, size_t size)
{
    if (b->status != NT_OK)
        return NULL;
    return check_allocated(b, nt_arena_copy(b->writer.arena, items, count, size));
}

/* No two made-up names end in the same number, so they can only meet the net's. */
const char *nt_build_name(nt_builder *b, const char *stem)
{
    while (b->status == NT_OK) {
        char *name = check_allocated(b, nt_arena_printf(b->writer.arena, "%s_%zu", stem, b->n_made_up++));
        if (name && !nt_name_map_get(b->taken, name))
            return name;
    }
    return "";
}

static nt_list write_attributes(nt_builder *b, const nt_build_spec *spec)
{
    nt_list attributes = { 0 };
    for (size_t i = 0; i < spec->n_attrs; i++) {
        nt_attr attr = spec->attrs[i];
        if (attr.kind == NT_ATTR_INTS)
            attr.ints = copy_of(b, attr.ints, attr.count, sizeof *attr.ints);
        if (b->status == NT_OK)
            nt_build_check(b, nt_onnx_add_attribute(&b->writer, &attributes, &attr));
    }
    return attributes;
}

void nt_build_into(nt_builder *b, nt_build_spec spec, const char *const *outputs, size_t n_outputs)
{
    nt_list attributes = write_attributes(b, &spec);
    const char **input_names = copy_of(b, spec.inputs, spec.n_inputs, sizeof *spec.inputs);
    const char **output_names = copy_of(b, outputs, n_outputs, sizeof *outputs);
    if (b->status != NT_OK)
        return;
    NtOnnx__Node *node =
        check_allocated(b, nt_message_append(b->writer.arena, &b->nodes, &nt_onnx__node__descriptor, NULL));
    if (!node)
        return;
    node->op_type = (char *)spec.op;
    NT_SET_LIST(node, input, nt_list_of(input_names, spec.n_inputs));
    NT_SET_LIST(node, output, nt_list_of(output_names, n_outputs));
    NT_SET_LIST(node, attribute, attributes);
}

const char *nt_build(nt_builder *b, nt_build_spec spec)
{
    const char *output = nt_build_name(b, spec.op);
    nt_build_into(b, spec, &output, 1);
    return output;
}

const char *nt_build_unary(nt_builder *b, const char *op, const char *x)
{
    return nt_build(b, (nt_build_spec){ .op = op, NT_NAMES(x) });
}

const char *nt_build_binary(nt_builder *b, const char *op, const char *x, const char *y)
{
    return nt_build(b, (nt_build_spec){ .op = op, NT_NAMES(x, y) });
}

const char *nt_build_cast(nt_builder *b, const char *x, nt_dtype dtype)
{
    return nt_build(b, (nt_build_spec){ .op = "Cast", NT_NAMES(x), NT_WITH(nt_attr_int("to", dtype)) });
}

void nt_build_initializer(nt_builder *b, const char *name, const nt_view *view)
{
    NtOnnx__Tensor *tensor = NULL;
    if (b->status == NT_OK && nt_build_check(b, nt_onnx_write_tensor(b->writer.arena, view, name, &tensor)))
        nt_build_check(b, nt_list_push(b->writer.arena, &b->initializers, tensor));
}

const char *nt_build_constant(nt_builder *b, nt_dtype dtype, int rank, const int64_t *dims, const void *data)
{
    nt_view view = { .struct_size = sizeof view, .dtype = dtype, .rank = rank };
    size_t size = 0;
    if (b->status != NT_OK || !nt_build_check(b, nt_shape_measure(dtype, rank, dims, &view.count, &size)))
        return "";
    view.dims = copy_of(b, dims, (size_t)rank, sizeof *dims);
    view.data = copy_of(b, data, size, 1);
    const char *name = nt_build_name(b, "constant");
    nt_build_initializer(b, name, &view);
    return name;
}

const char *nt_build_int64s(nt_builder *b, const int64_t *items, size_t count)
{
    return nt_build_constant(b, NT_INT64, 1, &(int64_t){ (int64_t)count }, items);
}

const char *nt_build_scalar(nt_builder *b, nt_dtype dtype, double number)
{
    max_align_t element = { 0 };
    nt_number_store(dtype, &element, 0, number);
    return nt_build_constant(b, dtype, 0, NULL, &element);
}

const char *nt_build_column(nt_builder *b, const char *vector, int rank)
{
    int64_t axes[NT_MAX_RANK] = { 0 };
    for (int axis = 1; axis < rank; axis++)
        axes[axis - 1] = axis;
    if (rank <= 1)
        return vector;
    return nt_build_binary(b, "Unsqueeze", vector, nt_build_int64s(b, axes, (size_t)rank - 1));
}
