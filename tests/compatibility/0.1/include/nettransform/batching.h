/* Joining runs into one, where that provably changes no answer. docs/embedding.md shows how. */
#ifndef NETTRANSFORM_BATCHING_H
#define NETTRANSFORM_BATCHING_H

#include "predictor.h"

#ifdef __cplusplus
extern "C" {
#endif

/* How the tensors of several runs, for one input or output, make up that of their joint run. */
typedef struct nt_rows {
    /* They lie end to end along this axis, and must agree in the others. An input's size there is the run's
     * count of rows, and an output's a fixed multiple of that. With NT_UNKNOWN all share one tensor. */
    int axis;

    /* For a ragged input, such as the ids of an embedding bag, the index of the int32 input that says how
     * many of its elements each row has; else NT_UNKNOWN. Join only runs whose lengths add up to their own
     * size on `axis`: the faults of two could cancel, and they would get each other's elements. */
    int64_t lengths;
} nt_rows;

/* Proves that no row of an output depends on another row of the inputs, nor on how many there are, and then
 * fills in an item for each of the predictor's inputs and outputs. `symbol` names the size that counts the
 * rows; NULL tries "batch", and then the first axis of each input.
 *
 * NT_ERR_UNSUPPORTED names what stands in the way. No other call on the predictor may be in progress. */
NT_API nt_status nt_predictor_find_rows(nt_predictor *predictor, const char *symbol, nt_rows *inputs,
                                        nt_rows *outputs);

#ifdef __cplusplus
}
#endif

#endif
