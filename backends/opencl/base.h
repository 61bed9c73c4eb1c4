/* Errors, memory that is freed all at once, and text. */
#ifndef NT_CL_BASE_H
#define NT_CL_BASE_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <nettransform/device.h>

#define NT_CL_TRY(call)                                                                                      \
    do {                                                                                                     \
        nt_status tried = (call);                                                                            \
        if (tried != NT_OK)                                                                                  \
            return tried;                                                                                    \
    } while (0)

#define NT_CL_COUNT_OF(array) (sizeof(array) / sizeof(array)[0])

/* Turns the result of an OpenCL or CLBlast call into a status. `what` is as in "starting a kernel". */
nt_status nt_cl_check(nt_host *host, cl_int error, const char *what);

typedef struct nt_cl_arena {
    nt_host *host;
    void *latest;
} nt_cl_arena;

/* Zeroed; NULL if memory runs out. */
void *nt_cl_take(nt_cl_arena *arena, size_t count, size_t size);

/* The arena may itself lie in its memory. */
void nt_cl_arena_free(nt_cl_arena arena);

/* It grows in its arena. After a failure, appending does nothing. */
typedef struct nt_cl_text {
    nt_cl_arena *arena;
    char *data;
    size_t size;
    size_t capacity;
    bool has_failed;
} nt_cl_text;

NT_PRINTF(2, 3) void nt_cl_append(nt_cl_text *text, const char *format, ...);

#endif
