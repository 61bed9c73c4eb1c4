/* Options: string keys and values, set on a context or given to one call. docs/options.md lists them. */
#ifndef NETTRANSFORM_OPTIONS_H
#define NETTRANSFORM_OPTIONS_H

#include "status.h"
#include "types.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct nt_context nt_context;

/* A set of options that override the context's for one load, transform or predictor. */
typedef struct nt_options nt_options;

NT_API nt_status nt_options_create(nt_context *ctx, nt_options **options);
NT_API void nt_options_release(nt_options *options);

/* A NULL value unsets the key. An unknown key is NT_ERR_NOT_FOUND. A bad value is NT_ERR_ARGUMENT, and so is
 * a limit (docs/reliability.md), which only a context can set. */
NT_API nt_status nt_options_set(nt_options *options, const char *key, const char *value);

typedef struct nt_option_info {
    size_t struct_size;
    const char *key;
    const char *values; /* what it takes, for people: "N", "0|1", "NAME,..." */
    const char *default_value;
    const char *help;
} nt_option_info;

/* The table of options; NULL past its end. */
NT_API const nt_option_info *nt_option_at(size_t index);

#ifdef __cplusplus
}
#endif

#endif
