/* Errors: a status, plus text in a fixed per-thread buffer, so that reporting never allocates. */
#ifndef NT_BASE_ERROR_H
#define NT_BASE_ERROR_H

#include <nettransform/status.h>

enum {
    NT_MESSAGE_SIZE = 1024
};

/* The arguments may include nt_last_error(). Long text is cut, at a whole UTF-8 character. */
void nt_error_set(const char *format, ...) NT_PRINTF(1, 2);

void nt_error_clear(void);

/* Puts "CONTEXT: " in front of the current message. */
void nt_error_prefix(const char *format, ...) NT_PRINTF(1, 2);

/* Macros, so that compilers and analysers see which status comes back. */
#define nt_fail(status, ...) (nt_error_set(__VA_ARGS__), (status))
#define nt_error_wrap(status, ...) (nt_error_prefix(__VA_ARGS__), (status))

#define NT_TRY(call)                                                                                         \
    do {                                                                                                     \
        nt_status tried_ = (call);                                                                           \
        if (tried_ != NT_OK)                                                                                 \
            return tried_;                                                                                   \
    } while (0)

/* For public entry points: fails with "FUNCTION: `pointer` is NULL". */
#define NT_REQUIRE(pointer)                                                                                  \
    do {                                                                                                     \
        if (!(pointer))                                                                                      \
            return nt_fail(NT_ERR_ARGUMENT, "%s: `%s` is NULL", __func__, #pointer);                         \
    } while (0)

#endif
