/* Running a Caffe2 init net. */
#ifndef NT_EVAL_INIT_NET_H
#define NT_EVAL_INIT_NET_H

#include "ir/model.h"

/* Runs `init` with the reference kernels, and lists the last value of each name that it writes, in order of
 * first writing, as nt_named_tensor. A name that it reads and never wrote is an error. `arena` keeps the
 * results. */
nt_status nt_eval_init_net(nt_context *ctx, const nt_net_graph *init, nt_arena *arena, nt_list *tensors);

#endif
