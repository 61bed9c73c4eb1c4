/* An ONNXIFI library with one extension at most. Whatever the model, a run adds 1 to each float of its first
 * input. */
#ifndef NT_TESTS_MOCK_LIBRARY_H
#define NT_TESTS_MOCK_LIBRARY_H

#include <stdbool.h>

#include <nettransform/onnxifi.h>

typedef struct mock_state {
    /* What a test sets. */
    size_t n_ids; /* up to 2; the second has "Caffe2" in its device's name */
    const char *failing_function;
    onnxStatus failure;
    bool has_timed_wait; /* the extension onnxWaitEventFor */
    bool holds_runs;     /* a run then ends only when it is waited for, or polled after this is cleared */
    float output_scale;  /* for a quantized output, whose bytes count up from -2 */
    int32_t output_offset;

    /* What it reads. */
    int live_ids;
    int live_backends;
    int live_graphs;
    int live_events;
    int runs;
    int timed_waits;
    bool got_netdef;
    uint32_t n_weights;
    uint8_t first_input_byte;
    int32_t input_offset;
} mock_state;

ONNXIFI_PUBLIC extern mock_state mock;

#endif
