/* TfIdfVectorizer: counting the n-grams of a pool in each row of integers or strings. */
#include "base/name_map.h"
#include "ops/kernel.h"
#include "ops/rule.h"

/* Where the n-grams of length `n` end in the pool. They start at item n - 1 of `starts`. */
static int64_t level_end(const nt_attr *starts, const nt_attr *pool, size_t n)
{
    return n < starts->count ? starts->ints[n] : (int64_t)pool->count;
}

static const char *pool_name(nt_dtype dtype)
{
    return dtype == NT_STRING ? "pool_strings" : "pool_int64s";
}

static nt_status check_pool(const nt_ir_node *node)
{
    nt_dtype dtype = nt_input_type(node, 0)->dtype;
    const nt_attr *pool = nt_rule_attr(node, pool_name(dtype));
    if (!pool)
        return nt_fail(NT_ERR_GRAPH, "an input of %s needs the attribute '%s'", nt_dtype_name(dtype),
                       pool_name(dtype));
    const nt_attr *starts = nt_rule_attr(node, "ngram_counts");
    size_t n_grams = 0;
    for (size_t n = 1; n <= starts->count; n++) {
        int64_t start = starts->ints[n - 1];
        int64_t end = level_end(starts, pool, n);
        if (start < 0 || end < start || end > (int64_t)pool->count || (size_t)(end - start) % n != 0)
            return nt_fail(NT_ERR_GRAPH, "'ngram_counts' doesn't give whole %zu-grams of the pool", n);
        n_grams += (size_t)(end - start) / n;
    }
    if (n_grams != nt_rule_attr(node, "ngram_indexes")->count)
        return nt_fail(NT_ERR_GRAPH, "'ngram_indexes' must have an item for each of the %zu n-grams",
                       n_grams);
    return NT_OK;
}

static nt_status infer_tfidf(nt_ir_graph *graph, nt_ir_node *node)
{
    (void)graph;
    NT_TRY(nt_expect_rank(node, 0, 1, 2));
    NT_TRY(check_pool(node));
    int64_t shortest = nt_rule_attr(node, "min_gram_length")->i;
    if (shortest < 1 || nt_rule_attr(node, "max_gram_length")->i < shortest)
        return nt_fail(NT_ERR_GRAPH, "'min_gram_length' must be from 1 to 'max_gram_length'");
    if (nt_rule_attr(node, "max_skip_count")->i < 0)
        return nt_fail(NT_ERR_GRAPH, "'max_skip_count' is negative");

    const nt_attr *columns = nt_rule_attr(node, "ngram_indexes");
    int64_t width = 0;
    for (size_t i = 0; i < columns->count; i++) {
        if (columns->ints[i] < 0 || columns->ints[i] == INT64_MAX)
            return nt_fail(NT_ERR_GRAPH, "'ngram_indexes' holds %" PRId64, columns->ints[i]);
        width = columns->ints[i] < width ? width : columns->ints[i] + 1;
    }
    const nt_attr *weights = nt_rule_attr(node, "weights");
    if (weights && weights->count > 0 && (int64_t)weights->count < width)
        return nt_fail(NT_ERR_GRAPH, "'weights' must have an item for each of the %" PRId64 " columns",
                       width);
    nt_shape shape;
    nt_shape_of(nt_input_type(node, 0), &shape);
    shape.dims[shape.rank - 1] = nt_dim_of(width);
    return nt_set_output(node, 0, NT_FLOAT32, &shape);
}

/* A token is an integer as it is, or the first place of a string in the pool. */
typedef struct counter {
    const nt_kernel_call *call;
    nt_arena arena;
    nt_name_map words; /* of tokens */
    nt_name_map grams; /* of items of ngram_indexes, by the bytes of their tokens */
    size_t longest;
    int64_t *row;
    int64_t *gram;
} counter;

static nt_status number_words(counter *c, const nt_attr *pool, const int64_t **result)
{
    int64_t *tokens = nt_arena_alloc(&c->arena, pool->count, sizeof *tokens);
    *result = tokens;
    for (size_t i = 0; tokens && i < pool->count; i++) {
        nt_string word = pool->strings[i];
        const int64_t *known = nt_name_map_get_bytes(&c->words, word.data, word.size);
        tokens[i] = known ? *known : (int64_t)i;
        if (!known)
            NT_TRY(nt_name_map_put_bytes(&c->words, word.data, word.size, &tokens[i]));
    }
    return tokens ? NT_OK : NT_ERR_MEMORY;
}

static nt_status index_pool(counter *c)
{
    const nt_attr *pool = nt_kernel_attr(c->call, pool_name(c->call->inputs[0]->dtype));
    const nt_attr *starts = nt_kernel_attr(c->call, "ngram_counts");
    const int64_t *column = nt_kernel_attr(c->call, "ngram_indexes")->ints;
    const int64_t *tokens = pool->ints;
    if (pool->kind == NT_ATTR_STRINGS)
        NT_TRY(number_words(c, pool, &tokens));
    for (size_t n = 1; n <= starts->count; n++) {
        for (int64_t at = starts->ints[n - 1]; at < level_end(starts, pool, n); at += (int64_t)n)
            NT_TRY(nt_name_map_put_bytes(&c->grams, tokens + at, n * sizeof *tokens, column++));
    }
    uint64_t longest = (uint64_t)nt_kernel_attr(c->call, "max_gram_length")->i;
    c->longest = longest < starts->count ? (size_t)longest : starts->count;
    return NT_OK;
}

static int64_t token_at(const counter *c, const nt_view *x, size_t index)
{
    if (x->dtype != NT_STRING)
        return nt_view_integer(x, index);
    nt_string word = nt_view_string(x, index);
    const int64_t *known = nt_name_map_get_bytes(&c->words, word.data, word.size);
    return known ? *known : NT_UNKNOWN;
}

/* Counts the n-grams whose tokens are `step` apart. */
static void count_grams(const counter *c, size_t length, size_t n, size_t step, float *counts)
{
    for (size_t start = 0; start + (n - 1) * step < length; start++) {
        for (size_t k = 0; k < n; k++)
            c->gram[k] = c->row[start + k * step];
        const int64_t *column = nt_name_map_get_bytes(&c->grams, c->gram, n * sizeof *c->gram);
        if (column)
            counts[*column]++;
    }
}

static void count_row(const counter *c, size_t length, float *counts)
{
    uint64_t most_skips = (uint64_t)nt_kernel_attr(c->call, "max_skip_count")->i;
    for (size_t n = (size_t)nt_kernel_attr(c->call, "min_gram_length")->i; n <= c->longest; n++) {
        for (size_t skips = 0; skips <= (n > 1 ? most_skips : 0) && skips < length; skips++)
            count_grams(c, length, n, skips + 1, counts);
    }
}

static void apply_weights(const nt_kernel_call *call, float *counts, size_t width)
{
    const char *mode = nt_kernel_attr(call, "mode")->s;
    const nt_attr *weights = nt_kernel_attr(call, "weights");
    bool counts_once = strcmp(mode, "IDF") == 0;
    bool is_weighted = weights && weights->count > 0 && strcmp(mode, "TF") != 0;
    for (size_t i = 0; i < width; i++) {
        if (counts[i] > 0)
            counts[i] = (counts_once ? 1 : counts[i]) * (is_weighted ? weights->floats[i] : 1);
    }
}

static nt_status count_rows(counter *c)
{
    const nt_view *x = c->call->inputs[0];
    const nt_view *y = c->call->outputs[0];
    size_t length = (size_t)x->dims[x->rank - 1];
    size_t width = (size_t)y->dims[y->rank - 1];
    NT_TRY(index_pool(c));
    c->row = nt_arena_alloc(&c->arena, length, sizeof *c->row);
    c->gram = nt_arena_alloc(&c->arena, c->longest, sizeof *c->gram);
    if (!c->row || !c->gram)
        return NT_ERR_MEMORY;
    memset(y->data, 0, y->count * sizeof(float));
    for (size_t row = 0; row * width < y->count; row++) {
        for (size_t i = 0; i < length; i++)
            c->row[i] = token_at(c, x, row * length + i);
        count_row(c, length, (float *)y->data + row * width);
        apply_weights(c->call, (float *)y->data + row * width, width);
    }
    return NT_OK;
}

static nt_status run_tfidf(const nt_kernel_call *call)
{
    if (call->outputs[0]->count == 0)
        return NT_OK;
    counter c = { .call = call, .words.arena = &c.arena, .grams.arena = &c.arena };
    nt_arena_init(&c.arena, call->allocator);
    nt_status status = count_rows(&c);
    nt_arena_clear(&c.arena);
    return status;
}

const nt_op nt_op_tf_idf_vectorizer = {
    .name = "TfIdfVectorizer",
    .inputs = { 1, 1 },
    .outputs = { 1, 1 },
    .dtypes = NT_INDICES | NT_ONLY(NT_STRING),
    .attrs = NT_RULES(NT_RULE("max_gram_length", NT_ATTR_INT, NT_USE_REQUIRED),
                      NT_RULE("max_skip_count", NT_ATTR_INT, NT_USE_REQUIRED),
                      NT_RULE("min_gram_length", NT_ATTR_INT, NT_USE_REQUIRED),
                      NT_RULE_CHOICE("mode", "TF", "IDF", "TFIDF"),
                      NT_RULE("ngram_counts", NT_ATTR_INTS, NT_USE_REQUIRED),
                      NT_RULE("ngram_indexes", NT_ATTR_INTS, NT_USE_REQUIRED),
                      NT_RULE("pool_int64s", NT_ATTR_INTS, NT_USE_OPTIONAL),
                      NT_RULE("pool_strings", NT_ATTR_STRINGS, NT_USE_OPTIONAL),
                      NT_RULE("weights", NT_ATTR_FLOATS, NT_USE_OPTIONAL)),
    .infer = infer_tfidf,
    .reference = run_tfidf,
};
