/* Einsum, as transposes, sums and a matrix product for each operand after the first. */
#include "lower/onnx.h"

/* A label is a letter, or below those one of the axes that "..." stands for, counted so that the last axes of
 * all operands meet. In numeric order they are those of an implicit result. */
enum {
    N_LABELS = 128
};

typedef struct term {
    nt_ir_value *value;
    int rank;
    int labels[NT_MAX_RANK];
} term;

/* -1 if the term lacks the label. */
static int axis_of(const term *t, int label)
{
    for (int axis = 0; axis < t->rank; axis++) {
        if (t->labels[axis] == label)
            return axis;
    }
    return -1;
}

static void add_label(nt_lower *l, term *t, int label)
{
    if (t->rank == NT_MAX_RANK)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "the equation needs a rank above %d", NT_MAX_RANK);
    else
        t->labels[t->rank++] = label;
}

static void add_labels(nt_lower *l, term *t, const term *more)
{
    for (int axis = 0; axis < more->rank; axis++)
        add_label(l, t, more->labels[axis]);
}

static nt_dim size_of(nt_lower *l, const term *t, int label)
{
    return nt_span_size(l, nt_span_axis(t->value, axis_of(t, label)));
}

/* Reading the equation */

static bool is_letter(int c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static int count_letters(const char *text)
{
    int count = 0;
    for (; *text && *text != ',' && *text != '-' && count <= NT_MAX_RANK; text++)
        count += is_letter(*text);
    return count;
}

/* Returns what follows the term. Any "..." in it stands for `n_unnamed` axes. */
static const char *read_term(nt_lower *l, const char *text, int n_unnamed, term *t)
{
    bool has_dots = false;
    for (;; text++) {
        if (is_letter(*text)) {
            add_label(l, t, *text);
        } else if (!has_dots && strncmp(text, "...", 3) == 0) {
            for (int left = n_unnamed; left > 0; left--)
                add_label(l, t, NT_MAX_RANK - left);
            has_dots = true;
            text += 2;
        } else if (*text != ' ') {
            return text;
        }
    }
}

/* Returns what follows the operands, or NULL if the text has too few. `uses` counts the labels. */
static const char *read_operands(nt_lower *l, const char *text, term *operands, size_t *uses)
{
    for (size_t i = 0; i < l->op->n_inputs; i++) {
        if (i > 0 && *text++ != ',')
            return NULL;
        term *t = &operands[i];
        t->value = nt_lower_input(l, i);
        text = read_term(l, text, t->value->type.rank - count_letters(text), t);
        if (*text && *text != ',' && *text != '-')
            return NULL;
        if (t->rank != t->value->type.rank)
            nt_lower_fail(l, NT_ERR_SHAPE, "the equation names %d axes of input %zu, which has rank %d",
                          t->rank, i, t->value->type.rank);
        for (int axis = 0; axis < t->rank; axis++)
            uses[t->labels[axis]]++;
    }
    return text;
}

/* Returns whether the text is a result, or empty. */
static bool read_result(nt_lower *l, const char *text, const size_t *uses, term *result)
{
    int n_unnamed = 0;
    for (int label = 0; label < N_LABELS; label++) {
        bool is_unnamed = !is_letter(label) && uses[label] > 0;
        n_unnamed += is_unnamed;
        if (!*text && (is_unnamed || uses[label] == 1))
            add_label(l, result, label);
    }
    if (!*text)
        return true;
    if (strncmp(text, "->", 2) != 0 || *read_term(l, text + 2, n_unnamed, result))
        return false;
    for (int axis = 0; axis < result->rank; axis++) {
        int label = result->labels[axis];
        if (uses[label] == 0 || axis_of(result, label) != axis)
            nt_lower_fail(l, NT_ERR_GRAPH, "the equation's result has '%c' %s", label,
                          uses[label] ? "twice" : "but no input does");
    }
    return true;
}

/* Working on one term */

/* `order` has the same labels. */
static void arrange(nt_lower *l, term *t, const term *order)
{
    int64_t perm[NT_MAX_RANK];
    bool moves = false;
    for (int axis = 0; axis < order->rank; axis++) {
        perm[axis] = axis_of(t, order->labels[axis]);
        moves |= perm[axis] != axis;
    }
    nt_ir_value *value = moves ? nt_emit_transpose(l, t->value, perm, (size_t)order->rank) : t->value;
    *t = *order;
    t->value = value;
}

static void remove_axis(term *t, int axis)
{
    t->rank--;
    memmove(t->labels + axis, t->labels + axis + 1, (size_t)(t->rank - axis) * sizeof *t->labels);
}

/* The diagonal of two axes, which takes the place of the first. */
static void take_diagonal(nt_lower *l, term *t, int first, int second)
{
    nt_ir_value *x = nt_emit_move_axis(l, t->value, second, first + 1);
    nt_ir_value *size = nt_emit_size(l, nt_span_axis(x, first));
    nt_ir_value *sizes[NT_MAX_RANK] = { 0 };
    remove_axis(t, second);
    for (int axis = 0; axis < t->rank; axis++) {
        sizes[axis] = axis == first ? nt_emit_binary(l, "Mul", size, size)
                                    : nt_emit_size(l, nt_span_axis(x, axis < first ? axis : axis + 1));
    }
    nt_ir_value *flat = nt_emit_reshape(l, x, nt_emit_concat(l, sizes, (size_t)t->rank, 0));
    nt_ir_value *steps = nt_emit_count_up(l, nt_emit_on_axis(l, "Squeeze", size, 0));
    nt_ir_value *places = nt_emit_binary(l, "Mul", steps, nt_emit_with_scalar(l, "Add", size, 1));
    t->value = nt_emit(
        l, (nt_emit_spec){ .op = "Gather", NT_INPUTS(flat, places), NT_ATTRS(nt_attr_int("axis", first)) });
}

static void check_sizes_agree(nt_lower *l, int label, nt_dim a, nt_dim b)
{
    if (nt_dim_conflict(a, b))
        nt_lower_fail(l, NT_ERR_SHAPE, "the equation's '%s' is both %lld and %lld long",
                      is_letter(label) ? (char[]){ (char)label, '\0' } : "...", (long long)a.value,
                      (long long)b.value);
}

static void take_diagonals(nt_lower *l, term *t)
{
    for (int axis = t->rank - 1; axis > 0; axis--) {
        int label = t->labels[axis];
        if (axis_of(t, label) == axis)
            continue;
        check_sizes_agree(l, label, size_of(l, t, label), nt_span_size(l, nt_span_axis(t->value, axis)));
        take_diagonal(l, t, axis_of(t, label), axis);
    }
}

/* Sums over each axis whose label is neither wanted later nor in `partner`. */
static void sum_unwanted(nt_lower *l, term *t, const bool *is_wanted, const term *partner)
{
    nt_axis_list axes = { 0 };
    term kept = { 0 };
    for (int axis = 0; axis < t->rank; axis++) {
        int label = t->labels[axis];
        if (is_wanted[label] || axis_of(partner, label) >= 0)
            add_label(l, &kept, label);
        else
            axes.items[axes.count++] = axis;
    }
    kept.value = nt_emit_reduction(l, "ReduceSum", t->value, &axes, false);
    *t = kept;
}

/* Working on two */

/* An axis of size 1 broadcasts to its partner's, as if the term didn't have it. */
static void drop_broadcast_axes(nt_lower *l, term *t, const term *partner)
{
    for (int axis = t->rank - 1; axis >= 0; axis--) {
        int label = t->labels[axis];
        if (axis_of(partner, label) < 0 || !nt_dim_is(size_of(l, t, label), 1) ||
            nt_dim_is(size_of(l, partner, label), 1))
            continue;
        t->value = nt_emit_on_axis(l, "Squeeze", t->value, axis);
        remove_axis(t, axis);
    }
}

/* Axes that are about to be merged hide a difference in size, so those that a run may tell apart are
 * broadcast first. */
static void match_sizes(nt_lower *l, term *t, const term *partner, const term *summed)
{
    nt_axis_span spans[NT_MAX_RANK];
    bool may_differ = false;
    for (int axis = 0; axis < t->rank; axis++) {
        int label = t->labels[axis];
        spans[axis] = (nt_axis_span){ t->value, 0, 0 };
        if (axis_of(summed, label) >= 0 && !nt_dim_equal(size_of(l, t, label), size_of(l, partner, label))) {
            spans[axis] = nt_span_axis(partner->value, axis_of(partner, label));
            may_differ = true;
        }
    }
    if (may_differ && summed->rank > 1)
        t->value = nt_emit_binary(l, "Expand", t->value, nt_emit_sizes(l, spans, (size_t)t->rank));
}

/* Arranges the term as the three groups in turn, and gives it as a batch of matrices. */
static nt_ir_value *emit_matrices(nt_lower *l, term *t, const term *batch, const term *rows,
                                  const term *columns)
{
    term order = *batch;
    add_labels(l, &order, rows);
    add_labels(l, &order, columns);
    arrange(l, t, &order);
    if (batch->rank + 2 > NT_MAX_RANK)
        nt_lower_fail(l, NT_ERR_UNSUPPORTED, "the equation needs a rank above %d", NT_MAX_RANK);
    if (l->status != NT_OK || (rows->rank == 1 && columns->rank == 1))
        return t->value;

    nt_axis_span spans[NT_MAX_RANK];
    for (int axis = 0; axis < batch->rank; axis++)
        spans[axis] = nt_span_axis(t->value, axis);
    int first_column = batch->rank + rows->rank;
    spans[batch->rank] = (nt_axis_span){ t->value, batch->rank, first_column };
    spans[batch->rank + 1] = nt_span_from(t->value, first_column);
    return nt_emit_reshape_to(l, t->value, spans, (size_t)batch->rank + 2);
}

static term multiply(nt_lower *l, term *a, term *b, const bool *is_wanted)
{
    term batch = { 0 };
    term summed = { 0 };
    term rows = { 0 };
    term columns = { 0 };
    for (int axis = 0; axis < a->rank; axis++) {
        int label = a->labels[axis];
        if (axis_of(b, label) < 0) {
            add_label(l, &rows, label);
            continue;
        }
        check_sizes_agree(l, label, size_of(l, a, label), size_of(l, b, label));
        add_label(l, is_wanted[label] ? &batch : &summed, label);
    }
    for (int axis = 0; axis < b->rank; axis++) {
        if (axis_of(a, b->labels[axis]) < 0)
            add_label(l, &columns, b->labels[axis]);
    }
    match_sizes(l, a, b, &summed);
    nt_ir_value *left = emit_matrices(l, a, &batch, &rows, &summed);
    nt_ir_value *right = emit_matrices(l, b, &batch, &summed, &columns);

    term product = batch;
    add_labels(l, &product, &rows);
    add_labels(l, &product, &columns);
    product.value = nt_emit_binary(l, summed.rank > 0 ? "MatMul" : "Mul", left, right);
    if (rows.rank == 1 && columns.rank == 1)
        return product;
    nt_axis_span spans[NT_MAX_RANK];
    for (int axis = 0; axis < product.rank; axis++) {
        int label = product.labels[axis];
        const term *owner = axis_of(a, label) >= 0 ? a : b;
        spans[axis] = axis < batch.rank ? nt_span_axis(product.value, axis)
                                        : nt_span_axis(owner->value, axis_of(owner, label));
    }
    product.value = nt_emit_reshape_to(l, product.value, spans, (size_t)product.rank);
    return product;
}

/* `uses` counts the labels of the operands that are still to come. */
static nt_ir_value *emit_contraction(nt_lower *l, term *operands, size_t *uses, const term *result)
{
    static const term nothing = { 0 };
    term total = nothing;
    for (size_t i = 0; i < l->op->n_inputs && l->status == NT_OK; i++) {
        term *next = &operands[i];
        for (int axis = 0; axis < next->rank; axis++)
            uses[next->labels[axis]]--;
        bool is_wanted[N_LABELS];
        for (int label = 0; label < N_LABELS; label++)
            is_wanted[label] = uses[label] > 0 || axis_of(result, label) >= 0;

        take_diagonals(l, next);
        drop_broadcast_axes(l, next, &total);
        drop_broadcast_axes(l, &total, next);
        sum_unwanted(l, next, is_wanted, &total);
        if (i > 0)
            sum_unwanted(l, &total, is_wanted, next);
        total = i > 0 ? multiply(l, &total, next, is_wanted) : *next;
    }
    if (l->status != NT_OK)
        return &l->stand_in;
    arrange(l, &total, result);
    return total.value;
}

static void lower_einsum(nt_lower *l)
{
    nt_lower_expect_inputs(l, 1, NT_VARIADIC);
    nt_onnx_require_attr(l, "equation");
    const char *equation = nt_lower_string(l, "equation", "");
    term *operands = nt_lower_alloc(l, l->op->n_inputs, sizeof *operands);
    if (!operands)
        return;
    size_t uses[N_LABELS] = { 0 };
    term result = { 0 };
    const char *rest = read_operands(l, equation, operands, uses);
    if (!rest || !read_result(l, rest, uses, &result) ||
        strlen(equation) != nt_lower_attr(l, "equation")->count)
        nt_lower_fail(l, NT_ERR_GRAPH, "'%s' is not an equation for %zu inputs", equation, l->op->n_inputs);

    nt_dtype dtype = nt_lower_input(l, 0)->type.dtype;
    nt_onnx_expect_dtype(l, 0, NT_NUMBERS);
    for (size_t i = 0; i < l->op->n_inputs && l->status == NT_OK; i++) {
        nt_onnx_expect_same_dtype(l, i, 0);
        /* Short integers wrap to the same bits in a wider type. */
        if (!nt_dtype_in(dtype, NT_WIDE_NUMBERS))
            operands[i].value = nt_emit_cast(l, operands[i].value, NT_INT32);
    }
    nt_lower_output(l, 0, nt_emit_cast(l, emit_contraction(l, operands, uses, &result), dtype));
}

static const nt_onnx_forms einsum = { .current = lower_einsum };

static const nt_lowering lowerings[] = {
    { "Einsum", nt_onnx_lower, &einsum },
};

const nt_lowering_table nt_onnx_einsum_lowerings = { lowerings, NT_COUNT_OF(lowerings) };
