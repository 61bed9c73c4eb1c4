/* Caffe2's predictor wants a blob for each input before it runs, so an init net often fills one with a single
 * float. Nothing marks it as such: it is told from its value and from how the net uses it. */
#include "base/error.h"
#include "formats/caffe2.h"
#include "ir/free_names.h"

typedef struct search {
    nt_name_map candidates; /* of nt_tensor */
    nt_name_map found;
    bool has_no_input; /* if all that the init net makes were weights */
    bool is_past_first_op;
} search;

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Whether no net would have a constant of one float there. */
static bool takes_a_batch(const nt_net_op *op, size_t operand)
{
    if (starts_with(op->type, "SparseLengths"))
        return operand > 0 && !(operand + 1 == op->n_inputs && strstr(op->type, "RowwiseSparse"));
    return operand == 0 && (starts_with(op->type, "FC") || starts_with(op->type, "Conv"));
}

static bool is_zero(const nt_view *view)
{
    float value;
    memcpy(&value, view->data, sizeof value);
    return value == 0;
}

static nt_status search_op(search *s, const nt_net_op *op)
{
    for (size_t i = 0; i < op->n_body; i++)
        NT_TRY(search_op(s, op->body[i]));
    for (size_t i = 0; !op->backend && i < op->n_inputs; i++) {
        const nt_tensor *tensor = nt_name_map_get(&s->candidates, op->inputs[i]);
        if (!tensor)
            continue;
        bool is_read_first = i == 0 && !s->is_past_first_op;
        bool is_as_exported = tensor->view.rank == 2; /* Caffe2's mobile exporter writes [[0]] */
        if (takes_a_batch(op, i) ||
            (s->has_no_input && is_zero(&tensor->view) && (is_read_first || is_as_exported)))
            NT_TRY(nt_name_map_put(&s->found, op->inputs[i], tensor));
    }
    s->is_past_first_op |= op->n_inputs > 0;
    return NT_OK;
}

static bool is_listed(const char *names, const char *name)
{
    nt_span item;
    for (const char *cursor = nt_first_item(names); nt_next_item(&cursor, &item);) {
        if (item.size == strlen(name) && memcmp(item.start, name, item.size) == 0)
            return true;
    }
    return false;
}

static bool is_single_float(const nt_tensor *tensor)
{
    return tensor && tensor->view.dtype == NT_FLOAT32 && tensor->view.count == 1;
}

static nt_status find_candidates(nt_reader *r, const nt_list *made, const char *weight_names, search *s)
{
    nt_name_map by_name = { .arena = r->scratch };
    bool has_single_float = false;
    for (size_t i = 0; i < made->count; i++) {
        const nt_named_tensor *result = made->items[i];
        has_single_float |= is_single_float(result->tensor);
        NT_TRY(nt_name_map_put(&by_name, result->name, result->tensor));
    }
    if (!has_single_float)
        return NT_OK;
    nt_list reads = { 0 };
    NT_TRY(nt_find_free_names(r->scratch, NT_FORMAT_CAFFE2, &r->model->graph, &reads));
    s->has_no_input = true;
    for (size_t i = 0; i < reads.count; i++) {
        const char *name = ((const nt_free_name *)reads.items[i])->name;
        const nt_tensor *tensor = nt_name_map_get(&by_name, name);
        s->has_no_input &= tensor != NULL;
        if (is_single_float(tensor) && !is_listed(weight_names, name))
            NT_TRY(nt_name_map_put(&s->candidates, name, tensor));
    }
    return NT_OK;
}

nt_status nt_caffe2_set_placeholders_aside(nt_reader *r, const nt_list *made, const char *weight_names,
                                           nt_list *weights)
{
    search s = { .candidates = { .arena = r->scratch }, .found = { .arena = r->scratch } };
    NT_TRY(find_candidates(r, made, weight_names, &s));
    for (size_t i = 0; s.candidates.count > 0 && i < r->model->graph.ops.count; i++)
        NT_TRY(search_op(&s, r->model->graph.ops.items[i]));
    for (size_t i = 0; i < made->count; i++) {
        const nt_named_tensor *result = made->items[i];
        if (nt_name_map_get(&s.found, result->name))
            NT_TRY(nt_list_push(r->arena, &r->file->placeholders, result));
        else
            NT_TRY(nt_list_push(r->arena, weights, result));
    }
    return NT_OK;
}
