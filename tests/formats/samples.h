/* Files to test with, encoded without the library. */
#ifndef NT_TESTS_FORMATS_SAMPLES_H
#define NT_TESTS_FORMATS_SAMPLES_H

#include "base/checked.h"
#include "tests/support/fixture.h"

/* Encodes a message from fields separated by spaces:
 *
 *   3:-7       a varint           4:'text'   a string, in which ~ is a NUL
 *   2:1.5      a float            5{ ... }   a message
 *   9#1024     that many bytes, the n-th being n % 251
 *   5*300:1.5  a number, repeated that many times */
nt_string encode(fixture *f, const char *fields);

/* An ONNX model with these fields in its graph, and `more` after its import of opset 17. */
const char *onnx_with(fixture *f, const char *graph, const char *more);

/* Between them they have a weight, attributes of most kinds, a nested graph and unknown fields. */
extern const char sample_onnx[];
extern const char sample_predict[];
extern const char sample_init[];

/* Each replaces the fixture's net and workspace. `init` may be NULL. */
nt_status try_sources(fixture *f, const nt_source *model, const nt_source *init);
nt_status try_fields(fixture *f, const char *model, const char *init);
nt_status try_path(fixture *f, const char *path);

static inline nt_source source_of(nt_string bytes)
{
    return (nt_source){ .data = bytes.data, .size = bytes.size };
}

/* The fixture keeps it. */
nt_tensor *weight_of(fixture *f, const char *name);

/* An empty folder, which goes with the fixture. */
const char *new_folder(fixture *f);
size_t count_files(const char *folder);

/* Returns the path. */
const char *write_file(fixture *f, const char *folder, const char *name, nt_string bytes);
nt_string read_file(fixture *f, const char *path);

bool contains(nt_string bytes, const char *text);

#define BYTES(literal) ((nt_string){ (literal), sizeof(literal) - 1 })

/* A suite of one case, to which the caller adds tests. */

#endif
