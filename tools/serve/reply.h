/* An HTTP response, before it is sent. */
#ifndef NT_SERVE_REPLY_H
#define NT_SERVE_REPLY_H

#include <nettransform/status.h>

#include "json.h"

enum {
    HTTP_OK = 200,
    HTTP_BAD_REQUEST = 400,
    HTTP_FORBIDDEN = 403,
    HTTP_NOT_FOUND = 404,
    HTTP_WRONG_METHOD = 405,
    HTTP_TOO_LARGE = 413,
    HTTP_INTERNAL = 500,
    HTTP_UNAVAILABLE = 503
};

/* Starts zeroed, and must not move while it is being written. */
typedef struct reply {
    unsigned status;
    const char *content_type;
    const char *allowed_method; /* with HTTP_WRONG_METHOD */
    char *body;                 /* for free(); NULL if memory ran out */
    size_t size;
    size_t json_size; /* if binary tensors follow the JSON; else 0 */
} reply;

/* Gives the stream to write the body to. */
FILE *reply_begin(reply *r, unsigned status, const char *content_type);
void reply_end(reply *r, FILE *stream);

json reply_begin_json(reply *r, unsigned status);
void reply_end_json(reply *r, json *out);

/* The protocol's {"error": ...}. */
void reply_error(reply *r, unsigned status, const char *format, ...) NT_PRINTF(3, 4);

#endif
