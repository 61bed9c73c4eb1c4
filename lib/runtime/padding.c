#include "runtime/padding.h"

#include "backend/rows.h"
#include "base/error.h"

typedef struct padded_symbol {
    const int *axes; /* as nt_follow_rows gives them */
    size_t input;    /* the first that has it */
    int64_t bound;
} padded_symbol;

struct nt_padding {
    const nt_graph *graph;
    const char *buckets;
    nt_list symbols; /* of padded_symbol */
};

/* Slices of a type under 8 bits don't start on bytes. */
static bool can_copy_rows(const nt_graph *graph, const int *axes)
{
    for (size_t i = 0; i < graph->n_values; i++) {
        const nt_value *value = graph->values[i];
        bool is_operand = value->input_index != NT_UNKNOWN || value->output_index != NT_UNKNOWN;
        if (is_operand && axes[i] != NT_UNKNOWN && nt_dtype_describe(value->dtype).bits < 8)
            return false;
    }
    return true;
}

static nt_status try_symbol(nt_arena *arena, nt_dim_pool *pool, const nt_subgraph *graph, size_t input,
                            nt_dim symbol, nt_list *symbols)
{
    nt_row_proof proof = { 0 };
    NT_TRY(nt_follow_rows(arena, pool, graph, symbol, &proof));
    padded_symbol found = { .axes = proof.axes, .input = input, .bound = nt_dim_most(symbol) };
    if (!found.axes || !can_copy_rows(&graph->graph, found.axes))
        return NT_OK;
    const padded_symbol *kept = nt_arena_copy(arena, &found, 1, sizeof found);
    return kept ? nt_list_push(arena, symbols, kept) : NT_ERR_MEMORY;
}

nt_status nt_padding_create(nt_arena *arena, nt_dim_pool *pool, const nt_subgraph *graph, const char *buckets,
                            const nt_padding **padding)
{
    *padding = NULL;
    nt_padding made = { .graph = &graph->graph, .buckets = buckets };
    nt_name_map tried = { .arena = arena };
    for (size_t i = 0; i < graph->graph.n_inputs; i++) {
        const nt_ir_value *input = graph->values.items[i];
        for (int axis = 0; axis < input->type.rank; axis++) {
            const char *name = nt_dim_symbol_name(input->type.dims[axis]);
            if (!name || nt_name_map_get(&tried, name))
                continue;
            NT_TRY(nt_name_map_put(&tried, name, name));
            NT_TRY(try_symbol(arena, pool, graph, i, input->type.dims[axis], &made.symbols));
        }
    }
    if (made.symbols.count == 0)
        return NT_OK;
    *padding = nt_arena_copy(arena, &made, 1, sizeof made);
    return *padding ? NT_OK : NT_ERR_MEMORY;
}

static int64_t power_of_two_bucket(int64_t size, int64_t bound)
{
    int64_t bucket = 1;
    while (bucket < size && bucket <= INT64_MAX / 2)
        bucket *= 2;
    bucket = bucket < bound ? bucket : bound;
    return bucket > size ? bucket : size;
}

static int64_t listed_bucket(const char *buckets, int64_t size, int64_t bound)
{
    int64_t best = 0;
    nt_span item;
    for (const char *cursor = buckets; nt_next_item(&cursor, &item);) {
        int64_t bucket = 0;
        if (nt_span_to_count(item, &bucket) && bucket >= size && bucket <= bound && (!best || bucket < best))
            best = bucket;
    }
    return best ? best : size;
}

static int64_t size_of(const padded_symbol *symbol, const nt_view *const *inputs)
{
    return inputs[symbol->input]->dims[symbol->axes[symbol->input]];
}

static int64_t bucket_of(const nt_padding *padding, const padded_symbol *symbol, const nt_view *const *inputs)
{
    int64_t size = size_of(symbol, inputs);
    return *padding->buckets ? listed_bucket(padding->buckets, size, symbol->bound)
                             : power_of_two_bucket(size, symbol->bound);
}

/* An empty input has no row to repeat, and padding must not hide inputs that disagree. */
static bool can_pad(const nt_padding *padding, const nt_view *const *inputs)
{
    const nt_graph *graph = padding->graph;
    for (size_t i = 0; i < graph->n_inputs; i++) {
        if (inputs[i]->count == 0 || inputs[i]->rank != graph->inputs[i]->rank)
            return false;
    }
    for (size_t k = 0; k < padding->symbols.count; k++) {
        const padded_symbol *symbol = padding->symbols.items[k];
        for (size_t i = 0; i < graph->n_inputs; i++) {
            if (symbol->axes[i] != NT_UNKNOWN && inputs[i]->dims[symbol->axes[i]] != size_of(symbol, inputs))
                return false;
        }
    }
    return true;
}

bool nt_needs_padding(const nt_padding *padding, const nt_view *const *inputs)
{
    if (!padding || !can_pad(padding, inputs))
        return false;
    for (size_t k = 0; k < padding->symbols.count; k++) {
        const padded_symbol *symbol = padding->symbols.items[k];
        if (bucket_of(padding, symbol, inputs) != size_of(symbol, inputs))
            return true;
    }
    return false;
}

bool nt_padded_dims(const nt_padding *padding, const nt_view *const *inputs, size_t input, int64_t *dims)
{
    bool differs = false;
    for (int axis = 0; axis < inputs[input]->rank; axis++)
        dims[axis] = inputs[input]->dims[axis];
    for (size_t k = 0; k < padding->symbols.count; k++) {
        const padded_symbol *symbol = padding->symbols.items[k];
        int axis = symbol->axes[input];
        if (axis == NT_UNKNOWN)
            continue;
        dims[axis] = bucket_of(padding, symbol, inputs);
        differs |= dims[axis] != inputs[input]->dims[axis];
    }
    return differs;
}

void nt_trim_dims(const nt_padding *padding, const nt_view *const *inputs, size_t output, int64_t *dims)
{
    for (size_t k = 0; k < padding->symbols.count; k++) {
        const padded_symbol *symbol = padding->symbols.items[k];
        int axis = symbol->axes[padding->graph->outputs[output]->index];
        if (axis != NT_UNKNOWN)
            dims[axis] = dims[axis] / bucket_of(padding, symbol, inputs) * size_of(symbol, inputs);
    }
}

static size_t slice_bytes(const nt_view *view, int axis)
{
    size_t count = 1;
    for (int inner = axis + 1; inner < view->rank; inner++)
        count *= (size_t)view->dims[inner];
    return nt_dtype_bytes(view->dtype, count);
}

static void copy_axis(const nt_view *to, char *target, const nt_view *from, const char *source, int axis)
{
    size_t to_step = slice_bytes(to, axis);
    size_t from_step = slice_bytes(from, axis);
    size_t kept = (size_t)(to->dims[axis] < from->dims[axis] ? to->dims[axis] : from->dims[axis]);
    /* Sizes all grow or all shrink, so slices of one size have one shape. */
    if (to_step == from_step) {
        memcpy(target, source, kept * to_step);
    } else {
        for (size_t i = 0; i < kept; i++)
            copy_axis(to, target + i * to_step, from, source + i * from_step, axis + 1);
    }
    for (size_t i = kept; i < (size_t)to->dims[axis]; i++)
        memcpy(target + i * to_step, target + (kept - 1) * to_step, to_step);
}

nt_status nt_copy_resized(nt_tensor *to, const nt_view *from, const int64_t *dims)
{
    NT_TRY(nt_tensor_resize(to, from->dtype, from->rank, dims));
    if (to->view.count == from->count && from->count > 0)
        memcpy(to->view.data, from->data, nt_dtype_bytes(from->dtype, from->count));
    else if (to->view.count > 0)
        copy_axis(&to->view, to->view.data, from, from->data, 0);
    return from->quantization ? nt_tensor_set_quantization(to, from->quantization) : NT_OK;
}
