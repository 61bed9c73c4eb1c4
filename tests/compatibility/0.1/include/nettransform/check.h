/* Checking a backend against the reference kernels. docs/backend-check.md says what is tried. */
#ifndef NETTRANSFORM_CHECK_H
#define NETTRANSFORM_CHECK_H

#include "context.h"
#include "progress.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum nt_check_outcome {
    NT_CHECK_PASSED = 0,
    NT_CHECK_FAILED = 1,
    NT_CHECK_UNSUPPORTED = 2, /* the backend didn't take the net */
    NT_CHECK_NO_CASE = 3      /* a core operator that the check has no net for */
} nt_check_outcome;

/* What came of one small net. It and its strings are valid only during the call of `visit`. */
typedef struct nt_check_result {
    size_t struct_size;
    nt_check_outcome outcome;
    const char *op; /* as the net's format spells it */
    nt_format format;
    nt_dtype dtype;     /* the element type being tried; NT_UNDEFINED for NT_CHECK_NO_CASE */
    const char *net;    /* its operands, attributes and layout, for people; "" for NT_CHECK_NO_CASE */
    const char *detail; /* what went wrong, or why it wasn't taken; else "" */
} nt_check_result;

typedef struct nt_check_config {
    size_t struct_size;
    const char *ops;        /* only these, such as "Conv,Relu"; NULL for all */
    uint64_t seed;          /* of the data */
    double tolerance_scale; /* multiplies the tolerances of float types; 0 for 1 */

    /* Optional. Called on the caller's thread, for each result. Those of one op and format come together. */
    void (*visit)(void *user, const nt_check_result *result);
    void *user;

    nt_progress_callback progress; /* optional; it gets `user` too */
} nt_check_config;

/* Checks the backend that is registered as `name`, under the context's options. `config` may be NULL.
 * Once every net has been tried, it gives NT_ERR_BACKEND, with the first failure as its message, if any
 * failed, and NT_ERR_UNSUPPORTED if the backend took none. Any other error has cut the check short, such as
 * NT_ERR_NOT_FOUND for an unknown name. */
NT_API nt_status nt_check_backend(nt_context *ctx, const char *name, const nt_check_config *config);

#ifdef __cplusplus
}
#endif

#endif
