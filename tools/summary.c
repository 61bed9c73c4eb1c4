#include "summary.h"

#include <inttypes.h>
#include <math.h>

#include "console.h"
#include "number.h"
#include "text.h"

enum {
    MAX_SHOWN_VALUES = 10
};

typedef struct statistics {
    size_t n_numbers; /* the rest is set only if there are any; NaNs are left out */
    size_t n_nans;
    number least;
    number greatest;
    double mean;
} statistics;

static bool has_readable_values(const nt_view *view)
{
    return view->count > 0 && number_at(view, 0).kind != NUMBER_UNREADABLE;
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
        number value = number_at(view, i);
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
        add_number(&line, " ", number_at(view, i));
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
        json_number(out, NULL, number_at(view, i), digits);
    json_end_array(out);

    statistics s = measure(view);
    if (s.n_numbers > 0) {
        json_number(out, "min", s.least, digits);
        json_number(out, "max", s.greatest, digits);
        json_float(out, "mean", s.mean, digits);
    }
    json_count(out, "nans", s.n_nans);
}
