/* What a Caffe2 net leaves unsaid about its inputs. `names` is what list_net_inputs gives. */
#ifndef NT_TOOLS_CAFFE2_GUESSES_H
#define NT_TOOLS_CAFFE2_GUESSES_H

#include "inputs.h"

/* A placeholder of several elements in the init net passes for a weight. If that leaves the net
 * with no input at all, it is what the first op reads first. */
void guess_placeholder(const job *j, const tally *names, input_set *inputs);

/* Fails if the input that seems to hold the batch has more rows than the option max_batch_size allows. */
outcome check_caffe2_batch(const job *j, const tally *names, const input_set *inputs);

#endif
