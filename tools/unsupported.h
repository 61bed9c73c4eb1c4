/* The ops of a net that the library can't run, grouped by type and reason. */
#ifndef NT_TOOLS_UNSUPPORTED_H
#define NT_TOOLS_UNSUPPORTED_H

#include "job.h"
#include "json.h"
#include "tally.h"

typedef struct unsupported_ops {
    tally groups;
    size_t count;
    text fault; /* what else keeps the net from running, such as shapes that don't fit; or empty */
} unsupported_ops;

unsupported_ops unsupported_find(const job *j);
void unsupported_free(unsupported_ops *u);

void unsupported_print(const unsupported_ops *u);
void json_unsupported(json *out, const unsupported_ops *u);

/* "Conv", or "com.example::Blur". */
void text_add_op_type(text *t, const nt_net_op *op);

#endif
