/* An inference request, from its body to its response. */
#ifndef NT_SERVE_REQUEST_H
#define NT_SERVE_REQUEST_H

#include <semaphore.h>

#include "serve/model.h"
#include "serve/reply.h"

typedef struct wanted_output {
    size_t index;
    bool is_binary;
} wanted_output;

typedef enum request_stage {
    REQUEST_QUEUED,
    REQUEST_RUNNING,
    REQUEST_ABANDONED, /* its deadline passed while it ran, so its runner frees it */
    REQUEST_DONE
} request_stage;

typedef struct request {
    const model *model;

    /* As the model's inputs. One that isn't given has no type. A binary one lies in `store`, with its shape,
     * and gets a tensor only if it is to run as it is: with many small inputs, making those shows. */
    nt_view *views;
    nt_tensor **inputs;
    char *store;
    size_t stored;

    nt_tensor **outputs;
    wanted_output *wanted;
    size_t n_wanted;
    text id;
    double deadline_ms;

    unsigned status;
    text error; /* unless `status` is HTTP_OK */

    /* The scheduler's. */
    struct request *prev;
    struct request *next;
    request_stage stage;
    sem_t done;
    double queued_ms;
    int64_t rows; /* 0 if it must run alone */
} request;

/* request.c */

/* Never NULL; see its status. `binary` is what follows the JSON. Its own timeout may shorten `timeout_ms`. */
request *request_read(const model *m, nt_string json_part, nt_string binary, int64_t timeout_ms);
void request_free(request *r);

/* Makes sure of r->inputs[index], if that input is given. */
nt_status request_make_tensor(request *r, size_t index);

/* Gives false. */
bool request_fail(request *r, unsigned status, const char *format, ...) NT_PRINTF(3, 4);

/* The same with the message of the library's latest call. */
bool request_fail_with(request *r, nt_status status);

/* response.c */

void response_write(const request *r, reply *out);
void response_write_metadata(const model *m, reply *answer);

#endif
