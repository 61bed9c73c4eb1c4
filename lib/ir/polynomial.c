#include "ir/polynomial.h"

#include <inttypes.h>

#include "base/checked.h"

static size_t degree(const nt_term *term)
{
    size_t count = 0;
    while (count < NT_MAX_DEGREE && term->factors[count])
        count++;
    return count;
}

static int compare_atoms(const nt_atom *a, const nt_atom *b)
{
    if (a == b)
        return 0;
    int order = strcmp(a->text, b->text);
    if (order != 0)
        return order;
    return a->serial < b->serial ? -1 : 1;
}

/* Multiplying two terms by a third keeps their order, which long division relies on. */
static int compare_factors(const nt_term *a, const nt_term *b)
{
    size_t count = degree(a);
    if (count != degree(b))
        return count > degree(b) ? -1 : 1;
    int order = 0;
    for (size_t i = 0; i < count && order == 0; i++)
        order = compare_atoms(a->factors[i], b->factors[i]);
    return order;
}

void nt_polynomial_init(nt_polynomial *p)
{
    p->n_terms = 0;
    p->is_too_large = false;
    p->has_overflowed = false;
}

static void add_to_coefficient(nt_polynomial *sum, size_t index, int64_t amount)
{
    nt_term *term = &sum->terms[index];
    if (!nt_add_i64(term->coefficient, amount, &term->coefficient))
        sum->has_overflowed = true;
    if (term->coefficient == 0) {
        sum->n_terms--;
        memmove(term, term + 1, (sum->n_terms - index) * sizeof *term);
    }
}

void nt_polynomial_add_term(nt_polynomial *sum, const nt_term *term)
{
    if (term->coefficient == 0 || !nt_polynomial_is_valid(sum))
        return;
    size_t place = 0;
    while (place < sum->n_terms && compare_factors(&sum->terms[place], term) < 0)
        place++;
    if (place < sum->n_terms && compare_factors(&sum->terms[place], term) == 0) {
        add_to_coefficient(sum, place, term->coefficient);
    } else if (sum->n_terms == NT_MAX_TERMS) {
        sum->is_too_large = true;
    } else {
        memmove(&sum->terms[place + 1], &sum->terms[place], (sum->n_terms - place) * sizeof *term);
        sum->terms[place] = *term;
        sum->n_terms++;
    }
}

static bool merge_factors(const nt_term *a, const nt_term *b, nt_term *product)
{
    size_t n_a = degree(a);
    size_t n_b = degree(b);
    if (n_a + n_b > NT_MAX_DEGREE)
        return false;
    for (size_t i = 0, j = 0; i + j < n_a + n_b;) {
        const nt_atom **slot = &product->factors[i + j];
        const nt_atom *next_a = i < n_a ? a->factors[i] : NULL;
        const nt_atom *next_b = j < n_b ? b->factors[j] : NULL;
        bool is_from_a = !next_b || (next_a && compare_atoms(next_a, next_b) <= 0);
        *slot = is_from_a ? a->factors[i++] : b->factors[j++];
    }
    return true;
}

void nt_polynomial_add_multiple(nt_polynomial *sum, const nt_polynomial *a, const nt_term *b)
{
    for (size_t i = 0; i < a->n_terms && nt_polynomial_is_valid(sum); i++) {
        nt_term product = { 0 };
        sum->is_too_large = !merge_factors(&a->terms[i], b, &product);
        sum->has_overflowed = !nt_mul_i64(a->terms[i].coefficient, b->coefficient, &product.coefficient);
        nt_polynomial_add_term(sum, &product);
    }
}

static bool divide_term(const nt_term *a, const nt_term *b, nt_term *quotient)
{
    if (a->coefficient == INT64_MIN || a->coefficient % b->coefficient != 0)
        return false;
    *quotient = (nt_term){ .coefficient = a->coefficient / b->coefficient };
    size_t n_b = degree(b);
    size_t cancelled = 0;
    for (size_t i = 0; i < degree(a); i++) {
        if (cancelled < n_b && a->factors[i] == b->factors[cancelled])
            cancelled++;
        else
            quotient->factors[i - cancelled] = a->factors[i];
    }
    return cancelled == n_b;
}

bool nt_polynomial_divide(const nt_polynomial *dividend, const nt_polynomial *divisor,
                          nt_polynomial *quotient)
{
    nt_polynomial rest = *dividend;
    nt_polynomial_init(quotient);
    /* Each step adds a term to the quotient, so this ends when that is full, at the latest. */
    while (rest.n_terms > 0) {
        nt_term step;
        if (!divide_term(&rest.terms[0], &divisor->terms[0], &step))
            return false;
        nt_polynomial_add_term(quotient, &step);
        step.coefficient = -step.coefficient;
        nt_polynomial_add_multiple(&rest, divisor, &step);
        if (!nt_polynomial_is_valid(&rest) || !nt_polynomial_is_valid(quotient))
            return false;
    }
    return true;
}

static uint64_t magnitude(int64_t number)
{
    return number < 0 ? 0 - (uint64_t)number : (uint64_t)number;
}

int64_t nt_polynomial_common_factor(const nt_polynomial *p, size_t n_terms, int64_t start)
{
    uint64_t factor = (uint64_t)start;
    for (size_t i = 0; i < n_terms; i++) {
        for (uint64_t other = magnitude(p->terms[i].coefficient); other != 0;) {
            uint64_t remainder = factor % other;
            factor = other;
            other = remainder;
        }
    }
    return factor == 0 || factor > INT64_MAX ? 1 : (int64_t)factor;
}

nt_range nt_polynomial_range(const nt_polynomial *p)
{
    nt_range sum = nt_range_between(0, 0);
    for (size_t i = 0; i < p->n_terms; i++) {
        const nt_term *term = &p->terms[i];
        nt_range product = nt_range_between(term->coefficient, term->coefficient);
        for (size_t j = 0; j < degree(term); j++)
            product = nt_range_mul(product, term->factors[j]->range);
        sum = nt_range_add(sum, product);
    }
    return sum;
}

static void write_magnitude(const nt_term *term, nt_text_buffer *buffer)
{
    bool shows_coefficient = magnitude(term->coefficient) != 1 || degree(term) == 0;
    if (shows_coefficient)
        nt_text_append(buffer, "%" PRIu64, magnitude(term->coefficient));
    for (size_t i = 0; i < degree(term); i++)
        nt_text_append(buffer, "%s%s", shows_coefficient || i > 0 ? "*" : "", term->factors[i]->text);
}

void nt_polynomial_write(const nt_polynomial *p, nt_text_buffer *buffer)
{
    for (size_t i = 0; i < p->n_terms; i++) {
        bool is_negative = p->terms[i].coefficient < 0;
        if (i > 0)
            nt_text_append(buffer, " %c ", is_negative ? '-' : '+');
        else if (is_negative)
            nt_text_append(buffer, "-");
        write_magnitude(&p->terms[i], buffer);
    }
}
