/* The inputs of a net, and the tensors that the command line gives for them. */
#ifndef NT_TOOLS_INPUTS_H
#define NT_TOOLS_INPUTS_H

#include "job.h"
#include "tally.h"

/* The names that a run of the loaded net must be given, in order. An entry's `item` is the nt_port that the
 * net declares, if any; it is valid until the transform. */
tally list_net_inputs(const job *j);

/* Lists those of them that have no shape hint. Adds nothing if there are none. */
void text_add_unhinted_inputs(text *t, const job *j);

/* Starts zeroed. */
typedef struct input_set {
    nt_binding *bindings;
    size_t count;
    tally names;   /* owns the names; an entry's `count` is its index in `bindings` */
    tally symbols; /* the sizes that the files give to the net's symbols */
    tally exact;   /* the inputs that are their own hints */
    text guessed;  /* the name under which the init net seems to hold a placeholder, if it does */
} input_set;

/* Loads the net, and reads --input and --input-dir. */
outcome inputs_read(job *j, input_set *inputs);

/* The same, and then transforms and compiles with those as hints. */
outcome inputs_prepare(job *j, input_set *inputs);

/* Takes over the reference to `tensor`. */
void inputs_add(input_set *inputs, const char *name, nt_tensor *tensor);

/* NULL if that input has no tensor. */
const nt_view *inputs_find(const input_set *inputs, const char *name);

/* Records the size of each symbol in `port`, if `inputs` has a tensor for it. */
void inputs_learn_symbols(input_set *inputs, const nt_port *port);

/* Fails unless every input of the predictor has a tensor. */
outcome inputs_require_all(const job *j, const input_set *inputs);

/* "inputs 'x' float32 [2,3], 'y' int64 [2]" */
void text_add_inputs(text *t, const input_set *inputs);

/* After a failure: says what the inputs were, and suggests a flag that seems to be missing. */
void inputs_explain_failure(const job *j, const input_set *inputs);

void inputs_free(input_set *inputs);

#endif
