/* Tensors between guard bytes, with seeded data, and the judging of what a run did to them.
 * Each judgement fails with NT_ERR_BACKEND, and says what it found. */
#ifndef NT_CHECK_SAMPLE_H
#define NT_CHECK_SAMPLE_H

#include <nettransform/tensor.h>

#include "check/form.h"
#include "ir/tensor.h"

typedef struct nt_guarded {
    nt_tensor *tensor;
    unsigned char *data;
    size_t bytes;
    const unsigned char *original; /* an operand's data as it was made */
    unsigned char filler;          /* what an output held before the run */
} nt_guarded;

typedef struct nt_tolerance {
    nt_dtype dtype; /* results are judged no more finely than this type allows */
    double scale;
    bool rounds; /* an 8-bit result may be off by one */
} nt_tolerance;

/* Both live until the arena is cleared. `random` is the state of the generator. */
nt_status nt_guarded_operand(nt_context *ctx, nt_arena *arena, const nt_form_operand *operand,
                             nt_form_sizes sizes, uint64_t *random, nt_guarded *made);
nt_status nt_guarded_output(nt_context *ctx, nt_arena *arena, const nt_view *expected, nt_guarded *made);

/* Fills an output ahead of a run, and with another byte each time. */
void nt_guarded_refill(nt_guarded *output);

/* Both absolute and relative. It is 0 for all but the four plain float types. */
double nt_default_tolerance(nt_dtype dtype);

/* "[0,3]" for an element that is counted in row-major order. */
nt_shape_text nt_element_place(const nt_view *view, size_t element);

nt_status nt_judge_operand(const nt_guarded *operand);
nt_status nt_judge_output(const nt_guarded *output, const nt_view *expected, nt_tolerance tolerance);

#endif
