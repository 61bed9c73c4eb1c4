/* Results, error messages and the library version. */
#ifndef NETTRANSFORM_STATUS_H
#define NETTRANSFORM_STATUS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NT_VERSION_MAJOR 0
#define NT_VERSION_MINOR 1
#define NT_VERSION_PATCH 0

#if defined(__GNUC__)
#define NT_API __attribute__((visibility("default")))
#define NT_PRINTF(format_index, first_index) __attribute__((format(printf, format_index, first_index)))
#else
#define NT_API
#define NT_PRINTF(format_index, first_index)
#endif

typedef enum nt_status {
    NT_OK = 0,
    NT_ERR_ARGUMENT = 1,    /* the call itself is wrong: a NULL, a bad option, an input that doesn't fit */
    NT_ERR_MEMORY = 2,      /* an allocation failed, or would pass the option max_memory_mb */
    NT_ERR_IO = 3,          /* a file could not be read or written */
    NT_ERR_FORMAT = 4,      /* a file is damaged, or is not what it should be */
    NT_ERR_GRAPH = 5,       /* the net is malformed: a cycle, an undefined input, a bad attribute */
    NT_ERR_SHAPE = 6,       /* shapes or element types don't agree */
    NT_ERR_UNSUPPORTED = 7, /* valid, but not something that the library or backend does */
    NT_ERR_NOT_FOUND = 8,   /* no tensor, option or backend has that name */
    NT_ERR_DATA = 9,        /* a tensor holds a bad value, such as an index out of range */
    NT_ERR_BACKEND = 10,    /* a backend or its device failed */
    NT_ERR_TIMEOUT = 11,    /* a run took longer than its timeout */
    NT_ERR_CANCELLED = 12   /* by a token, or by a progress callback */
} nt_status;

/* Why the calling thread's latest failed call failed. Never NULL; valid until its next call into the library.
 */
NT_API const char *nt_last_error(void);

/* A few words for a status, such as "out of memory". */
NT_API const char *nt_status_name(nt_status status);

/* The version of the library in use, as "MAJOR.MINOR.PATCH". */
NT_API const char *nt_version(void);

#ifdef __cplusplus
}
#endif

#endif
