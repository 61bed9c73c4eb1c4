/* What the fuzz targets share. An error status is a fine outcome; they look for crashes, leaks and hangs. */
#ifndef NT_TESTS_FUZZ_H
#define NT_TESTS_FUZZ_H

#include <nettransform/nettransform.h>

/* Between the parts of one input, such as a net and its init net. */
#define FUZZ_SEPARATOR "\n=====\n"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); /* NOLINT(readability-identifier-naming) */

/* A context whose limits are low, so that a large request is refused and not taken for a finding. */
nt_context *fuzz_context(void);

/* Takes what precedes the first separator, or all, off the front of `rest`. */
nt_source fuzz_next_part(nt_source *rest);

/* Loads the next two parts as a net and its init net, if that is not empty. NULL if they are refused. */
nt_net *fuzz_load(nt_workspace *ws, nt_source *rest);

/* Gives each line of the text to `use`, as a string. */
void fuzz_each_line(nt_source text, void (*use)(void *user, const char *line), void *user);

/* Aborts, with the library's message. */
void fuzz_require(nt_status status);

#endif
