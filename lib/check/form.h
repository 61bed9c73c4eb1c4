/* A case's text, parsed for one element type. */
#ifndef NT_CHECK_FORM_H
#define NT_CHECK_FORM_H

#include "base/arena.h"
#include "check/cases.h"

enum {
    NT_FORM_MAX_ITEMS = 10, /* operands, attributes, axes, or numbers in a list */
    NT_FORM_SYMBOLS = 3     /* n, a and b */
};

typedef struct nt_form_operand {
    bool is_omitted;
    bool is_weight;
    nt_dtype dtype;
    int rank;
    int64_t dims[NT_FORM_MAX_ITEMS]; /* -1 - i for symbol i */
    double low;
    double high;
    bool is_not_finite;
    double elements[NT_FORM_MAX_ITEMS];
    size_t n_elements; /* 0 unless it is a constant */
} nt_form_operand;

typedef struct nt_form {
    const nt_case *source;
    nt_dtype dtype;
    nt_form_operand operands[NT_FORM_MAX_ITEMS];
    size_t n_operands;
    nt_attr attrs[NT_FORM_MAX_ITEMS];
    size_t n_attrs;
    const char *attr_text; /* each after a space */
    size_t n_outputs;
    bool uses_symbol[NT_FORM_SYMBOLS];
} nt_form;

/* A size for each symbol; NT_UNKNOWN for one that varies. */
typedef struct nt_form_sizes {
    int64_t of[NT_FORM_SYMBOLS];
} nt_form_sizes;

extern const char *const nt_form_symbol_names[NT_FORM_SYMBOLS];

nt_status nt_form_parse(nt_arena *arena, const nt_case *source, nt_dtype dtype, nt_form *form);

void nt_form_dims(const nt_form_operand *operand, nt_form_sizes sizes, int64_t *dims);

/* "batch,17". NULL if memory runs out. */
const char *nt_form_shape_text(nt_arena *arena, const nt_form_operand *operand, nt_form_sizes sizes);

#endif
