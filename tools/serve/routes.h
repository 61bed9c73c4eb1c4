/* The Open Inference protocol's paths, apart from how HTTP brings them. */
#ifndef NT_SERVE_ROUTES_H
#define NT_SERVE_ROUTES_H

#include "serve/repository.h"

typedef struct http_call {
    const char *method;
    const char *path;
    const char *json_size; /* the header Inference-Header-Content-Length, or NULL */
    const char *encoding;  /* Content-Encoding, or NULL */
    nt_string body;
    bool is_too_large; /* then there is no body */
    bool is_local;     /* it comes from a program on this machine, and not from a web page */
} http_call;

void routes_answer(repository *repo, const serve_settings *settings, const http_call *call, reply *out);

#endif
