#include "tests/support/random_graph.h"

#include <inttypes.h>

#include "base/context.h"
#include "base/error.h"
#include "tests/support/random.h"

enum {
    NEWEST_OPSET = 27,
    TRIES_TO_LINK = 20
};

/* One case, fitted to the graph so far. */
typedef struct step {
    nt_form form;
    nt_form_sizes sizes;
    random_value *links[NT_FORM_MAX_ITEMS]; /* NULL for an operand that is made afresh */
    size_t n_links;
} step;

static size_t below(random_graph *g, size_t count)
{
    return random_below(&g->random, count);
}

size_t count_cases(void)
{
    size_t count = 1;
    while (nt_case_at(count))
        count++;
    return count;
}

static const char *new_name(random_graph *g, const char *kind)
{
    return nt_arena_printf(&g->arena, "%s%zu", kind, g->n_names++);
}

/* Whether the last bit of an operand may change the result by much more than that. */
static bool is_abrupt(const nt_case *c)
{
    static const char *const abrupt[] = { "ArgMax",          "ArgMin",
                                          "BitCast",         "Cast",
                                          "CastLike",        "Ceil",
                                          "Equal",           "Floor",
                                          "Greater",         "GreaterOrEqual",
                                          "Hardmax",         "Less",
                                          "LessOrEqual",     "Mod",
                                          "NonZero",         "Round",
                                          "Shrink",          "Sign",
                                          "ThresholdedRelu", "TopK",
                                          "Unique",          "NonMaxSuppression",
                                          "GridSample" };
    for (size_t i = 0; i < sizeof abrupt / sizeof abrupt[0]; i++) {
        if (nt_case_covers(c, abrupt[i]))
            return true;
    }
    return c->flags & NT_CASE_ROUNDS;
}

/* The usual range only keeps numbers modest. Any other may end where the op is steep, as Acosh is at 1. */
static bool lies_in_range(const random_value *value, const nt_form_operand *operand)
{
    const nt_view *view = nt_tensor_view(value->tensor);
    bool is_usual = operand->low == -1 && operand->high == 1;
    double margin = is_usual ? -3 : (operand->high - operand->low) / 100;
    if (value->is_exact)
        margin = 0;
    for (size_t i = 0; i < view->count; i++) {
        double number = nt_number_load(view->dtype, view->data, i);
        if (!(number >= operand->low + margin && number <= operand->high - margin))
            return false;
    }
    return true;
}

/* Sizes the step's open symbols from the value, if it can be that operand. */
static bool try_link(step *s, size_t index, random_value *value)
{
    const nt_form_operand *operand = &s->form.operands[index];
    const nt_view *view = nt_tensor_view(value->tensor);
    if (!value->may_be_read || (!value->is_exact && is_abrupt(s->form.source)))
        return false;
    if (view->dtype != operand->dtype || view->rank != operand->rank || view->count == 0)
        return false;
    nt_form_sizes sizes = s->sizes;
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t wanted = operand->dims[axis];
        if (wanted < 0 && sizes.of[-1 - wanted] == NT_UNKNOWN)
            sizes.of[-1 - wanted] = view->dims[axis];
        if (view->dims[axis] != (wanted < 0 ? sizes.of[-1 - wanted] : wanted))
            return false;
    }
    if (!lies_in_range(value, operand))
        return false;
    s->sizes = sizes;
    s->links[index] = value;
    s->n_links++;
    return true;
}

static nt_dtype choose_dtype(random_graph *g, const nt_case *c)
{
    nt_dtype dtype = below(g, 4) > 0 ? NT_FLOAT32 : NT_UNDEFINED;
    while (dtype == NT_UNDEFINED || !nt_dtype_in(dtype, c->dtypes))
        dtype = (nt_dtype)below(g, NT_BFLOAT16 + 1);
    return dtype;
}

static nt_status fit_case(random_graph *g, const nt_case *c, step *s)
{
    static const size_t largest[NT_FORM_SYMBOLS] = { 6, 40, 12 };
    *s = (step){ .sizes = { { NT_UNKNOWN, NT_UNKNOWN, NT_UNKNOWN } } };
    NT_TRY(nt_form_parse(&g->arena, c, choose_dtype(g, c), &s->form));
    for (size_t i = 0; i < s->form.n_operands && !(c->flags & NT_CASE_QUANTIZED); i++) {
        const nt_form_operand *operand = &s->form.operands[i];
        if (operand->is_omitted || operand->is_weight || operand->n_elements > 0)
            continue;
        for (size_t v = g->n_results; v > 0 && !s->links[i]; v--) {
            if (below(g, 4) > 0)
                try_link(s, i, &g->results[v - 1]);
        }
    }
    for (size_t i = 0; i < NT_FORM_SYMBOLS; i++) {
        if (s->sizes.of[i] == NT_UNKNOWN)
            s->sizes.of[i] = 1 + (int64_t)below(g, largest[i]);
    }
    return NT_OK;
}

/* Some of the sizes that the case leaves open are declared as symbols. */
static const char *declared_shape(random_graph *g, const nt_form_operand *operand, const nt_view *view)
{
    const char *text = "";
    for (int axis = 0; axis < view->rank && text; axis++) {
        const char *prefix = operand->dims[axis] < 0 && below(g, 2) == 0 ? "size" : "";
        text = nt_arena_printf(&g->arena, "%s%s%" PRId64 ",", text, prefix, view->dims[axis]);
    }
    return text ? nt_arena_printf(&g->arena, "%s%s", text, nt_dtype_name(view->dtype)) : NULL;
}

static nt_status add_input(random_graph *g, const char *name, const nt_form_operand *operand,
                           nt_tensor *tensor)
{
    const nt_view *view = nt_tensor_view(tensor);
    const char *shape = declared_shape(g, operand, view);
    const char *hint = shape ? nt_arena_printf(&g->arena, "%s:%s", name, shape) : NULL;
    g->hint_lines = hint ? nt_arena_printf(&g->arena, "%s%s\n", g->hint_lines, hint) : NULL;
    NT_TRY(g->hint_lines ? nt_shape_hints_parse(g->hints, hint) : NT_ERR_MEMORY);
    if (view->quantization)
        NT_TRY(nt_shape_hints_quantize(g->hints, name, view->quantization));
    g->inputs[g->n_inputs++] = (nt_binding){ name, tensor };
    NT_TRY(nt_net_add_input(g->probe, name, shape));
    return nt_net_add_input(g->net, name, shape);
}

static float scale_of(nt_dtype dtype)
{
    return dtype == NT_INT32 ? 0.02F * 0.02F : 0.02F;
}

static int32_t zero_point_of(nt_dtype dtype)
{
    return dtype == NT_UINT8 ? 9 : 0;
}

static nt_status add_operand(random_graph *g, const step *s, size_t index, const char **name)
{
    const nt_form_operand *operand = &s->form.operands[index];
    unsigned flags = s->form.source->flags;
    nt_guarded made;
    NT_TRY(nt_guarded_operand(g->ctx, &g->arena, operand, s->sizes, &g->random, &made));
    if ((flags & NT_CASE_QUANTIZED) && (flags & NT_CASE_CAFFE2)) {
        float scale = scale_of(operand->dtype);
        int32_t zero_point = zero_point_of(operand->dtype);
        NT_TRY(nt_tensor_set_quantization(
            made.tensor, &(nt_quantization){ sizeof(nt_quantization), 1, &scale, &zero_point, 0 }));
    }
    bool is_weight = operand->n_elements > 0 || below(g, 8) < (operand->is_weight ? 7U : 1U);
    *name = new_name(g, is_weight ? "w" : "x");
    if (!*name)
        return NT_ERR_MEMORY;
    return is_weight ? nt_workspace_set(g->ws, *name, made.tensor)
                     : add_input(g, *name, operand, made.tensor);
}

static nt_status add_to_both(random_graph *g, nt_net_op op)
{
    op.struct_size = sizeof op;
    NT_TRY(nt_net_add_op(g->probe, &op));
    return nt_net_add_op(g->net, &op);
}

static nt_status add_scalar(random_graph *g, nt_dtype dtype, double number, const char **name)
{
    nt_tensor *tensor = NULL;
    NT_TRY(nt_tensor_create(g->ctx, dtype, 0, NULL, &tensor));
    NT_TRY(nt_arena_keep_tensor(&g->arena, tensor));
    nt_number_store(dtype, nt_tensor_data(tensor), 0, number);
    *name = new_name(g, "k");
    return *name ? nt_workspace_set(g->ws, *name, tensor) : NT_ERR_MEMORY;
}

/* Replaces *name by that of the converted value. */
static nt_status add_conversion(random_graph *g, const char *type, nt_dtype dtype, const char **name)
{
    const char *inputs[3] = { *name };
    NT_TRY(add_scalar(g, NT_FLOAT32, scale_of(dtype), &inputs[1]));
    NT_TRY(add_scalar(g, dtype, zero_point_of(dtype), &inputs[2]));
    *name = new_name(g, "q");
    if (!*name)
        return NT_ERR_MEMORY;
    return add_to_both(
        g, (nt_net_op){ .type = type, .inputs = inputs, .n_inputs = 3, .outputs = name, .n_outputs = 1 });
}

static nt_status run_probe(random_graph *g)
{
    nt_options *options = NULL;
    nt_predictor *predictor = NULL;
    nt_binding outputs[MAX_RANDOM_VALUES] = { { 0 } };
    NT_TRY(nt_options_create(g->ctx, &options));
    nt_status status = nt_options_set(options, "reference", "1");
    if (status == NT_OK)
        status = nt_predictor_create(g->ws, g->probe, options, &predictor);
    if (status == NT_OK)
        status = nt_predictor_run(predictor, g->inputs, g->n_inputs, outputs, g->n_results, NULL);
    for (size_t i = 0; i < g->n_results && status == NT_OK; i++) {
        g->results[i].tensor = outputs[i].tensor;
        status = nt_arena_keep_tensor(&g->arena, outputs[i].tensor);
    }
    nt_predictor_release(predictor);
    nt_options_release(options);
    return status;
}

static void describe_result(const step *s, random_value *result)
{
    const nt_view *view = nt_tensor_view(result->tensor);
    bool rounds = s->form.source->flags & NT_CASE_ROUNDS;
    bool is_coarse = s->form.dtype == NT_FLOAT16 || s->form.dtype == NT_BFLOAT16;
    result->tolerance = (nt_tolerance){ s->form.dtype == NT_FLOAT64 ? NT_FLOAT32 : s->form.dtype, 1, rounds };
    result->is_exact = nt_default_tolerance(view->dtype) == 0;
    result->may_be_read = !rounds && !is_coarse && (result->is_exact || view->dtype == NT_FLOAT32);
}

static nt_status add_step(random_graph *g, const step *s)
{
    const nt_form *form = &s->form;
    bool is_unit = (form->source->flags & NT_CASE_QUANTIZED) && !(form->source->flags & NT_CASE_CAFFE2);
    const char *inputs[NT_FORM_MAX_ITEMS];
    const char *outputs[NT_FORM_MAX_ITEMS] = { "" };
    for (size_t i = 0; i < form->n_operands; i++) {
        inputs[i] = s->links[i] ? s->links[i]->name : "";
        if (s->links[i])
            s->links[i]->is_read = true;
        else if (!form->operands[i].is_omitted)
            NT_TRY(add_operand(g, s, i, &inputs[i]));
        if (is_unit)
            NT_TRY(add_conversion(g, "DequantizeLinear", form->operands[i].dtype, &inputs[i]));
    }
    for (size_t i = 0; i < form->n_outputs; i++) {
        outputs[i] = new_name(g, "y");
        NT_TRY(outputs[i] ? NT_OK : NT_ERR_MEMORY);
    }
    g->n_links += s->n_links;
    g->story = nt_arena_printf(&g->arena, "%s %s=%s(%s..)%s;", g->story, outputs[0], form->source->op,
                               form->n_operands > 0 ? inputs[0] : "", nt_dtype_name(form->dtype));
    NT_TRY(g->story ? NT_OK : NT_ERR_MEMORY);
    NT_TRY(add_to_both(g, (nt_net_op){ .type = form->source->op,
                                       .inputs = inputs,
                                       .n_inputs = form->n_operands,
                                       .outputs = outputs,
                                       .n_outputs = form->n_outputs,
                                       .attrs = form->attrs,
                                       .n_attrs = form->n_attrs }));
    if (is_unit)
        NT_TRY(add_conversion(g, "QuantizeLinear", form->dtype, &outputs[0]));
    for (size_t i = 0; i < form->n_outputs; i++) {
        g->results[g->n_results++] = (random_value){ .name = outputs[i] };
        NT_TRY(nt_net_add_output(g->probe, outputs[i], NULL));
    }
    NT_TRY(run_probe(g));
    for (size_t i = g->n_results - form->n_outputs; i < g->n_results; i++)
        describe_result(s, &g->results[i]);
    return NT_OK;
}

/* Prefers one that can read an earlier result. */
static nt_status fit_any_case(random_graph *g, unsigned format_flag, step *s)
{
    size_t n_cases = count_cases();
    for (size_t tries = 0;; tries++) {
        const nt_case *c = nt_case_at(below(g, n_cases));
        if ((c->flags & NT_CASE_CAFFE2) != format_flag)
            continue;
        NT_TRY(fit_case(g, c, s));
        if (s->n_links > 0 || tries >= TRIES_TO_LINK)
            return NT_OK;
    }
}

static nt_status create_net(random_graph *g, nt_format format, nt_net **net)
{
    NT_TRY(nt_net_create(g->ctx, format, "random", net));
    return format == NT_FORMAT_ONNX ? nt_net_set_opset(*net, "", NEWEST_OPSET) : NT_OK;
}

nt_status random_graph_make(nt_context *ctx, const nt_case *featured, size_t max_cases, uint64_t seed,
                            random_graph *g)
{
    *g = (random_graph){ .ctx = ctx, .random = seed, .hint_lines = "", .story = "" };
    nt_arena_init(&g->arena, &ctx->allocator);
    unsigned format_flag = featured->flags & NT_CASE_CAFFE2;
    nt_format format = format_flag ? NT_FORMAT_CAFFE2 : NT_FORMAT_ONNX;
    NT_TRY(nt_workspace_create(ctx, &g->ws));
    NT_TRY(nt_shape_hints_create(ctx, &g->hints));
    NT_TRY(create_net(g, format, &g->net));
    NT_TRY(create_net(g, format, &g->probe));

    size_t n_steps = 1 + below(g, max_cases);
    size_t featured_at = below(g, n_steps);
    for (size_t i = 0; i < n_steps; i++) {
        step s;
        NT_TRY(i == featured_at ? fit_case(g, featured, &s) : fit_any_case(g, format_flag, &s));
        NT_TRY(add_step(g, &s));
    }
    for (size_t i = 0; i < g->n_results; i++) {
        if (g->results[i].is_read && below(g, 4) > 0)
            continue;
        g->outputs[g->n_outputs++] = &g->results[i];
        NT_TRY(nt_net_add_output(g->net, g->results[i].name, NULL));
    }
    return NT_OK;
}

/* The second run has its plan already, and finds the first one's numbers in its scratch memory. */
static nt_status run_twice(random_graph *g, nt_predictor *predictor)
{
    nt_guarded buffers[MAX_RANDOM_VALUES];
    nt_binding outputs[MAX_RANDOM_VALUES];
    for (size_t i = 0; i < g->n_outputs; i++) {
        NT_TRY(nt_guarded_output(g->ctx, &g->arena, nt_tensor_view(g->outputs[i]->tensor), &buffers[i]));
        outputs[i] = (nt_binding){ g->outputs[i]->name, buffers[i].tensor };
    }
    for (int run = 0; run < 2; run++) {
        for (size_t i = 0; i < g->n_outputs; i++)
            nt_guarded_refill(&buffers[i]);
        NT_TRY(nt_predictor_run(predictor, g->inputs, g->n_inputs, outputs, g->n_outputs, NULL));
        for (size_t i = 0; i < g->n_outputs; i++) {
            const random_value *expected = g->outputs[i];
            if (nt_judge_output(&buffers[i], nt_tensor_view(expected->tensor), expected->tolerance) != NT_OK)
                return nt_error_wrap(NT_ERR_BACKEND, "%s", expected->name);
        }
    }
    return NT_OK;
}

nt_status random_graph_check(random_graph *g)
{
    nt_predictor *predictor = NULL;
    NT_TRY(nt_predictor_create(g->ws, g->net, NULL, &predictor));
    nt_status status = run_twice(g, predictor);
    nt_predictor_release(predictor);
    return status;
}

void random_graph_release(random_graph *g)
{
    nt_net_release(g->net);
    nt_net_release(g->probe);
    nt_shape_hints_release(g->hints);
    nt_workspace_release(g->ws);
    nt_arena_clear(&g->arena);
}
