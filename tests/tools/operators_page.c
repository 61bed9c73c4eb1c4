/* Generates the lists of docs/operators.md from the operator tables.
 *
 *     operators_page print PAGE    prints the page with fresh lists
 *     operators_page check PAGE    fails if that would differ from the page
 *
 * A list stands between "<!-- generated: NAME -->" and "<!-- end -->", and the rest is copied. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "lower/tables.h"
#include "ops/rule.h"

enum {
    LINE_WIDTH = 120,
    MAX_PAGE_SIZE = 1 << 20,
    DTYPE_COUNT = NT_OPTIONAL + 1
};

/* Element types */

static const struct {
    const char *name;
    nt_dtypes members;
} groups[] = {
    { "numbers", NT_NUMBERS },
    { "floats", NT_FLOATS },
    { "integers", NT_SIGNED | NT_UNSIGNED },
    { "indices", NT_INDICES },
    { "float8s", NT_ONLY(NT_FLOAT8E4M3FN) | NT_ONLY(NT_FLOAT8E4M3FNUZ) | NT_ONLY(NT_FLOAT8E5M2) |
                     NT_ONLY(NT_FLOAT8E5M2FNUZ) },
    { "packed", NT_ONLY(NT_UINT4) | NT_ONLY(NT_INT4) | NT_ONLY(NT_UINT2) | NT_ONLY(NT_INT2) },
    { "complex", NT_ONLY(NT_COMPLEX64) | NT_ONLY(NT_COMPLEX128) },
};

static void write_named_dtypes(FILE *out, nt_dtypes set, size_t n_groups)
{
    const char *separator = "";
    for (size_t i = 0; i < n_groups; i++) {
        if ((set & groups[i].members) != groups[i].members)
            continue;
        fprintf(out, "%s%s", separator, groups[i].name);
        separator = ", ";
        set &= ~groups[i].members;
    }
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        if (!nt_dtype_describe((nt_dtype)dtype).bits || !nt_dtype_in((nt_dtype)dtype, set))
            continue;
        fprintf(out, "%s%s", separator, nt_dtype_name((nt_dtype)dtype));
        separator = ", ";
    }
}

static void write_dtypes(FILE *out, nt_dtypes set)
{
    nt_dtypes lacking = NT_ANY_DTYPE & ~set;
    if ((set & NT_WHOLE_BYTES) != NT_WHOLE_BYTES) {
        write_named_dtypes(out, set, NT_COUNT_OF(groups));
        return;
    }
    fputs(lacking ? "any but " : "any tensor", out);
    write_named_dtypes(out, lacking, NT_COUNT_OF(groups));
    fputs(set & ~(nt_dtypes)NT_ANY_DTYPE ? "; also " : "", out);
    write_named_dtypes(out, set & ~(nt_dtypes)NT_ANY_DTYPE, 0);
}

static void write_groups(FILE *out)
{
    fputs("| Name | Element types |\n|---|---|\n", out);
    for (size_t i = 0; i < NT_COUNT_OF(groups); i++) {
        fprintf(out, "| %s | ", groups[i].name);
        write_named_dtypes(out, groups[i].members, 0);
        fputs(" |\n", out);
    }
}

/* Core operators */

static void write_arity(FILE *out, nt_arity arity)
{
    fprintf(out, "%zu", arity.min);
    if (arity.max == NT_VARIADIC)
        fputs("+", out);
    else if (arity.max > arity.min)
        fprintf(out, "–%zu", arity.max);
}

/* The types that inputs share, and then each other set after the inputs that have it. */
static void write_input_dtypes(FILE *out, const nt_op *op)
{
    bool has_shared = false;
    for (size_t i = 0; i < op->inputs.max && !has_shared; i++)
        has_shared = !nt_op_own_dtypes(op, i);
    if (has_shared)
        write_dtypes(out, nt_op_shared_dtypes(op));
    const char *separator = has_shared ? "<br>" : "";
    uint32_t written = 0;
    for (size_t i = 0; i < NT_MAX_TYPED_OPERANDS; i++) {
        if (!op->operand_dtypes[i] || written & NT_OPERAND(i))
            continue;
        for (size_t k = i; k < NT_MAX_TYPED_OPERANDS; k++) {
            if (op->operand_dtypes[k] != op->operand_dtypes[i])
                continue;
            fprintf(out, "%s%zu", k == i ? separator : ", ", k);
            written |= NT_OPERAND(k);
        }
        fputs(": ", out);
        write_dtypes(out, op->operand_dtypes[i]);
        separator = "<br>";
    }
}

static void write_attr(FILE *out, const nt_attr_rule *rule)
{
    const nt_attr *attr = &rule->attr;
    bool has_default = !(rule->use & (NT_USE_REQUIRED | NT_USE_OPTIONAL));
    fprintf(out, "`%s", attr->name);
    if (has_default && attr->kind == NT_ATTR_INT)
        fprintf(out, "=%" PRId64, attr->i);
    if (has_default && attr->kind == NT_ATTR_FLOAT)
        fprintf(out, "=%g", attr->f);
    if (has_default && attr->kind == NT_ATTR_STRING)
        fprintf(out, "=%s", attr->s);
    fputs(rule->use & NT_USE_REQUIRED ? "` (required)" : "`", out);

    size_t n_others = 0;
    for (const char *const *choice = rule->choices; choice && *choice; choice++) {
        if (!has_default || strcmp(*choice, attr->s) != 0)
            fprintf(out, "%s`%s`", n_others++ ? ", " : " (or ", *choice);
    }
    fputs(n_others ? ")" : "", out);
}

static void write_core(FILE *out)
{
    fputs("| Operator | Inputs | Outputs | Types of inputs | Attributes |\n|---|---|---|---|---|\n", out);
    for (size_t i = 0; nt_op_at(i); i++) {
        const nt_op *op = nt_op_at(i);
        fprintf(out, "| %s%s | ", op->name, nt_onnx_lowering(NULL, op->name) ? "" : " †");
        write_arity(out, op->inputs);
        fputs(" | ", out);
        write_arity(out, op->outputs);
        fputs(" | ", out);
        write_input_dtypes(out, op);
        fputs(" |", out);
        for (const nt_attr_rule *rule = op->attrs; rule && rule->attr.name; rule++) {
            fputs(rule == op->attrs ? " " : ", ", out);
            write_attr(out, rule);
        }
        fputs(" |\n", out);
    }
}

/* The ops of a format */

/* The first type that sorts after `last`; NULL if there is none. */
static const char *next_type(const nt_lowering_table *const *tables, const char *last)
{
    const char *next = NULL;
    for (; *tables; tables++) {
        for (size_t i = 0; i < (*tables)->count; i++) {
            const char *type = (*tables)->items[i].type;
            if (strcmp(type, last) > 0 && (!next || strcmp(type, next) < 0))
                next = type;
        }
    }
    return next;
}

static void write_types(FILE *out, const nt_lowering_table *const *tables)
{
    size_t column = 0;
    for (const char *type = next_type(tables, ""); type; type = next_type(tables, type)) {
        size_t width = strlen(type) + strlen(", ");
        bool wraps = column + width > LINE_WIDTH;
        if (column > 0)
            fputs(wraps ? ",\n" : ", ", out);
        fputs(type, out);
        column = width + (wraps ? 0 : column);
    }
    fputs(".\n", out);
}

/* The page */

static const struct {
    const char *marker;
    void (*write)(FILE *out);
    const nt_lowering_table *const *tables; /* in place of `write` */
} lists[] = {
    { "<!-- generated: core -->\n", write_core, NULL },
    { "<!-- generated: types -->\n", write_groups, NULL },
    { "<!-- generated: onnx -->\n", NULL, nt_onnx_tables },
    { "<!-- generated: com.microsoft -->\n", NULL, nt_microsoft_tables },
    { "<!-- generated: caffe2 -->\n", NULL, nt_caffe2_tables },
};

static bool write_page(FILE *out, const char *page)
{
    for (size_t i = 0; i < NT_COUNT_OF(lists); i++) {
        const char *start = strstr(page, lists[i].marker);
        const char *end = start ? strstr(start, "<!-- end -->") : NULL;
        if (!end) {
            fprintf(stderr, "operators_page: this marker or its end is missing, or out of order: %s",
                    lists[i].marker);
            return false;
        }
        fprintf(out, "%.*s%s\n", (int)(start - page), page, lists[i].marker);
        if (lists[i].write)
            lists[i].write(out);
        else
            write_types(out, lists[i].tables);
        fputs("\n", out);
        page = end;
    }
    fputs(page, out);
    return fflush(out) == 0 && !ferror(out);
}

static bool is_fresh(const char *path, const char *page)
{
    char *fresh = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&fresh, &size);
    if (!out)
        return false;
    bool is_written = write_page(out, page);
    is_written &= fclose(out) == 0;
    bool is_same = is_written && strcmp(fresh, page) == 0;
    if (is_written && !is_same)
        fprintf(stderr, "%s differs from the operator tables; run ./dev docs to rewrite its lists\n", path);
    free(fresh);
    return is_same;
}

static bool read_page(const char *path, char *page, size_t capacity)
{
    FILE *file = fopen(path, "r");
    if (!file)
        return false;
    page[fread(page, 1, capacity - 1, file)] = '\0';
    bool is_whole = feof(file);
    return fclose(file) == 0 && is_whole;
}

int main(int argc, char **argv)
{
    static char page[MAX_PAGE_SIZE];
    bool checks = argc == 3 && strcmp(argv[1], "check") == 0;
    if (!checks && (argc != 3 || strcmp(argv[1], "print") != 0)) {
        fputs("usage: operators_page print|check PAGE\n", stderr);
        return EXIT_FAILURE;
    }
    if (!read_page(argv[2], page, sizeof page)) {
        fprintf(stderr, "operators_page: can't read %s\n", argv[2]);
        return EXIT_FAILURE;
    }
    return (checks ? is_fresh(argv[2], page) : write_page(stdout, page)) ? EXIT_SUCCESS : EXIT_FAILURE;
}
