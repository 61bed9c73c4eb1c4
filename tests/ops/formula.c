#include "tests/ops/formula.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "ir/attr.h"
#include "ops/kernel.h"
#include "tests/support/allocator.h"

enum {
    MAX_OPERANDS = 8,
    MAX_ITEMS = 32
};

void append(text *to, const char *format, ...)
{
    size_t used = strlen(to->chars);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(to->chars + used, sizeof to->chars - used, format, arguments);
    va_end(arguments);
}

/* Running */

static nt_status fold(nt_ir_value *value)
{
    const nt_ir_node *node = value->producer;
    const nt_allocator *allocator = &value->graph->arena.allocator;
    const nt_view *inputs[MAX_OPERANDS] = { NULL };
    const nt_view *outputs[MAX_OPERANDS] = { NULL };
    for (size_t i = 0; i < node->n_inputs; i++) {
        if (node->inputs[i])
            NT_TRY(nt_ir_value_pin_locked(node->inputs[i], &inputs[i]));
    }
    for (size_t i = 0; i < node->n_outputs; i++) {
        nt_ir_value *output = node->outputs[i];
        int64_t dims[NT_MAX_RANK];
        if (!output)
            continue;
        ck_assert(nt_type_static_dims(&output->type, dims));
        if (!output->readable)
            NT_TRY(nt_tensor_new(allocator, output->type.dtype, output->type.rank, dims, &output->readable));
        outputs[i] = &output->readable->view;
    }
    nt_kernel_call call = { .attrs = node->attrs,
                            .n_attrs = node->n_attrs,
                            .inputs = inputs,
                            .n_inputs = node->n_inputs,
                            .outputs = outputs,
                            .n_outputs = node->n_outputs,
                            .allocator = allocator,
                            .op = node->op };
    return node->op->reference(&call);
}

nt_ir_graph *new_graph(void)
{
    nt_ir_graph *graph = NULL;
    assert_ok(nt_ir_graph_create(&nt_system_allocator, fold, &graph));
    return graph;
}

/* Parsing */

typedef struct parser {
    nt_ir_graph *graph;
    const char *at;
} parser;

static bool take(parser *p, char wanted)
{
    while (*p->at == ' ')
        p->at++;
    bool is_there = *p->at == wanted;
    p->at += is_there;
    return is_there;
}

/* For `while (more(p, ']'))`. */
static bool more(parser *p, char closing)
{
    take(p, ',');
    if (*p->at == '\0')
        ck_abort_msg("the formula lacks a '%c'", closing);
    return !take(p, closing);
}

static size_t word_length(const char *at)
{
    size_t length = 0;
    while (isalnum((unsigned char)at[length]) || at[length] == '_')
        length++;
    return length;
}

static nt_status take_word(parser *p, const char **word)
{
    size_t length = word_length(p->at);
    *word = nt_arena_strndup(&p->graph->arena, p->at, length);
    p->at += length;
    return *word ? NT_OK : NT_ERR_MEMORY;
}

static int64_t take_integer(parser *p)
{
    char *end;
    int64_t integer = (int64_t)strtoull(p->at, &end, 10);
    if (end == p->at)
        ck_abort_msg("no number at \"%s\"", p->at);
    p->at = end;
    return integer;
}

static double take_number(parser *p)
{
    char *end;
    double number = strtod(p->at, &end);
    p->at = end;
    return number;
}

static size_t take_integers(parser *p, char closing, int64_t *items)
{
    size_t count = 0;
    while (more(p, closing) && count < MAX_ITEMS)
        items[count++] = take_integer(p);
    return count;
}

static nt_status make_constant(nt_ir_value *value, nt_dtype dtype, int rank, const int64_t *dims)
{
    nt_tensor *tensor;
    NT_TRY(nt_tensor_new(&value->graph->arena.allocator, dtype, rank, dims, &tensor));
    nt_status status = nt_ir_value_set_constant(value, tensor);
    nt_tensor_release(tensor);
    return status;
}

static nt_status parse_int64s(parser *p, nt_ir_value *value)
{
    int64_t items[MAX_ITEMS];
    int64_t count = 1;
    bool is_list = take(p, '{');
    if (is_list)
        count = (int64_t)take_integers(p, '}', items);
    else
        items[0] = take_integer(p);
    NT_TRY(make_constant(value, NT_INT64, is_list, &count));
    nt_convert(NT_INT64, items, NT_INT64, value->stored->view.data, (size_t)count);
    return NT_OK;
}

/* Elements that are not listed are 0. */
static nt_status parse_elements(parser *p, nt_ir_value *value)
{
    int64_t dims[NT_MAX_RANK];
    ck_assert(nt_type_static_dims(&value->type, dims));
    NT_TRY(make_constant(value, value->type.dtype, value->type.rank, dims));
    const nt_view *view = &value->stored->view;
    if (view->count > 0)
        memset(view->data, 0, nt_dtype_bytes(view->dtype, view->count));
    for (size_t i = 0; more(p, '}'); i++) {
        ck_assert_uint_lt(i, view->count);
        if (nt_dtype_in(view->dtype, NT_FLOATS))
            nt_view_set_number(view, i, take_number(p));
        else
            nt_view_set_integer(view, i, take_integer(p));
    }
    return NT_OK;
}

static nt_status parse_dim(parser *p, nt_dim *dim)
{
    if (isdigit((unsigned char)*p->at)) {
        *dim = nt_dim_of(take_integer(p));
        return NT_OK;
    }
    const char *name;
    NT_TRY(take_word(p, &name));
    int64_t bound = strcmp(name, "n") == 0 ? 8 : NT_UNKNOWN;
    *dim = nt_dim_symbol(p->graph->dims, name, strcmp(name, "m") == 0 ? 5 : bound);
    return nt_dim_pool_take_status(p->graph->dims);
}

static nt_status parse_tensor(parser *p, nt_ir_value **value)
{
    *value = nt_ir_value_create(p->graph);
    if (!*value)
        return NT_ERR_MEMORY;
    if (!islower((unsigned char)*p->at))
        return parse_int64s(p, *value);

    const char *name;
    NT_TRY(take_word(p, &name));
    int dtype = NT_INT2;
    while (dtype > NT_UNDEFINED && strcmp(name, nt_dtype_name((nt_dtype)dtype)) != 0)
        dtype--;
    ck_assert(take(p, '['));
    nt_dim dims[NT_MAX_RANK];
    int rank = 0;
    while (more(p, ']'))
        NT_TRY(parse_dim(p, &dims[rank++]));
    NT_TRY(nt_ir_value_set_type(*value, (nt_dtype)dtype, rank, dims));
    return take(p, '{') ? parse_elements(p, *value) : NT_OK;
}

static nt_status parse_attr(parser *p, nt_attr *attr)
{
    const char *name;
    NT_TRY(take_word(p, &name));
    take(p, '=');
    if (take(p, '[')) {
        int64_t *items = nt_arena_alloc(&p->graph->arena, MAX_ITEMS, sizeof *items);
        if (!items)
            return NT_ERR_MEMORY;
        *attr = nt_attr_ints(name, items, take_integers(p, ']', items));
    } else if (take(p, '\'')) {
        const char *word;
        NT_TRY(take_word(p, &word));
        take(p, '\'');
        *attr = nt_attr_string(name, word);
    } else if (islower((unsigned char)*p->at)) {
        nt_ir_value *value;
        NT_TRY(parse_tensor(p, &value));
        *attr = (nt_attr){ .name = name, .kind = NT_ATTR_TENSOR, .tensor = &value->stored->view };
    } else if (p->at[strcspn(p->at, ".,)")] == '.') {
        *attr = nt_attr_float(name, (float)take_number(p));
    } else {
        *attr = nt_attr_int(name, take_integer(p));
    }
    return NT_OK;
}

typedef struct whole_node {
    nt_ir_node node;
    nt_ir_value *inputs[MAX_OPERANDS];
    nt_ir_value *outputs[MAX_OPERANDS];
    nt_attr attrs[MAX_OPERANDS];
} whole_node;

static nt_status parse_outputs(parser *p, nt_ir_node *node)
{
    const char *wanted = "1";
    if (take(p, '#'))
        NT_TRY(take_word(p, &wanted));
    for (; *wanted; wanted++, node->n_outputs++) {
        if (*wanted == '0')
            continue;
        node->outputs[node->n_outputs] = nt_ir_value_create(p->graph);
        if (!node->outputs[node->n_outputs])
            return NT_ERR_MEMORY;
    }
    return NT_OK;
}

static nt_status parse_node(parser *p, nt_ir_node **result)
{
    whole_node *whole = nt_arena_alloc(&p->graph->arena, 1, sizeof *whole);
    if (!whole)
        return NT_ERR_MEMORY;
    const char *name;
    NT_TRY(take_word(p, &name));
    nt_ir_node *node = *result = &whole->node;
    *node = (nt_ir_node){
        .op = nt_op_find(name), .inputs = whole->inputs, .outputs = whole->outputs, .attrs = whole->attrs
    };
    ck_assert_ptr_nonnull(node->op);
    NT_TRY(parse_outputs(p, node));

    ck_assert(take(p, '('));
    while (more(p, ')')) {
        if (take(p, '_')) {
            node->n_inputs++;
        } else if (p->at[word_length(p->at)] == '=') {
            NT_TRY(parse_attr(p, &whole->attrs[node->n_attrs++]));
        } else if (isupper((unsigned char)*p->at)) {
            nt_ir_node *inner;
            NT_TRY(parse_node(p, &inner));
            node->inputs[node->n_inputs++] = inner->outputs[0];
        } else {
            NT_TRY(parse_tensor(p, &node->inputs[node->n_inputs++]));
        }
    }
    return nt_op_append(p->graph, node);
}

nt_ir_node *build(nt_ir_graph *graph, const char *formula)
{
    nt_ir_node *node = NULL;
    assert_ok(parse_node(&(parser){ graph, formula }, &node));
    return node;
}

/* Describing */

static void describe_dims(text *to, nt_dim_pool *pool, const nt_dim *dims, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *name = nt_dim_symbol_name(dims[i]);
        bool is_fresh = name && name[0] == '?';
        append(to, "%s%s", i ? "," : "", is_fresh ? "?" : nt_dim_text(pool, dims[i]));
        if (is_fresh && nt_dim_most(dims[i]) != INT64_MAX)
            append(to, "<=%" PRId64, nt_dim_most(dims[i]));
    }
}

static void describe_data(text *to, const nt_view *view)
{
    for (size_t i = 0; i < view->count; i++) {
        double number = nt_view_number(view, i);
        append(to, "%s", i ? "," : "");
        if (nt_dtype_in(view->dtype, NT_FLOATS))
            append(to, "%g", isnan(number) ? fabs(number) : number);
        else if (view->dtype == NT_UINT64)
            append(to, "%" PRIu64, (uint64_t)nt_view_integer(view, i));
        else
            append(to, "%" PRId64, nt_view_integer(view, i));
    }
}

static nt_status describe_value(text *to, nt_ir_value *value)
{
    nt_dim_pool *pool = value->graph->dims;
    append(to, "%s", nt_dtype_name(value->type.dtype));
    if (value->type.rank == NT_UNKNOWN)
        return NT_OK;
    append(to, "[");
    describe_dims(to, pool, value->type.dims, (size_t)value->type.rank);
    append(to, "]%s", value->is_constant || value->elements ? "{" : "");
    if (value->is_constant) {
        const nt_view *view;
        NT_TRY(nt_ir_value_pin(value, &view));
        describe_data(to, view);
    } else if (value->elements) {
        describe_dims(to, pool, value->elements,
                      (size_t)nt_dim_product(pool, value->type.dims, value->type.rank).value);
    }
    append(to, "%s", value->is_constant || value->elements ? "}" : "");
    return nt_dim_pool_take_status(pool);
}

static int compare_attrs(const void *a, const void *b)
{
    return strcmp(((const nt_attr *)a)->name, ((const nt_attr *)b)->name);
}

text describe_attrs(const nt_ir_node *node)
{
    nt_attr attrs[MAX_OPERANDS];
    memcpy(attrs, node->attrs, node->n_attrs * sizeof attrs[0]);
    qsort(attrs, node->n_attrs, sizeof attrs[0], compare_attrs);
    text result = { "" };
    for (const nt_attr *attr = attrs; attr < attrs + node->n_attrs; attr++) {
        append(&result, "%s%s=", attr > attrs ? " " : "", attr->name);
        if (attr->kind == NT_ATTR_INT)
            append(&result, "%" PRId64, attr->i);
        else if (attr->kind == NT_ATTR_FLOAT)
            append(&result, "%g", attr->f);
        else if (attr->kind == NT_ATTR_STRING)
            append(&result, "%s", attr->s);
        else if (attr->kind == NT_ATTR_INTS)
            append(&result, "%s", nt_shape_format((int)attr->count, attr->ints).text);
        else
            describe_data(&result, attr->tensor);
    }
    return result;
}

/* Checking */

static nt_status evaluate_in(nt_ir_graph *graph, const char *formula, text *result)
{
    nt_ir_node *node;
    NT_TRY(parse_node(&(parser){ graph, formula }, &node));
    for (size_t i = 0; i < node->n_outputs; i++) {
        append(result, "%s%s", i ? " " : "", node->outputs[i] ? "" : "_");
        if (node->outputs[i])
            NT_TRY(describe_value(result, node->outputs[i]));
    }
    return NT_OK;
}

static nt_status check_with(const nt_allocator *allocator, void *user)
{
    const example *e = user;
    nt_ir_graph *graph;
    text result = { "" };
    nt_status status = nt_ir_graph_create(allocator, fold, &graph);
    if (status == NT_OK) {
        status = evaluate_in(graph, e->formula, &result);
        nt_ir_graph_destroy(graph);
    }
    if (status == NT_ERR_MEMORY)
        return status;
    const char *got = status == NT_OK ? result.chars : nt_last_error();
    bool matches = status == NT_OK ? strcmp(got, e->result) == 0 : strstr(got, e->result) != NULL;
    ck_assert_msg(status == e->status && matches, "%s\n    gave %s (%s)\n    not  %s (%s)", e->formula, got,
                  nt_status_name(status), e->result, nt_status_name(e->status));
    return NT_OK;
}

void check_example(const example *e)
{
    fail_each_allocation(check_with, (void *)e);
}
