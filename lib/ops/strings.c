/* Joining, splitting, normalizing and matching strings. */
#include <locale.h>
#include <wctype.h>

#include "base/name_map.h"
#include "base/utf8.h"
#include "ops/broadcast.h"
#include "ops/kernel.h"
#include "ops/regex.h"
#include "ops/walk.h"

/* StringConcat */

static nt_status run_concat(const nt_kernel_call *call)
{
    nt_tensor *y = nt_kernel_tensor(call, 0);
    nt_string *results = y->view.data;
    nt_walk walk;
    for (nt_walk_views(&walk, &y->view, call->inputs, 2); walk.length > 0; nt_walk_next(&walk)) {
        for (size_t i = 0; i < walk.length; i++) {
            nt_string a = nt_view_string(call->inputs[0], nt_walk_at(&walk, 0, i));
            nt_string b = nt_view_string(call->inputs[1], nt_walk_at(&walk, 1, i));
            char *joined = nt_arena_alloc(&y->strings, a.size + b.size, 1);
            if (!joined)
                return NT_ERR_MEMORY;
            memcpy(joined, a.data, a.size);
            memcpy(joined + a.size, b.data, b.size);
            *results++ = (nt_string){ joined, a.size + b.size };
        }
    }
    return NT_OK;
}

const nt_op nt_op_string_concat = {
    .name = "StringConcat",
    .inputs = { 2, 2 },
    .outputs = { 1, 1 },
    .dtypes = NT_ONLY(NT_STRING),
    .infer = nt_infer_broadcast,
    .reference = run_concat,
};

/* StringSplit */

typedef struct splitter {
    nt_string rest;
    nt_string delimiter; /* empty for runs of white space */
    int64_t splits_left; /* negative for any number */
    bool is_done;
} splitter;

static splitter start_splitting(const nt_kernel_call *call, size_t index)
{
    const nt_attr *delimiter = nt_kernel_attr(call, "delimiter");
    const nt_attr *most = nt_kernel_attr(call, "maxsplit");
    return (splitter){ .rest = nt_view_string(call->inputs[0], index),
                       .delimiter = { delimiter ? delimiter->s : "", delimiter ? delimiter->count : 0 },
                       .splits_left = most ? most->i : -1 };
}

/* The length of the separator at `offset` of the rest, or 0. */
static size_t separator_at(const splitter *s, size_t offset)
{
    const char *at = s->rest.data + offset;
    size_t size = s->delimiter.size;
    if (size == 0)
        return *at == ' ' || (*at >= '\t' && *at <= '\r');
    return size <= s->rest.size - offset && memcmp(at, s->delimiter.data, size) == 0 ? size : 0;
}

static nt_string after(nt_string string, size_t count)
{
    return (nt_string){ string.data + count, string.size - count };
}

static bool next_part(splitter *s, nt_string *part)
{
    while (s->delimiter.size == 0 && s->rest.size > 0 && separator_at(s, 0))
        s->rest = after(s->rest, 1);
    if (s->is_done || (s->delimiter.size == 0 && s->rest.size == 0))
        return false;
    size_t size = s->splits_left == 0 ? s->rest.size : 0;
    while (size < s->rest.size && !separator_at(s, size))
        size++;
    *part = (nt_string){ s->rest.data, size };
    s->is_done = size == s->rest.size;
    s->rest = after(s->rest, size + (s->is_done ? 0 : separator_at(s, size)));
    s->splits_left -= s->splits_left > 0;
    return true;
}

static nt_status infer_split(nt_ir_graph *graph, nt_ir_node *node)
{
    nt_shape shape;
    nt_shape_of(nt_input_type(node, 0), &shape);
    if (node->n_outputs > 1)
        NT_TRY(nt_set_output(node, 1, NT_INT64, &shape));
    NT_TRY(nt_shape_set_rank(&shape, shape.rank + 1));
    shape.dims[shape.rank - 1] = nt_dim_fresh(graph->dims, NT_UNKNOWN);
    return nt_set_result(node, &shape);
}

static nt_status run_split(const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    nt_tensor *counts = nt_kernel_tensor(call, 1);
    if (counts)
        NT_TRY(nt_tensor_resize(counts, NT_INT64, x->rank, x->dims));
    nt_string part;
    int64_t most = 0;
    for (size_t i = 0; i < x->count; i++) {
        int64_t count = 0;
        for (splitter s = start_splitting(call, i); next_part(&s, &part);)
            count++;
        most = count > most ? count : most;
        if (counts)
            nt_view_set_integer(&counts->view, i, count);
    }

    int64_t dims[NT_MAX_RANK + 1];
    memcpy(dims, x->dims, (size_t)x->rank * sizeof *dims);
    dims[x->rank] = most;
    nt_tensor *y = nt_kernel_tensor(call, 0);
    NT_TRY(nt_tensor_resize(y, NT_STRING, x->rank + 1, dims));
    for (size_t i = 0; i < x->count; i++) {
        size_t place = i * (size_t)most;
        for (splitter s = start_splitting(call, i); next_part(&s, &part);)
            NT_TRY(nt_tensor_set_string(y, place++, part.data, part.size));
    }
    return NT_OK;
}

const nt_op nt_op_string_split = {
    .name = "StringSplit",
    .inputs = { 1, 1 },
    .outputs = { 1, 2 },
    .flags = NT_OP_SIZES_ITSELF,
    .dtypes = NT_ONLY(NT_STRING),
    .attrs = NT_RULES(NT_RULE("delimiter", NT_ATTR_STRING, NT_USE_OPTIONAL),
                      NT_RULE("maxsplit", NT_ATTR_INT, NT_USE_OPTIONAL)),
    .infer = infer_split,
    .reference = run_split,
};

/* StringNormalizer */

typedef enum letter_case {
    CASE_KEPT,
    CASE_LOWER,
    CASE_UPPER
} letter_case;

typedef struct normalizer {
    nt_arena arena;
    locale_t unicode; /* opened for the first character beyond ASCII */
    nt_name_map stop_words;
} normalizer;

static nt_status change_letter(normalizer *n, letter_case wanted, uint32_t *code)
{
    if (*code < 0x80) {
        uint32_t first = wanted == CASE_LOWER ? 'A' : 'a';
        *code ^= *code >= first && *code <= first + ('z' - 'a') ? 'a' ^ 'A' : 0;
        return NT_OK;
    }
    if (!n->unicode)
        n->unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    if (!n->unicode)
        return nt_fail(NT_ERR_UNSUPPORTED, "the case of letters beyond ASCII needs the locale C.UTF-8");
    *code = wanted == CASE_LOWER ? towlower_l(*code, n->unicode) : towupper_l(*code, n->unicode);
    return NT_OK;
}

static nt_status change_case(normalizer *n, nt_string from, letter_case wanted, nt_string *to)
{
    *to = from;
    if (wanted == CASE_KEPT)
        return NT_OK;
    char *text = nt_arena_alloc(&n->arena, from.size, 2); /* ASCII stays ASCII, so nothing grows more */
    if (!text)
        return NT_ERR_MEMORY;
    *to = (nt_string){ text, 0 };
    while (from.size > 0) {
        uint32_t code = 0;
        size_t length = nt_utf8_decode(from.data, from.size, &code);
        if (length == 0)
            return nt_fail(NT_ERR_DATA, "a string is not valid UTF-8");
        NT_TRY(change_letter(n, wanted, &code));
        to->size += nt_utf8_encode(code, text + to->size);
        from = after(from, length);
    }
    return NT_OK;
}

static nt_status normalize(normalizer *n, const nt_kernel_call *call, nt_string *kept, size_t *n_kept)
{
    const nt_attr *words = nt_kernel_attr(call, "stopwords");
    const char *action = nt_kernel_attr(call, "case_change_action")->s;
    letter_case wanted = strcmp(action, "LOWER") == 0 ? CASE_LOWER : CASE_UPPER;
    if (strcmp(action, "NONE") == 0)
        wanted = CASE_KEPT;
    letter_case compared = !words || nt_kernel_attr(call, "is_case_sensitive")->i ? CASE_KEPT : CASE_LOWER;
    nt_string key;
    for (size_t i = 0; words && i < words->count; i++) {
        NT_TRY(change_case(n, words->strings[i], compared, &key));
        NT_TRY(nt_name_map_put_bytes(&n->stop_words, key.data, key.size, words));
    }
    for (size_t i = 0; i < call->inputs[0]->count; i++) {
        nt_string string = nt_view_string(call->inputs[0], i);
        NT_TRY(change_case(n, string, compared, &key));
        if (!nt_name_map_get_bytes(&n->stop_words, key.data, key.size))
            NT_TRY(change_case(n, string, wanted, &kept[(*n_kept)++]));
    }
    return NT_OK;
}

/* If nothing is left, the result is one empty string. */
static nt_status fill_normalized(normalizer *n, const nt_kernel_call *call)
{
    const nt_view *x = call->inputs[0];
    if (x->rank == 2 && x->dims[0] != 1)
        return nt_fail(NT_ERR_SHAPE, "its input is %s, but must be [C] or [1,C]",
                       nt_shape_format(x->rank, x->dims).text);
    nt_string *kept = nt_arena_alloc(&n->arena, x->count, sizeof *kept);
    size_t n_kept = 0;
    NT_TRY(kept ? normalize(n, call, kept, &n_kept) : NT_ERR_MEMORY);
    const int64_t dims[] = { 1, n_kept > 0 ? (int64_t)n_kept : 1 };
    nt_tensor *y = nt_kernel_tensor(call, 0);
    NT_TRY(nt_tensor_resize(y, NT_STRING, x->rank, dims + 2 - x->rank));
    for (size_t i = 0; i < n_kept; i++)
        NT_TRY(nt_tensor_set_string(y, i, kept[i].data, kept[i].size));
    return NT_OK;
}

static nt_status run_normalizer(const nt_kernel_call *call)
{
    normalizer n = { .stop_words.arena = &n.arena };
    nt_arena_init(&n.arena, call->allocator);
    nt_status status = fill_normalized(&n, call);
    if (n.unicode)
        freelocale(n.unicode);
    nt_arena_clear(&n.arena);
    return status;
}

static nt_status infer_normalizer(nt_ir_graph *graph, nt_ir_node *node)
{
    NT_TRY(nt_expect_rank(node, 0, 1, 2));
    nt_shape shape;
    nt_shape_of(nt_input_type(node, 0), &shape);
    shape.dims[shape.rank - 1] = nt_dim_fresh(graph->dims, nt_widest_bound(nt_input_type(node, 0)));
    return nt_set_result(node, &shape);
}

const nt_op nt_op_string_normalizer = {
    .name = "StringNormalizer",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .flags = NT_OP_SIZES_ITSELF,
    .dtypes = NT_ONLY(NT_STRING),
    .attrs = NT_RULES(NT_RULE_CHOICE("case_change_action", "NONE", "LOWER", "UPPER"),
                      NT_RULE_SWITCH("is_case_sensitive", 0),
                      NT_RULE_CHOICE("locale", "en_US", "en_US.UTF-8", "en_US.utf8", "en-US", "C", "C.UTF-8"),
                      NT_RULE("stopwords", NT_ATTR_STRINGS, NT_USE_OPTIONAL)),
    .infer = infer_normalizer,
    .reference = run_normalizer,
};

/* RegexFullMatch */

static nt_status infer_match(nt_ir_graph *graph, nt_ir_node *node)
{
    const nt_attr *pattern = nt_rule_attr(node, "pattern");
    nt_arena arena;
    nt_arena_init(&arena, &graph->arena.allocator);
    nt_status status =
        nt_regex_compile(&arena, (nt_string){ pattern->s, pattern->count }, &(nt_regex *){ 0 });
    nt_arena_clear(&arena);
    NT_TRY(status);
    const nt_type *x = nt_input_type(node, 0);
    return nt_ir_value_set_type(node->outputs[0], NT_BOOL, x->rank, x->dims);
}

static nt_status run_match(const nt_kernel_call *call)
{
    const nt_attr *pattern = nt_kernel_attr(call, "pattern");
    const nt_view *x = call->inputs[0];
    nt_arena arena;
    nt_regex *regex = NULL;
    nt_arena_init(&arena, call->allocator);
    nt_status status = nt_regex_compile(&arena, (nt_string){ pattern->s, pattern->count }, &regex);
    for (size_t i = 0; status == NT_OK && i < x->count; i++)
        nt_view_set_integer(call->outputs[0], i, nt_regex_matches(regex, nt_view_string(x, i)));
    nt_arena_clear(&arena);
    return status;
}

const nt_op nt_op_regex_full_match = {
    .name = "RegexFullMatch",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .dtypes = NT_ONLY(NT_STRING),
    .attrs = NT_RULES(NT_RULE("pattern", NT_ATTR_STRING, NT_USE_REQUIRED)),
    .infer = infer_match,
    .reference = run_match,
};
