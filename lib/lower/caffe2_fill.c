/* Caffe2's fills, which make the weights of an init net. */
#include <math.h>

#include "base/random.h"
#include "lower/caffe2.h"

/* The argument `shape`; or else the first input's shape or contents, and then `extra_shape`. */
static nt_ir_value *emit_fill_shape(nt_lower *l)
{
    nt_axis_list shape = nt_lower_axis_list(l, "shape");
    nt_axis_list extra = nt_lower_axis_list(l, "extra_shape");
    bool input_is_shape = nt_lower_int(l, "input_as_shape", 0) != 0;
    if (l->op->n_inputs == 0) {
        if (extra.count > 0 || input_is_shape)
            nt_lower_fail(l, NT_ERR_GRAPH, "'extra_shape' and 'input_as_shape' need an input");
        for (size_t i = 0; i < shape.count; i++) {
            if (shape.items[i] < 0)
                nt_lower_fail(l, NT_ERR_GRAPH, "'shape' holds the size %lld", (long long)shape.items[i]);
        }
        return nt_lower_int64s(l, shape.items, shape.count);
    }
    if (shape.count > 0)
        nt_lower_fail(l, NT_ERR_GRAPH, "has both an input and the argument 'shape'");
    nt_ir_value *x = nt_lower_input(l, 0);
    nt_ir_value *parts[2] = { input_is_shape ? nt_emit_cast(l, x, NT_INT64) : nt_emit_shape(l, x) };
    if (extra.count == 0)
        return parts[0];
    parts[1] = nt_lower_int64s(l, extra.items, extra.count);
    return nt_emit_concat(l, parts, 2, 0);
}

/* For the fills whose contents are made now. Returns the number of elements. */
static size_t read_fixed_shape(nt_lower *l, nt_axis_list *shape)
{
    size_t count = 0;
    if (nt_lower_known_list(l, emit_fill_shape(l), shape)) {
        nt_lower_check(l, nt_shape_measure(NT_FLOAT32, (int)shape->count, shape->items, &count, NULL));
        return count;
    }
    if (nt_lower_int(l, "input_as_shape", 0))
        nt_lower_data(l, 0);
    nt_lower_needs_sizes(l, "its result");
    return 0;
}

/* Whether an argument gives numbers of this type as floats, and not as ints. */
static bool is_given_as_floats(nt_dtype dtype)
{
    return dtype == NT_FLOAT32 || dtype == NT_FLOAT64 || dtype == NT_FLOAT16;
}

static void check_ints_fit(nt_lower *l, const char *name, const int64_t *items, size_t count, nt_dtype dtype)
{
    size_t bits = dtype == NT_BOOL ? 1 : nt_dtype_describe(dtype).bits;
    if (bits >= 64)
        return;
    int64_t range = (int64_t)1 << bits;
    bool is_signed = dtype == NT_INT8 || dtype == NT_INT16 || dtype == NT_INT32;
    int64_t least = is_signed ? -range / 2 : 0;
    for (size_t i = 0; i < count && l->status == NT_OK; i++) {
        if (items[i] < least || items[i] >= least + range)
            nt_lower_fail(l, NT_ERR_GRAPH, "'%s' holds %lld, which does not fit in %s", name,
                          (long long)items[i], nt_dtype_name(dtype));
    }
}

/* The tensor that holds the argument `values`, if it has one. */
static nt_tensor *storage_of_values(nt_lower *l)
{
    const nt_net_op *op = l->op;
    const nt_attr *values = nt_lower_attr(l, "values");
    if (!values || !op->detail || !op->detail->attr_storage)
        return NULL;
    return op->detail->attr_storage[values - op->attrs];
}

/* Makes a constant of a new tensor, and gives up the caller's reference to it. */
static nt_ir_value *adopt_tensor(nt_lower *l, nt_tensor *tensor)
{
    nt_ir_value *value = nt_lower_tensor(l, tensor);
    nt_tensor_release(tensor);
    return value;
}

static void lower_given_tensor_fill(nt_lower *l)
{
    nt_lower_expect_inputs(l, 0, 1);
    nt_dtype dtype = *(const nt_dtype *)l->variant;
    if (dtype == NT_FLOAT32)
        dtype = nt_lower_caffe2_dtype(l, "dtype", dtype);
    else
        nt_lower_attr(l, "dtype"); /* the typed fills ignore it */

    nt_dtype stored = is_given_as_floats(dtype) ? NT_FLOAT32 : NT_INT64;
    size_t count = 0;
    const void *values = NULL;
    if (stored == NT_FLOAT32) {
        values = nt_lower_floats(l, "values", &count);
    } else {
        values = nt_lower_ints(l, "values", &count);
        check_ints_fit(l, "values", values, count, dtype);
    }
    nt_axis_list shape;
    size_t needed = read_fixed_shape(l, &shape);
    int rank = (int)shape.count;
    if (count != needed)
        nt_lower_fail(l, NT_ERR_GRAPH, "'values' has %zu numbers, but the shape %s needs %zu", count,
                      nt_shape_format(rank, shape.items).text, needed);
    if (l->status != NT_OK)
        return;

    nt_tensor *storage = storage_of_values(l);
    nt_tensor *alias = NULL;
    if (!storage)
        nt_lower_output(l, 0,
                        nt_emit_cast(l, nt_lower_constant(l, stored, rank, shape.items, values), dtype));
    else if (nt_lower_check(l, nt_tensor_alias(storage, stored, rank, shape.items, &alias)))
        nt_lower_output(l, 0, nt_emit_cast(l, adopt_tensor(l, alias), dtype));
}

/* `values` is a list of one string, or as Int8GivenTensorFill has it, the string itself. */
static void lower_byte_string_fill(nt_lower *l)
{
    nt_lower_expect_inputs(l, 0, 1);
    nt_lower_attr(l, "dtype"); /* it can only say STRING */
    const nt_attr *values = nt_lower_attr(l, "values");
    nt_axis_list shape;
    size_t needed = read_fixed_shape(l, &shape);
    int rank = (int)shape.count;
    nt_string bytes = { "", 0 };
    if (values && values->kind == NT_ATTR_STRING)
        bytes = (nt_string){ values->s, values->count };
    else if (values && values->kind == NT_ATTR_STRINGS && values->count == 1)
        bytes = values->strings[0];
    else
        nt_lower_fail(l, NT_ERR_GRAPH, "'values' must be a string, or a list of one string");
    if (bytes.size != needed)
        nt_lower_fail(l, NT_ERR_GRAPH, "'values' has %zu bytes, but the shape %s needs %zu", bytes.size,
                      nt_shape_format(rank, shape.items).text, needed);
    else
        nt_lower_output(l, 0, nt_lower_constant(l, NT_UINT8, rank, shape.items, bytes.data));
}

/* ConstantFill's value: its second input, or else its argument. */
static nt_ir_value *emit_fill_value(nt_lower *l)
{
    const nt_attr *value = nt_lower_attr(l, "value");
    nt_dtype dtype =
        nt_lower_caffe2_dtype(l, "dtype", value && value->kind == NT_ATTR_INT ? NT_INT64 : NT_FLOAT32);
    nt_ir_value *operand = nt_lower_optional(l, 1);
    if (operand)
        return nt_emit_cast(l, nt_emit_reshape_to(l, operand, NULL, 0), dtype);
    if (is_given_as_floats(dtype))
        return nt_lower_scalar(l, dtype, nt_lower_float(l, "value", 0));
    int64_t number = nt_lower_int(l, "value", 0);
    check_ints_fit(l, "value", &number, 1, dtype);
    return nt_emit_cast(l, nt_lower_constant(l, NT_INT64, 0, NULL, &number), dtype);
}

static void lower_constant_fill(nt_lower *l)
{
    nt_lower_expect_inputs(l, 0, 2);
    nt_ir_value *value = emit_fill_value(l);
    nt_lower_output(l, 0, nt_emit_binary(l, "Expand", value, emit_fill_shape(l)));
}

/* FNV-1a. Seeding by name gives a weight the same numbers on every load, wherever its op stands. */
static uint64_t seed_from_name(const char *name)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (; *name; name++)
        hash = (hash ^ (unsigned char)*name) * 0x100000001b3U;
    return hash;
}

/* A distribution is a standard one, stretched and shifted. */
typedef struct distribution {
    bool is_normal; /* or else uniform on [0, 1) */
    double scale;
    double offset;
} distribution;

static void draw(distribution from, uint64_t seed, float *numbers, size_t count)
{
    for (size_t i = 0; i < count; i += 2) {
        double pair[2];
        if (from.is_normal) {
            nt_random_normals(&seed, pair);
        } else {
            pair[0] = nt_random_unit(&seed);
            pair[1] = nt_random_unit(&seed);
        }
        numbers[i] = (float)(pair[0] * from.scale + from.offset);
        if (i + 1 < count)
            numbers[i + 1] = (float)(pair[1] * from.scale + from.offset);
    }
}

static void lower_random_fill(nt_lower *l, distribution (*describe)(nt_lower *l, const nt_axis_list *shape))
{
    if (!l->is_init_net)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "a random fill is supported only in an init net");
    nt_lower_attr(l, "dtype"); /* they make floats whatever it says */
    nt_axis_list shape;
    size_t count = read_fixed_shape(l, &shape);
    if (l->status != NT_OK || l->op->n_outputs == 0)
        return;
    distribution from = describe(l, &shape);
    nt_tensor *tensor = NULL;
    const nt_allocator *allocator = &l->graph->arena.allocator;
    if (l->status != NT_OK ||
        !nt_lower_check(l, nt_tensor_new(allocator, NT_FLOAT32, (int)shape.count, shape.items, &tensor)))
        return;
    draw(from, seed_from_name(l->op->outputs[0]), tensor->view.data, count);
    nt_lower_output(l, 0, adopt_tensor(l, tensor));
}

static distribution describe_gaussian(nt_lower *l, const nt_axis_list *shape)
{
    (void)shape;
    float mean = nt_lower_float(l, "mean", 0);
    return (distribution){ .is_normal = true, .scale = nt_lower_float(l, "std", 1), .offset = mean };
}

static distribution describe_uniform(nt_lower *l, const nt_axis_list *shape)
{
    (void)shape;
    float least = nt_lower_float(l, "min", 0);
    float most = nt_lower_float(l, "max", 1);
    bool are_inputs = l->op->n_inputs == 3;
    if (are_inputs) {
        nt_caffe2_read_floats(l, 1, &least, 1);
        nt_caffe2_read_floats(l, 2, &most, 1);
    }
    if (!(least < most) && !(are_inputs && least == most))
        nt_lower_fail(l, NT_ERR_GRAPH, "'min' must be less than 'max'");
    return (distribution){ .scale = (double)most - least, .offset = least };
}

/* The number of elements for each index of `axis`; 1 if there are none. */
static double fan_across(nt_lower *l, const nt_axis_list *shape, size_t axis)
{
    if (axis >= shape->count)
        nt_lower_fail(l, NT_ERR_SHAPE, "the shape has rank %zu, and needs at least %zu", shape->count,
                      axis + 1);
    double fan = 1;
    for (size_t i = 0; i < shape->count; i++) {
        if (i != axis && shape->items[i] > 0)
            fan *= (double)shape->items[i];
    }
    return fan;
}

static distribution describe_xavier(nt_lower *l, const nt_axis_list *shape)
{
    double limit = sqrt(3 / fan_across(l, shape, 0));
    return (distribution){ .scale = 2 * limit, .offset = -limit };
}

static distribution describe_msra(nt_lower *l, const nt_axis_list *shape)
{
    return (distribution){ .is_normal = true, .scale = sqrt(2 / fan_across(l, shape, 1)) };
}

static void lower_gaussian_fill(nt_lower *l)
{
    nt_lower_expect_inputs(l, 0, 1);
    lower_random_fill(l, describe_gaussian);
}

static void lower_uniform_fill(nt_lower *l)
{
    if (l->op->n_inputs != 3)
        nt_lower_expect_inputs(l, 0, 1);
    lower_random_fill(l, describe_uniform);
}

static void lower_xavier_fill(nt_lower *l)
{
    nt_lower_expect_inputs(l, 0, 1);
    lower_random_fill(l, describe_xavier);
}

static void lower_msra_fill(nt_lower *l)
{
    nt_lower_expect_inputs(l, 0, 1);
    lower_random_fill(l, describe_msra);
}

static const nt_lowering lowerings[] = {
    { "ConstantFill", lower_constant_fill, NULL },
    { "GaussianFill", lower_gaussian_fill, NULL },
    { "GivenTensorBoolFill", lower_given_tensor_fill, &(const nt_dtype){ NT_BOOL } },
    { "GivenTensorByteStringToUInt8Fill", lower_byte_string_fill, NULL },
    { "GivenTensorDoubleFill", lower_given_tensor_fill, &(const nt_dtype){ NT_FLOAT64 } },
    { "GivenTensorFill", lower_given_tensor_fill, &(const nt_dtype){ NT_FLOAT32 } },
    { "GivenTensorInt64Fill", lower_given_tensor_fill, &(const nt_dtype){ NT_INT64 } },
    { "GivenTensorIntFill", lower_given_tensor_fill, &(const nt_dtype){ NT_INT32 } },
    { "MSRAFill", lower_msra_fill, NULL },
    { "UniformFill", lower_uniform_fill, NULL },
    { "XavierFill", lower_xavier_fill, NULL },
};

const nt_lowering_table nt_caffe2_fill_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
