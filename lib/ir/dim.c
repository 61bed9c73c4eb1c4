#include "ir/dim.h"

#include <inttypes.h>

#include "base/checked.h"
#include "base/error.h"
#include "base/name_map.h"
#include "ir/polynomial.h"

/* An expression with more text than this becomes a fresh symbol, which also limits how deep atoms nest. */
enum {
    TEXT_SIZE = 512
};

/* A polynomial that is not a constant. */
typedef struct nt_expr {
    const nt_term *terms;
    size_t n_terms;
    const char *text;
    nt_range range;
} nt_expr;

/* Finds an atom by what it is made of. It has no padding. */
typedef struct atom_key {
    int64_t kind;
    int64_t values[2];
    const nt_expr *exprs[2];
} atom_key;

/* Each map leads to an nt_expr. */
struct nt_dim_pool {
    nt_arena *arena;
    nt_name_map by_symbol;
    nt_name_map by_atom_key;
    nt_name_map by_terms;
    size_t n_atoms;
    size_t n_fresh;
    nt_status status;
    const char *failure;
};

nt_dim_pool *nt_dim_pool_create(nt_arena *arena)
{
    nt_dim_pool *pool = nt_arena_alloc(arena, 1, sizeof *pool);
    if (!pool)
        return NULL;
    pool->arena = arena;
    pool->by_symbol.arena = arena;
    pool->by_atom_key.arena = arena;
    pool->by_terms.arena = arena;
    return pool;
}

nt_status nt_dim_pool_take_status(nt_dim_pool *pool)
{
    nt_status status = pool->status;
    pool->status = NT_OK;
    return status == NT_OK ? NT_OK : nt_fail(status, "%s", pool->failure);
}

static nt_dim fail(nt_dim_pool *pool, nt_status status, const char *failure)
{
    if (pool->status == NT_OK) {
        pool->status = status;
        pool->failure = failure;
    }
    return nt_dim_of(0);
}

static nt_dim fail_memory(nt_dim_pool *pool)
{
    return fail(pool, NT_ERR_MEMORY, "out of memory while working out a size");
}

static nt_dim fail_overflow(nt_dim_pool *pool)
{
    return fail(pool, NT_ERR_SHAPE, "a size overflows 64 bits");
}

static nt_dim dim_of_expr(const nt_expr *expr)
{
    return (nt_dim){ .expr = expr };
}

static nt_range range_of(nt_dim dim)
{
    return dim.expr ? dim.expr->range : nt_range_between(dim.value, dim.value);
}

/* NULL unless the dim is one atom and nothing more. */
static const nt_atom *atom_of(nt_dim dim)
{
    if (!dim.expr || dim.expr->n_terms != 1)
        return NULL;
    const nt_term *term = &dim.expr->terms[0];
    return term->coefficient == 1 && !term->factors[1] ? term->factors[0] : NULL;
}

static void expand(nt_dim dim, nt_polynomial *p)
{
    nt_polynomial_init(p);
    if (dim.expr) {
        p->n_terms = dim.expr->n_terms;
        memcpy(p->terms, dim.expr->terms, p->n_terms * sizeof(nt_term));
    } else {
        nt_polynomial_add_term(p, &(nt_term){ .coefficient = dim.value });
    }
}

static void add_scaled(nt_polynomial *sum, nt_dim dim, int64_t scale)
{
    nt_polynomial p;
    expand(dim, &p);
    nt_polynomial_add_multiple(sum, &p, &(nt_term){ .coefficient = scale });
}

/* Here and in add_atom, a NULL text is one that could not be allocated. */
static nt_dim add_expr(nt_dim_pool *pool, nt_expr expr)
{
    expr.terms = nt_arena_copy(pool->arena, expr.terms, expr.n_terms, sizeof(nt_term));
    const nt_expr *kept = nt_arena_copy(pool->arena, &expr, 1, sizeof expr);
    if (!expr.text || !expr.terms || !kept ||
        nt_name_map_put_bytes(&pool->by_terms, expr.terms, expr.n_terms * sizeof(nt_term), kept) != NT_OK)
        return fail_memory(pool);
    return dim_of_expr(kept);
}

static nt_dim add_atom(nt_dim_pool *pool, nt_atom atom)
{
    atom.serial = pool->n_atoms++;
    nt_term term = { .coefficient = 1, .factors = { nt_arena_copy(pool->arena, &atom, 1, sizeof atom) } };
    if (!term.factors[0])
        return fail_memory(pool);
    return add_expr(pool, (nt_expr){ .terms = &term, .n_terms = 1, .text = atom.text, .range = atom.range });
}

static nt_dim fresh_in_range(nt_dim_pool *pool, nt_range range)
{
    const char *name = NULL;
    do
        name = nt_arena_printf(pool->arena, "?%zu", ++pool->n_fresh);
    while (name && nt_name_map_get(&pool->by_symbol, name));
    return add_atom(pool, (nt_atom){ .kind = NT_ATOM_SYMBOL, .text = name, .range = range });
}

/* The one dim for a polynomial. `range` holds its value, and serves if it is too large to keep. */
static nt_dim intern(nt_dim_pool *pool, const nt_polynomial *p, nt_range range)
{
    if (p->has_overflowed)
        return fail_overflow(pool);
    if (p->is_too_large)
        return fresh_in_range(pool, range);
    if (p->n_terms == 0)
        return nt_dim_of(0);
    if (!p->terms[0].factors[0])
        return nt_dim_of(p->terms[0].coefficient);
    const nt_expr *known = nt_name_map_get_bytes(&pool->by_terms, p->terms, p->n_terms * sizeof(nt_term));
    if (known)
        return dim_of_expr(known);

    char text[TEXT_SIZE];
    nt_text_buffer buffer = nt_text_begin(text, sizeof text);
    nt_polynomial_write(p, &buffer);
    if (buffer.is_cut)
        return fresh_in_range(pool, range);
    return add_expr(pool, (nt_expr){ .terms = p->terms,
                                     .n_terms = p->n_terms,
                                     .text = nt_arena_strdup(pool->arena, text),
                                     .range = nt_polynomial_range(p) });
}

static nt_dim intern_valid(nt_dim_pool *pool, const nt_polynomial *p)
{
    return intern(pool, p, nt_polynomial_range(p));
}

static void write_operand(nt_text_buffer *buffer, nt_dim dim, bool binds_tightly)
{
    if (!dim.expr)
        nt_text_append(buffer, "%" PRId64, dim.value);
    else if (binds_tightly && !atom_of(dim))
        nt_text_append(buffer, "(%s)", dim.expr->text);
    else
        nt_text_append(buffer, "%s", dim.expr->text);
}

static void write_operation(nt_text_buffer *buffer, nt_atom_kind kind, nt_dim a, nt_dim b)
{
    static const char *const names[] = {
        [NT_ATOM_FLOOR] = "floor", [NT_ATOM_MIN] = "min", [NT_ATOM_MAX] = "max"
    };
    bool is_division = kind == NT_ATOM_FLOOR;
    nt_text_append(buffer, "%s(", names[kind]);
    write_operand(buffer, a, is_division);
    nt_text_append(buffer, "%s", is_division ? "/" : ", ");
    write_operand(buffer, b, is_division);
    nt_text_append(buffer, ")");
}

/* The one dim for an operation that can't be simplified. */
static nt_dim intern_operation(nt_dim_pool *pool, nt_atom_kind kind, nt_dim a, nt_dim b, nt_range range)
{
    if (range.least == range.most)
        return nt_dim_of(range.least);
    atom_key key = { .kind = kind, .values = { a.value, b.value }, .exprs = { a.expr, b.expr } };
    const nt_expr *known = nt_name_map_get_bytes(&pool->by_atom_key, &key, sizeof key);
    if (known)
        return dim_of_expr(known);

    char text[TEXT_SIZE];
    nt_text_buffer buffer = nt_text_begin(text, sizeof text);
    write_operation(&buffer, kind, a, b);
    nt_dim dim = buffer.is_cut ? fresh_in_range(pool, range)
                               : add_atom(pool, (nt_atom){ .kind = kind,
                                                           .operands = { a, b },
                                                           .text = nt_arena_strdup(pool->arena, text),
                                                           .range = range });
    const atom_key *kept = nt_arena_copy(pool->arena, &key, 1, sizeof key);
    if (!dim.expr || !kept || nt_name_map_put_bytes(&pool->by_atom_key, kept, sizeof key, dim.expr) != NT_OK)
        return fail_memory(pool);
    return dim;
}

static nt_range range_up_to(int64_t bound)
{
    return nt_range_between(0, bound < 0 ? INT64_MAX : bound);
}

nt_dim nt_dim_symbol(nt_dim_pool *pool, const char *name, int64_t bound)
{
    const nt_expr *known = nt_name_map_get(&pool->by_symbol, name);
    if (known)
        return dim_of_expr(known);
    const char *text = nt_arena_strdup(pool->arena, name);
    nt_dim dim =
        add_atom(pool, (nt_atom){ .kind = NT_ATOM_SYMBOL, .text = text, .range = range_up_to(bound) });
    if (!dim.expr || nt_name_map_put(&pool->by_symbol, text, dim.expr) != NT_OK)
        return fail_memory(pool);
    return dim;
}

nt_dim nt_dim_fresh(nt_dim_pool *pool, int64_t bound)
{
    return fresh_in_range(pool, range_up_to(bound));
}

/* a + sign * b */
static nt_dim add_signed(nt_dim_pool *pool, nt_dim a, nt_dim b, int64_t sign)
{
    nt_polynomial sum;
    expand(a, &sum);
    add_scaled(&sum, b, sign);
    nt_range signed_b = nt_range_mul(range_of(b), nt_range_between(sign, sign));
    return intern(pool, &sum, nt_range_add(range_of(a), signed_b));
}

nt_dim nt_dim_add(nt_dim_pool *pool, nt_dim a, nt_dim b)
{
    if (a.expr || b.expr)
        return add_signed(pool, a, b, 1);
    int64_t sum = 0;
    return nt_add_i64(a.value, b.value, &sum) ? nt_dim_of(sum) : fail_overflow(pool);
}

nt_dim nt_dim_sub(nt_dim_pool *pool, nt_dim a, nt_dim b)
{
    if (a.expr || b.expr)
        return add_signed(pool, a, b, -1);
    int64_t difference = 0;
    return __builtin_sub_overflow(a.value, b.value, &difference) ? fail_overflow(pool)
                                                                 : nt_dim_of(difference);
}

static nt_dim multiply_symbolic(nt_dim_pool *pool, nt_dim a, const nt_expr *b)
{
    nt_polynomial left;
    nt_polynomial product;
    expand(a, &left);
    nt_polynomial_init(&product);
    for (size_t i = 0; i < b->n_terms; i++)
        nt_polynomial_add_multiple(&product, &left, &b->terms[i]);
    return intern(pool, &product, nt_range_mul(range_of(a), b->range));
}

nt_dim nt_dim_mul(nt_dim_pool *pool, nt_dim a, nt_dim b)
{
    if (b.expr)
        return multiply_symbolic(pool, a, b.expr);
    if (a.expr)
        return multiply_symbolic(pool, b, a.expr);
    int64_t product = 0;
    return nt_mul_i64(a.value, b.value, &product) ? nt_dim_of(product) : fail_overflow(pool);
}

static nt_dim intern_floor(nt_dim_pool *pool, nt_dim a, nt_dim b)
{
    return intern_operation(pool, NT_ATOM_FLOOR, a, b, nt_range_div(range_of(a), range_of(b)));
}

/* dividend = divisor * whole + rest, where the constant of `rest` is from 0 to divisor - 1. */
static void split_multiples(const nt_polynomial *dividend, int64_t divisor, nt_polynomial *whole,
                            nt_polynomial *rest)
{
    nt_polynomial_init(whole);
    nt_polynomial_init(rest);
    for (size_t i = 0; i < dividend->n_terms; i++) {
        nt_term term = dividend->terms[i];
        int64_t remainder = term.coefficient % divisor;
        if (term.factors[0] && remainder != 0) {
            nt_polynomial_add_term(rest, &term);
            continue;
        }
        term.coefficient = nt_divide_rounding_down(term.coefficient, divisor);
        nt_polynomial_add_term(whole, &term);
        term.coefficient = remainder < 0 ? remainder + divisor : remainder;
        nt_polynomial_add_term(rest, &term);
    }
}

static size_t count_symbolic_terms(const nt_polynomial *p)
{
    return p->n_terms > 0 && !p->terms[p->n_terms - 1].factors[0] ? p->n_terms - 1 : p->n_terms;
}

/* floor((floor(x/c) + k)/d) is floor((x + k*c)/(c*d)), which keeps a chain of strided ops short. */
static void flatten_division(nt_polynomial *dividend, int64_t *divisor)
{
    const nt_term *first = &dividend->terms[0];
    if (count_symbolic_terms(dividend) != 1 || first->coefficient != 1 || first->factors[1])
        return;
    const nt_atom *inner = first->factors[0];
    if (inner->kind != NT_ATOM_FLOOR || inner->operands[1].value <= 0)
        return;
    nt_polynomial flat;
    expand(inner->operands[0], &flat);
    if (dividend->n_terms == 2)
        add_scaled(&flat, inner->operands[1], dividend->terms[1].coefficient);
    int64_t product = 0;
    if (nt_polynomial_is_valid(&flat) && nt_mul_i64(*divisor, inner->operands[1].value, &product)) {
        *dividend = flat;
        *divisor = product;
    }
}

/* floor((2*n + 1)/4) is floor(n/2). */
static void cancel_common_factor(nt_polynomial *dividend, int64_t *divisor)
{
    int64_t factor = nt_polynomial_common_factor(dividend, count_symbolic_terms(dividend), *divisor);
    nt_polynomial whole;
    nt_polynomial rest;
    split_multiples(dividend, factor, &whole, &rest);
    *dividend = whole;
    *divisor /= factor;
}

/* `divisor` is positive. */
static nt_dim divide_by_constant(nt_dim_pool *pool, const nt_polynomial *dividend, int64_t divisor)
{
    nt_polynomial whole;
    nt_polynomial rest;
    split_multiples(dividend, divisor, &whole, &rest);
    if (count_symbolic_terms(&rest) == 0)
        return intern_valid(pool, &whole);
    flatten_division(&rest, &divisor);
    cancel_common_factor(&rest, &divisor);
    nt_dim rounded = intern_floor(pool, intern_valid(pool, &rest), nt_dim_of(divisor));
    return nt_dim_add(pool, intern_valid(pool, &whole), rounded);
}

/* With b = factor * primitive, a/b is (a/primitive)/factor whenever the first division is exact. */
static nt_dim divide_symbolic(nt_dim_pool *pool, nt_dim a, nt_dim b)
{
    nt_polynomial dividend;
    nt_polynomial primitive;
    nt_polynomial quotient;
    expand(a, &dividend);
    expand(b, &primitive);
    int64_t factor = nt_polynomial_common_factor(&primitive, primitive.n_terms, 0);
    for (size_t i = 0; i < primitive.n_terms; i++)
        primitive.terms[i].coefficient /= factor;
    if (nt_polynomial_divide(&dividend, &primitive, &quotient))
        return divide_by_constant(pool, &quotient, factor);
    return intern_floor(pool, a, b);
}

nt_dim nt_dim_div(nt_dim_pool *pool, nt_dim a, nt_dim b)
{
    if (nt_dim_is(b, 0))
        return fail(pool, NT_ERR_SHAPE, "a size is divided by zero");
    if (a.expr || b.expr)
        return divide_symbolic(pool, a, b);
    if (a.value == INT64_MIN && b.value == -1)
        return fail_overflow(pool);
    return nt_dim_of(nt_divide_rounding_down(a.value, b.value));
}

static bool difference_shows_at_most(nt_dim a, nt_dim b)
{
    if (nt_dim_most(a) <= nt_dim_least(b))
        return true;
    if (!a.expr || !b.expr)
        return false;
    nt_polynomial difference;
    expand(b, &difference);
    add_scaled(&difference, a, -1);
    return nt_polynomial_is_valid(&difference) && nt_polynomial_range(&difference).least >= 0;
}

/* Whether a <= b can be shown, looking one level into a min on the left or a max on the right. */
static bool is_at_most(nt_dim a, nt_dim b)
{
    const nt_atom *left = atom_of(a);
    const nt_atom *right = atom_of(b);
    for (size_t i = 0; i < 2; i++) {
        if (left && left->kind == NT_ATOM_MIN && difference_shows_at_most(left->operands[i], b))
            return true;
        if (right && right->kind == NT_ATOM_MAX && difference_shows_at_most(a, right->operands[i]))
            return true;
    }
    return difference_shows_at_most(a, b);
}

/* Operands go by their text, and a constant last. */
static nt_dim intern_commutative(nt_dim_pool *pool, nt_atom_kind kind, nt_dim a, nt_dim b, nt_range range)
{
    bool is_in_order = !b.expr || (a.expr && strcmp(a.expr->text, b.expr->text) <= 0);
    return intern_operation(pool, kind, is_in_order ? a : b, is_in_order ? b : a, range);
}

nt_dim nt_dim_min(nt_dim_pool *pool, nt_dim a, nt_dim b)
{
    if (is_at_most(a, b))
        return a;
    if (is_at_most(b, a))
        return b;
    return intern_commutative(pool, NT_ATOM_MIN, a, b, nt_range_min(range_of(a), range_of(b)));
}

nt_dim nt_dim_max(nt_dim_pool *pool, nt_dim a, nt_dim b)
{
    if (is_at_most(b, a))
        return a;
    if (is_at_most(a, b))
        return b;
    return intern_commutative(pool, NT_ATOM_MAX, a, b, nt_range_max(range_of(a), range_of(b)));
}

nt_dim nt_dim_product(nt_dim_pool *pool, const nt_dim *dims, int count)
{
    nt_dim product = nt_dim_of(1);
    for (int i = 0; i < count; i++)
        product = nt_dim_mul(pool, product, dims[i]);
    return product;
}

int64_t nt_dim_least(nt_dim dim)
{
    return dim.expr ? dim.expr->range.least : dim.value;
}

int64_t nt_dim_most(nt_dim dim)
{
    return dim.expr ? dim.expr->range.most : dim.value;
}

typedef nt_range (*narrowing)(const void *argument, const char *symbol, nt_range range);

/* The limit on an expression's text limits this recursion. */
static nt_range atom_range_if(const nt_atom *atom, narrowing narrow, const void *argument)
{
    if (atom->kind == NT_ATOM_SYMBOL)
        return narrow(argument, atom->text, atom->range);
    nt_range a = nt_dim_range_if(atom->operands[0], narrow, argument);
    nt_range b = nt_dim_range_if(atom->operands[1], narrow, argument);
    if (atom->kind == NT_ATOM_FLOOR)
        return b.least == 0 && b.most == 0 ? atom->range : nt_range_div(a, b);
    return atom->kind == NT_ATOM_MIN ? nt_range_min(a, b) : nt_range_max(a, b);
}

nt_range nt_dim_range_if(nt_dim dim, narrowing narrow, const void *argument)
{
    nt_range sum = nt_range_between(dim.value, dim.value);
    for (size_t i = 0; dim.expr && i < dim.expr->n_terms; i++) {
        const nt_term *term = &dim.expr->terms[i];
        nt_range product = nt_range_between(term->coefficient, term->coefficient);
        for (size_t k = 0; k < NT_MAX_DEGREE && term->factors[k]; k++)
            product = nt_range_mul(product, atom_range_if(term->factors[k], narrow, argument));
        sum = nt_range_add(sum, product);
    }
    return sum;
}

const char *nt_dim_symbol_name(nt_dim dim)
{
    const nt_atom *atom = atom_of(dim);
    return atom && atom->kind == NT_ATOM_SYMBOL ? atom->text : NULL;
}

const char *nt_dim_text(nt_dim_pool *pool, nt_dim dim)
{
    const char *text = dim.expr ? dim.expr->text : nt_arena_printf(pool->arena, "%" PRId64, dim.value);
    if (text)
        return text;
    fail_memory(pool);
    return "?";
}
