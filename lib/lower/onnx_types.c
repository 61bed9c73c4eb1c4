/* ONNX's ops on strings, sequences and optionals. */
#include "lower/onnx.h"

static void pass_on(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, 1);
    nt_ir_value *x = nt_lower_input(l, 0);
    const char *op = nt_dtype_is_container(x->type.dtype) ? "ContainerIdentity" : "Identity";
    nt_lower_output(l, 0, nt_emit_unary(l, op, x));
}

/* An empty optional fits any type, so the one that it states adds nothing. */
static void lower_optional(nt_lower *l)
{
    nt_lower_attr(l, "type");
    nt_onnx_forward_as_is(l);
}

/* To these two, any other value is an optional that holds it. */
static void lower_get_element(nt_lower *l)
{
    if (nt_lower_input(l, 0)->type.dtype == NT_OPTIONAL)
        nt_onnx_forward_as_is(l);
    else
        pass_on(l);
}

static void lower_has_element(nt_lower *l)
{
    nt_lower_expect_inputs(l, 0, 1);
    const nt_ir_value *x = nt_lower_optional(l, 0);
    if (x && x->type.dtype == NT_OPTIONAL)
        nt_onnx_forward_as_is(l);
    else
        nt_lower_output(l, 0, nt_lower_scalar(l, NT_BOOL, x != NULL));
}

static const nt_onnx_forms get_element = { .current = lower_get_element };
static const nt_onnx_forms has_element = { .current = lower_has_element };
static const nt_onnx_forms identity = { .current = pass_on };
static const nt_onnx_forms optional = { .current = lower_optional };

static const nt_lowering lowerings[] = {
    { "ConcatFromSequence", nt_onnx_lower, NULL },
    { "Identity", nt_onnx_lower, &identity },
    { "Optional", nt_onnx_lower, &optional },
    { "OptionalGetElement", nt_onnx_lower, &get_element },
    { "OptionalHasElement", nt_onnx_lower, &has_element },
    { "RegexFullMatch", nt_onnx_lower, NULL },
    { "SequenceAt", nt_onnx_lower, NULL },
    { "SequenceConstruct", nt_onnx_lower, NULL },
    { "SequenceEmpty", nt_onnx_lower, NULL },
    { "SequenceErase", nt_onnx_lower, NULL },
    { "SequenceInsert", nt_onnx_lower, NULL },
    { "SequenceLength", nt_onnx_lower, NULL },
    { "SplitToSequence", nt_onnx_lower, NULL },
    { "StringConcat", nt_onnx_lower, NULL },
    { "StringNormalizer", nt_onnx_lower, NULL },
    { "StringSplit", nt_onnx_lower, NULL },
    { "TfIdfVectorizer", nt_onnx_lower, NULL },
};

const nt_lowering_table nt_onnx_type_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
