#include "verify/compare.h"

#include <float.h>
#include <math.h>

#include "base/error.h"
#include "check/sample.h"
#include "ir/tensor.h"
#include "ops/convert.h"

enum {
    MAX_EXPONENT = 64
};

/* The largest of some measure so far. */
typedef struct peak {
    double size;
    size_t element;
} peak;

typedef struct comparison {
    nt_arena *arena;
    const nt_verify_config *config;
    const nt_expected *expected;
    nt_difference *difference;
} comparison;

typedef struct tolerance {
    double absolute;
    double relative;
} tolerance;

static nt_dtype part_type(nt_dtype dtype)
{
    if (dtype == NT_COMPLEX64)
        return NT_FLOAT32;
    return dtype == NT_COMPLEX128 ? NT_FLOAT64 : dtype;
}

/* A complex element has two. */
static size_t numbers_per_element(const nt_view *view)
{
    return part_type(view->dtype) == view->dtype ? 1 : 2;
}

static double number_at(const nt_view *view, size_t index)
{
    return nt_number_load(part_type(view->dtype), view->data, index);
}

/* Rounding errors grow with a tensor's values, even in its elements near 0. This is the lower quartile of
 * their sizes, as a power of two from 1 up, so that the huge values of a mask don't count. */
static double typical_size(const nt_view *view)
{
    size_t counts[MAX_EXPONENT] = { 0 };
    size_t total = 0;
    for (size_t i = 0; i < view->count; i++) {
        double size = fabs(number_at(view, i));
        if (size > 0 && size < ldexp(1, MAX_EXPONENT)) {
            counts[size < 1 ? 0 : ilogb(size)]++;
            total++;
        }
    }
    int exponent = 0;
    for (size_t below = counts[0]; below * 4 < total; below += counts[exponent])
        exponent++;
    return ldexp(1, exponent);
}

static tolerance tolerance_for(const comparison *c, const nt_view *wanted)
{
    const nt_verify_config *config = c->config;
    double scale = config->tolerance_scale;
    double own = nt_default_tolerance(part_type(wanted->dtype));
    if (own == 0)
        return (tolerance){ .absolute = c->expected->is_rounded ? fmax(1, scale) : 0 };
    if (config->flags & NT_VERIFY_GIVEN_TOLERANCES)
        return (tolerance){ scale * config->absolute_tolerance, scale * config->relative_tolerance };
    double allowed = scale * fmax(own, c->expected->precision);
    return (tolerance){ allowed * typical_size(wanted), allowed };
}

static double error_at(const nt_view *got, const nt_view *wanted, size_t i)
{
    if (wanted->dtype == NT_STRING) {
        nt_string a = ((const nt_string *)got->data)[i];
        nt_string b = ((const nt_string *)wanted->data)[i];
        return a.size != b.size || (a.size > 0 && memcmp(a.data, b.data, a.size) != 0);
    }
    double a = number_at(got, i);
    double b = number_at(wanted, i);
    if (wanted->dtype == NT_INT64 || wanted->dtype == NT_UINT64) { /* a double drops their last bits */
        bool differs =
            nt_integer_load(got->dtype, got->data, i) != nt_integer_load(wanted->dtype, wanted->data, i);
        return differs ? fmax(1, fabs(a - b)) : 0;
    }
    if (a == b || (isnan(a) && isnan(b)))
        return 0;
    return isfinite(a) && isfinite(b) ? fabs(a - b) : INFINITY;
}

static const char *place_of(const comparison *c, const char *item, const nt_view *view, size_t number)
{
    size_t element = number / numbers_per_element(view);
    return nt_arena_printf(c->arena, "%s%s", item, nt_element_place(view, element).text);
}

static void raise_peak(peak *p, double size, size_t element)
{
    if (size > p->size)
        *p = (peak){ size, element };
}

static const char *describe_mismatch(const comparison *c, const char *item, const nt_view *got,
                                     const nt_view *wanted, size_t i)
{
    const char *place = place_of(c, item, wanted, i);
    if (!place)
        return NULL;
    if (wanted->dtype == NT_STRING)
        return nt_arena_printf(c->arena, "element %s is another string", place);
    int digits = nt_dtype_bytes(wanted->dtype, 1) >= sizeof(double) ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG;
    return nt_arena_printf(c->arena, "element %s is %.*g, and should be %.*g", place, digits,
                           number_at(got, i), digits, number_at(wanted, i));
}

static nt_status compare_elements(const comparison *c, const char *item, const nt_view *got,
                                  const nt_view *wanted)
{
    nt_difference *d = c->difference;
    tolerance allowed = tolerance_for(c, wanted);
    peak absolute = { .size = d->max_absolute };
    peak relative = { .size = d->max_relative };
    peak excess = { 0 };
    for (size_t i = 0; i < wanted->count * numbers_per_element(wanted); i++) {
        double error = error_at(got, wanted, i);
        if (error == 0)
            continue;
        double size = isinf(error) ? 1 : fabs(number_at(wanted, i));
        double over = error - (allowed.absolute + allowed.relative * size);
        raise_peak(&absolute, error, i);
        raise_peak(&relative, size > 0 ? error / size : 0, i);
        raise_peak(&excess, over, i);
        d->mismatched += over > 0;
    }
    if (absolute.size > d->max_absolute)
        d->max_absolute_at = place_of(c, item, wanted, absolute.element);
    if (relative.size > d->max_relative)
        d->max_relative_at = place_of(c, item, wanted, relative.element);
    if (excess.size > 0 && !*d->detail)
        d->detail = describe_mismatch(c, item, got, wanted, excess.element);
    d->max_absolute = absolute.size;
    d->max_relative = relative.size;
    return d->max_absolute_at && d->max_relative_at && d->detail ? NT_OK : NT_ERR_MEMORY;
}

static nt_status compare_tensors(const comparison *c, const char *item, const nt_tensor *got_tensor,
                                 const nt_tensor *wanted_tensor)
{
    nt_difference *d = c->difference;
    const nt_view *got = &got_tensor->view;
    const nt_view *wanted = &wanted_tensor->view;
    bool is_container = nt_dtype_is_container(wanted->dtype);
    d->count += is_container ? 0 : wanted->count;
    nt_shape_text shape = nt_shape_format(got->rank, got->dims);
    nt_shape_text wanted_shape = nt_shape_format(wanted->rank, wanted->dims);
    if (got->dtype != wanted->dtype || strcmp(shape.text, wanted_shape.text) != 0) {
        d->mismatched += wanted->count > 0 ? wanted->count : 1;
        d->detail = nt_arena_printf(c->arena, "%s%s is %s%s, and should be %s%s", *item ? "item " : "it",
                                    item, nt_dtype_name(got->dtype), shape.text, nt_dtype_name(wanted->dtype),
                                    wanted_shape.text);
        return d->detail ? NT_OK : NT_ERR_MEMORY;
    }
    if (!is_container)
        return compare_elements(c, item, got, wanted);
    for (size_t i = 0; i < wanted->count; i++) {
        const char *inner = nt_arena_printf(c->arena, "%s[%zu]", item, i);
        if (!inner)
            return NT_ERR_MEMORY;
        NT_TRY(compare_tensors(c, inner, nt_tensor_item(got_tensor, i), nt_tensor_item(wanted_tensor, i)));
    }
    return NT_OK;
}

nt_status nt_measure_difference(nt_arena *arena, const nt_verify_config *config, const nt_tensor *got,
                                const nt_expected *expected, nt_difference **difference)
{
    const nt_difference none = { .struct_size = sizeof none,
                                 .name = nt_arena_strdup(arena, expected->name),
                                 .max_absolute_at = "",
                                 .max_relative_at = "",
                                 .detail = "" };
    *difference = nt_arena_copy(arena, &none, 1, sizeof none);
    if (!none.name || !*difference)
        return NT_ERR_MEMORY;
    return compare_tensors(&(comparison){ arena, config, expected, *difference }, "", got, expected->tensor);
}
