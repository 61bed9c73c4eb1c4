#include "summary.h"

#include <inttypes.h>
#include <math.h>

#include "console.h"
#include "text.h"

enum {
    MAX_SHOWN_VALUES = 10
};

/* An element, kept exact: a double can't hold every 64-bit integer. */
typedef struct number {
    enum {
        NUMBER_UNREADABLE,
        NUMBER_REAL,
        NUMBER_SIGNED,
        NUMBER_UNSIGNED
    } kind;
    double real; /* set for every kind */
    int64_t whole;
    uint64_t natural;
} number;

typedef struct statistics {
    size_t n_numbers; /* the rest is set only if there are any; NaNs are left out */
    size_t n_nans;
    number least;
    number greatest;
    double mean;
} statistics;

static number real_number(double value)
{
    return (number){ .kind = NUMBER_REAL, .real = value };
}

static number signed_number(int64_t value)
{
    return (number){ .kind = NUMBER_SIGNED, .real = (double)value, .whole = value };
}

static number unsigned_number(uint64_t value)
{
    return (number){ .kind = NUMBER_UNSIGNED, .real = (double)value, .natural = value };
}

/* Decodes a 16-bit float of the IEEE kind, whose exponent takes the bits between sign and mantissa. */
static number short_float(uint16_t bits, int mantissa_bits)
{
    int top_exponent = 0x7FFF >> mantissa_bits;
    int exponent = (bits & 0x7FFF) >> mantissa_bits;
    int mantissa = bits & ((1 << mantissa_bits) - 1);
    int scale = -top_exponent / 2 - mantissa_bits;

    double magnitude = 0;
    if (exponent == top_exponent)
        magnitude = mantissa != 0 ? NAN : INFINITY;
    else if (exponent == 0)
        magnitude = ldexp(mantissa, 1 + scale);
    else
        magnitude = ldexp(mantissa + (1 << mantissa_bits), exponent + scale);
    return real_number(bits & 0x8000 ? -magnitude : magnitude);
}

static number element(const nt_view *view, size_t i)
{
    const void *data = view->data;
    switch (view->dtype) {
    case NT_FLOAT16:
        return short_float(((const uint16_t *)data)[i], 10);
    case NT_BFLOAT16:
        return short_float(((const uint16_t *)data)[i], 7);
    case NT_FLOAT32:
        return real_number(((const float *)data)[i]);
    case NT_FLOAT64:
        return real_number(((const double *)data)[i]);
    case NT_INT8:
        return signed_number(((const int8_t *)data)[i]);
    case NT_INT16:
        return signed_number(((const int16_t *)data)[i]);
    case NT_INT32:
        return signed_number(((const int32_t *)data)[i]);
    case NT_INT64:
        return signed_number(((const int64_t *)data)[i]);
    case NT_BOOL:
    case NT_UINT8:
        return unsigned_number(((const uint8_t *)data)[i]);
    case NT_UINT16:
        return unsigned_number(((const uint16_t *)data)[i]);
    case NT_UINT32:
        return unsigned_number(((const uint32_t *)data)[i]);
    case NT_UINT64:
        return unsigned_number(((const uint64_t *)data)[i]);
    default:
        return (number){ .kind = NUMBER_UNREADABLE };
    }
}

static bool has_readable_values(const nt_view *view)
{
    return view->count > 0 && element(view, 0).kind != NUMBER_UNREADABLE;
}

static bool is_less(number a, number b)
{
    return a.real < b.real || a.whole < b.whole || a.natural < b.natural;
}

static statistics measure(const nt_view *view)
{
    statistics s = { 0 };
    double sum = 0;
    for (size_t i = 0; i < view->count; i++) {
        number value = element(view, i);
        if (isnan(value.real)) {
            s.n_nans++;
            continue;
        }
        if (s.n_numbers == 0 || is_less(value, s.least))
            s.least = value;
        if (s.n_numbers == 0 || is_less(s.greatest, value))
            s.greatest = value;
        sum += value.real;
        s.n_numbers++;
    }
    if (s.n_numbers > 0)
        s.mean = sum / (double)s.n_numbers;
    return s;
}

static void add_number(text *t, const char *before, number value)
{
    if (value.kind == NUMBER_SIGNED)
        text_add(t, "%s%" PRId64, before, value.whole);
    else if (value.kind == NUMBER_UNSIGNED)
        text_add(t, "%s%" PRIu64, before, value.natural);
    else if (isnan(value.real))
        text_add(t, "%snan", before);
    else
        text_add(t, "%s%.5g", before, value.real);
}

static void print_strings(const nt_view *view)
{
    const nt_string *strings = view->data;
    text line = { 0 };
    for (size_t i = 0; i < view->count && i < MAX_SHOWN_VALUES; i++) {
        text_add(&line, " \"");
        for (size_t k = 0; k < strings[i].size; k++) {
            char byte = strings[i].data[k];
            if (byte == 0)
                text_add(&line, "\\x00");
            else
                text_add(&line, "%s%c", byte == '"' || byte == '\\' ? "\\" : "", byte);
        }
        text_add(&line, "\"");
    }
    if (view->count > 0)
        print_line(" %s%s", text_get(&line), view->count > MAX_SHOWN_VALUES ? " ..." : "");
    text_free(&line);
}

static void print_items(const nt_tensor *container)
{
    for (size_t i = 0; nt_tensor_item(container, i) && i < MAX_SHOWN_VALUES; i++) {
        text type = { 0 };
        text_add_view(&type, nt_tensor_view(nt_tensor_item(container, i)));
        print_line("  item %zu: %s", i, text_get(&type));
        text_free(&type);
        print_summary(nt_tensor_item(container, i));
    }
    if (nt_tensor_item(container, MAX_SHOWN_VALUES))
        print_line("  ...");
}

void print_summary(const nt_tensor *tensor)
{
    const nt_view *view = nt_tensor_view(tensor);
    if (view->dtype == NT_STRING)
        print_strings(view);
    print_items(tensor);
    if (!has_readable_values(view))
        return;

    text line = { 0 };
    for (size_t i = 0; i < view->count && i < MAX_SHOWN_VALUES; i++)
        add_number(&line, " ", element(view, i));
    print_line(" %s%s", text_get(&line), view->count > MAX_SHOWN_VALUES ? " ..." : "");
    text_free(&line);

    statistics s = measure(view);
    if (s.n_numbers > 0) {
        add_number(&line, "min ", s.least);
        add_number(&line, ", max ", s.greatest);
        add_number(&line, ", mean ", real_number(s.mean));
    }
    if (s.n_nans > 0)
        text_add(&line, "%s%zu NaN%s", line.size > 0 ? ", " : "", s.n_nans, plural(s.n_nans));
    if (view->count > 1)
        print_line("  %s", text_get(&line));
    text_free(&line);
}

static void json_number(json *out, const char *key, number value, int digits)
{
    if (value.kind == NUMBER_SIGNED)
        json_int(out, key, value.whole);
    else if (value.kind == NUMBER_UNSIGNED)
        json_count(out, key, value.natural);
    else
        json_float(out, key, value.real, digits);
}

static void json_first_strings(json *out, const nt_view *view)
{
    json_begin_array(out, "first_values");
    for (size_t i = 0; i < view->count && i < MAX_SHOWN_VALUES; i++)
        json_bytes(out, NULL, ((const nt_string *)view->data)[i]);
    json_end_array(out);
}

static void json_first_items(json *out, const nt_tensor *container)
{
    json_begin_array(out, "first_items");
    for (size_t i = 0; nt_tensor_item(container, i) && i < MAX_SHOWN_VALUES; i++) {
        json_begin_object(out, NULL);
        json_view_members(out, NULL, nt_tensor_view(nt_tensor_item(container, i)));
        json_summary_members(out, nt_tensor_item(container, i));
        json_end_object(out);
    }
    json_end_array(out);
}

void json_summary_members(json *out, const nt_tensor *tensor)
{
    const nt_view *view = nt_tensor_view(tensor);
    if (view->dtype == NT_STRING)
        json_first_strings(out, view);
    if (nt_dtype_is_container(view->dtype))
        json_first_items(out, tensor);
    if (!has_readable_values(view))
        return;

    int digits = view->dtype == NT_FLOAT64 ? 17 : 9; /* enough to read the same value back */
    json_begin_array(out, "first_values");
    for (size_t i = 0; i < view->count && i < MAX_SHOWN_VALUES; i++)
        json_number(out, NULL, element(view, i), digits);
    json_end_array(out);

    statistics s = measure(view);
    if (s.n_numbers > 0) {
        json_number(out, "min", s.least, digits);
        json_number(out, "max", s.greatest, digits);
        json_float(out, "mean", s.mean, digits);
    }
    json_count(out, "nans", s.n_nans);
}
