#include "caffe2_guesses.h"

#include <inttypes.h>

void guess_placeholder(const job *j, const tally *names, input_set *inputs)
{
    const nt_net_op *first = nt_net_op_at(j->net, 0);
    if (nt_net_format(j->net) != NT_FORMAT_CAFFE2 || tally_size(names) > 0 || !first)
        return;
    if (first->n_body > 0)
        first = first->body[0];
    if (first->n_inputs > 0 && nt_workspace_has(j->ws, first->inputs[0]))
        text_add(&inputs->guessed, "%s", first->inputs[0]);
}

/* The batch is the first axis of a lookup's lengths, and not that of its table, ids or weights. */
static void note_unbatched_operands(void *names, const nt_net_op *op)
{
    bool has_lengths = strstr(op->type, "Lengths") != NULL;
    if (!has_lengths && strcmp(op->type, "Gather") != 0)
        return;
    size_t lengths = has_lengths ? op->n_inputs - 1 : SIZE_MAX;
    if (strncmp(op->type, "SparseLengths", strlen("SparseLengths")) == 0)
        lengths = strstr(op->type, "Weighted") ? 3 : 2;
    if (strcmp(op->type, "SparseLengthsSumSparseLookup") == 0)
        lengths = 1;
    for (size_t i = 0; i < op->n_inputs; i++) {
        if (i != lengths)
            tally_entry_for(names, op->inputs[i]);
    }
}

/* An input that is its own hint has no symbol for the library to bound, and a Caffe2 net doesn't say which
 * axis is the batch. As in ONNX, it is the first of the first input that can have one. */
static const char *find_batched_input(const job *j, const tally *names, const input_set *inputs)
{
    tally unbatched = { 0 };
    job_each_op(j, note_unbatched_operands, &unbatched);
    const tally_entry *e = tally_first(names);
    for (; e; e = tally_next(e)) {
        const nt_view *view = inputs_find(inputs, e->key);
        if (view && view->rank > 0 && !tally_find(&unbatched, e->key))
            break;
    }
    tally_free(&unbatched);
    return e ? e->key : NULL;
}

outcome check_caffe2_batch(const job *j, const tally *names, const input_set *inputs)
{
    char option[32];
    int64_t limit = 0;
    if (check(nt_context_get_option(j->ctx, "max_batch_size", option, sizeof option)) != OUTCOME_DONE)
        return OUTCOME_FAILED;
    if (nt_net_format(j->net) != NT_FORMAT_CAFFE2 || !parse_number(option, &limit) || limit == 0)
        return OUTCOME_DONE;
    const char *name = find_batched_input(j, names, inputs);
    if (!name || !tally_find(&inputs->exact, name) || inputs_find(inputs, name)->dims[0] <= limit)
        return OUTCOME_DONE;
    complain("input '%s' has a batch of %" PRId64 ", but the largest batch is set to %" PRId64
             ". If its first axis is not the batch, say so with --shape",
             name, inputs_find(inputs, name)->dims[0], limit);
    return OUTCOME_FAILED;
}
