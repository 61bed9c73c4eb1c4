/* The texts are those of our own table, so they are taken to be well formed. */
#include "check/form.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include <nettransform/tensor.h>

#include "base/error.h"

static const char symbol_letters[] = "nab";
const char *const nt_form_symbol_names[NT_FORM_SYMBOLS] = { "batch", "a", "b" };

/* strtod would follow the caller's locale. */
static double read_number(const char *text)
{
    char *end = NULL;
    double number = fabs((double)strtol(text, &end, 10));
    if (*end == '.') {
        const char *digits = end + 1;
        double fraction = (double)strtol(digits, &end, 10);
        number += fraction / pow(10, (double)(end - digits));
    }
    return *text == '-' ? -number : number;
}

/* `text` is at the opening bracket. A symbol reads as it does in an operand's dims. */
static size_t read_list(const char *text, double *numbers)
{
    size_t count = 0;
    do {
        text++;
        if (*text == ']')
            break;
        const char *letter = strchr(symbol_letters, *text);
        numbers[count++] = letter ? (double)(-1 - (letter - symbol_letters)) : read_number(text);
        text += strcspn(text, ",])}");
    } while (*text == ',' && count < NT_FORM_MAX_ITEMS);
    return count;
}

static size_t read_integers(const char *text, int64_t *integers)
{
    double numbers[NT_FORM_MAX_ITEMS];
    size_t count = read_list(text, numbers);
    for (size_t i = 0; i < count; i++)
        integers[i] = (int64_t)numbers[i];
    return count;
}

static nt_status read_attr(nt_arena *arena, char *word, nt_form *form)
{
    form->attr_text = nt_arena_printf(arena, "%s %s", form->attr_text, word);
    int64_t *integers = nt_arena_alloc(arena, NT_FORM_MAX_ITEMS, sizeof *integers);
    if (!form->attr_text || !integers)
        return NT_ERR_MEMORY;

    char *value = word + strcspn(word, "=");
    *value++ = '\0';
    nt_attr *attr = &form->attrs[form->n_attrs++];
    if (*value == '[')
        *attr = (nt_attr){ word, NT_ATTR_INTS, read_integers(value, integers), .ints = integers };
    else if (!strchr("-0123456789", *value))
        *attr = (nt_attr){ word, NT_ATTR_STRING, .s = value };
    else if (strchr(value, '.'))
        *attr = (nt_attr){ word, NT_ATTR_FLOAT, .f = (float)read_number(value) };
    else
        *attr = (nt_attr){ word, NT_ATTR_INT, .i = (int64_t)read_number(value) };
    return NT_OK;
}

static nt_status read_operand(char *word, nt_form *form)
{
    nt_form_operand *operand = &form->operands[form->n_operands++];
    char *shape = strchr(word, '[');
    operand->is_omitted = !shape;
    if (!shape)
        return NT_OK;

    operand->rank = (int)read_integers(shape, operand->dims);
    for (int i = 0; i < operand->rank; i++) {
        if (operand->dims[i] < 0)
            form->uses_symbol[-1 - operand->dims[i]] = true;
    }
    const char *rest = shape + strcspn(shape, "]") + 1;
    *shape = '\0';
    operand->is_weight = strncmp(word, "w:", 2) == 0;
    const char *type = operand->is_weight ? word + 2 : word;
    operand->dtype = form->dtype;
    if (*type)
        NT_TRY(nt_dtype_parse(type, &operand->dtype));

    double reach = nt_dtype_in(operand->dtype, NT_FLOATS) ? 2 : 9;
    double range[NT_FORM_MAX_ITEMS] = { -reach, reach };
    if (*rest == '(')
        read_list(rest, range);
    if (*rest == '{')
        operand->n_elements = read_list(rest, operand->elements);
    operand->low = range[0];
    operand->high = range[1];
    operand->is_not_finite = form->source->flags & NT_CASE_NOT_FINITE;
    return NT_OK;
}

nt_status nt_form_parse(nt_arena *arena, const nt_case *source, nt_dtype dtype, nt_form *form)
{
    *form = (nt_form){ .source = source, .dtype = dtype, .attr_text = "", .n_outputs = 1 };
    char *text = nt_arena_strdup(arena, source->text);
    if (!text)
        return NT_ERR_MEMORY;
    char *rest = NULL;
    for (char *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        if (*word == '>')
            form->n_outputs = (size_t)read_number(word + 1);
        else
            NT_TRY(strchr(word, '=') ? read_attr(arena, word, form) : read_operand(word, form));
    }
    return NT_OK;
}

void nt_form_dims(const nt_form_operand *operand, nt_form_sizes sizes, int64_t *dims)
{
    for (int i = 0; i < operand->rank; i++)
        dims[i] = operand->dims[i] < 0 ? sizes.of[-1 - operand->dims[i]] : operand->dims[i];
}

const char *nt_form_shape_text(nt_arena *arena, const nt_form_operand *operand, nt_form_sizes sizes)
{
    int64_t dims[NT_FORM_MAX_ITEMS];
    nt_form_dims(operand, sizes, dims);
    const char *text = "";
    for (int i = 0; i < operand->rank && text; i++) {
        const char *comma = i > 0 ? "," : "";
        if (dims[i] == NT_UNKNOWN)
            text = nt_arena_printf(arena, "%s%s%s", text, comma, nt_form_symbol_names[-1 - operand->dims[i]]);
        else
            text = nt_arena_printf(arena, "%s%s%" PRId64, text, comma, dims[i]);
    }
    return text;
}
