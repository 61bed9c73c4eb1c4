/* A net to build, transform and run in a few lines. Any call that fails here fails the test. */
#ifndef NT_TESTS_FIXTURE_H
#define NT_TESTS_FIXTURE_H

#include <nettransform/nettransform.h>

#include "base/arena.h"
#include "tests/support/allocator.h"
#include "tests/support/backend.h"
#include "tests/support/suite.h"

/* It owns these handles, and every tensor and string that its calls return. */
typedef struct fixture {
    test_allocator memory;
    nt_context *ctx;
    nt_workspace *ws;
    nt_net *net;
    nt_shape_hints *hints;
    nt_blocklist *blocklist;
    nt_report *report;       /* of the last transform */
    nt_predictor *predictor; /* made by the first run after a transform */
    nt_arena kept;
} fixture;

/* An empty net, in a context that validates after each pass and never falls back. */
fixture *fixture_begin(nt_format format);
fixture *fixture_begin_on(nt_format format, const nt_thread_pool *pool);
fixture *fixture_begin_with(nt_format format, test_backend *backend);

/* Releases everything, and fails if any memory is left. */
void fixture_end(fixture *f);

/* For a loop test from 0 to 2. */
static inline nt_format format_at(int index)
{
    return index == 0 ? NT_FORMAT_ONNX : NT_FORMAT_CAFFE2;
}

void set_option(fixture *f, const char *key, const char *value);
const char *text_of(fixture *f, const char *format, ...) NT_PRINTF(2, 3);

/* Building. A shape is "2,3" or "n,4,int64". */

/* A Caffe2 net declares no shapes, so there the shape becomes a hint. It may be NULL. */
void add_input(fixture *f, const char *name, const char *shape);
void add_outputs(fixture *f, const char *names);
void add_weight(fixture *f, const char *name, nt_tensor *tensor);

/* "y, sizes = Concat(a, b) axis=1", with attributes such as 1, 0.5, [1,0] and 'text'. An operand may be left
 * empty, and a type may be "domain::Type". */
nt_status parse_op(nt_net *net, const char *text);
void add_op(fixture *f, const char *format, ...) NT_PRINTF(2, 3);

/* Tensors. With NULL data it holds zeros. */

nt_tensor *tensor_of(fixture *f, const char *shape, const void *data);

#define FLOATS(...) ((const float[]){ __VA_ARGS__ })
#define INT32S(...) ((const int32_t[]){ __VA_ARGS__ })
#define INT64S(...) ((const int64_t[]){ __VA_ARGS__ })

/* float32 elements may be off by 1e-5, relative to the larger of 1 and the expected value. */
void assert_tensor_at(const nt_tensor *tensor, const char *shape, const void *data, const char *file,
                      int line);
#define assert_tensor(tensor, shape, data) assert_tensor_at((tensor), (shape), (data), __FILE__, __LINE__)

/* Transforming and running. */

nt_status try_transform(fixture *f);
void transform(fixture *f);

/* The net's ops by net_pos, with those of an Onnxifi op after its backend: "test[0,1] 2 test[3]". */
const char *cut_of(fixture *f);

/* "a,b" */
const char *joined(fixture *f, const char *const *names, size_t count);

/* The report's entry for an op. */
const nt_placement *placement_of(fixture *f, int64_t net_pos);

/* What crosses the edge of a partition, by the report: "x,y -> z". */
const char *boundary_of(fixture *f, size_t partition);

/* The bytes of the saved net, followed by those of its init net if it has one. */
nt_string saved_bytes(fixture *f);

static inline bool same_bytes(nt_string a, nt_string b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

/* Replaces the net and the workspace with what comes of saving and loading them. */
void save_and_load(fixture *f);

nt_predictor *predictor_of(fixture *f);

/* Takes the inputs in the predictor's order, and gives all of its outputs. */
nt_tensor **run_with(fixture *f, nt_tensor *const *inputs);
#define RUN(f, ...) run_with((f), (nt_tensor *[]){ __VA_ARGS__ })

#endif
