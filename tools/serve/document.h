/* Parsed JSON. With a model of many small inputs, Jansson and its allocations would take longer than the run.
 * So a document is freed all at once, and the latest headers of binary requests are kept: a client sends the
 * same one whenever its shapes are the same. */
#ifndef NT_SERVE_DOCUMENT_H
#define NT_SERVE_DOCUMENT_H

#include <jansson.h>

#include <nettransform/types.h>

typedef struct document document;

/* Before any other thread starts, and after they have all ended. Nothing else may make Jansson's values. */
void documents_start(void);
void documents_stop(void);

/* NULL, with `error` filled in, if it is not JSON. */
document *document_parse(nt_string source, bool may_recur, json_error_t *error);
void document_release(document *d);

/* NULL for NULL. */
const json_t *document_root(const document *d);

#endif
