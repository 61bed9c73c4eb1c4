/* Shape hints: what a transform is told of a net's inputs. docs/shapes.md is the guide.
 *
 * Hints are checked against a net only by the transform. nt_shape_hints_load and nt_net_load_onnxifi fail
 * as the loaders of net.h do, and nt_shape_hints_quantize gives NT_ERR_NOT_FOUND if there is no such hint. */
#ifndef NETTRANSFORM_SHAPE_HINTS_H
#define NETTRANSFORM_SHAPE_HINTS_H

#include "net.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Shapes and types of inputs, and upper bounds on the symbols in them. */
typedef struct nt_shape_hints nt_shape_hints;

NT_API nt_status nt_shape_hints_create(nt_context *ctx, nt_shape_hints **hints);
NT_API void nt_shape_hints_release(nt_shape_hints *hints);

/* Adds or replaces the hint for `name`. An axis whose size is NT_UNKNOWN varies between runs, and axes with
 * the same entry in `symbols` (which may be NULL) are equal. NT_UNDEFINED keeps the type that the net
 * declares, or is float32. A tensor that a hint names is an input of each run, even if the workspace holds
 * one of that name. */
NT_API nt_status nt_shape_hints_add(nt_shape_hints *hints, const char *name, nt_dtype dtype, int rank,
                                    const int64_t *dims, const char *const *symbols);

/* The same from "NAME:D0,D1[,TYPE]", split at the last colon. A dim is a number, a symbol, or "?" for a size
 * that varies and has no name: "ids:batch,128,int64". "NAME:" and "NAME:TYPE" are scalars. */
NT_API nt_status nt_shape_hints_parse(nt_shape_hints *hints, const char *text);

/* What Caffe2 says of an axis, beside its size. The numbers are Caffe2's. */
typedef enum nt_dim_type {
    NT_DIM_UNKNOWN = 0, /* it varies, with no bound */
    NT_DIM_CONSTANT = 1,
    NT_DIM_BATCH = 2,                        /* at most max_batch_size */
    NT_DIM_BATCH_OF_FEATURE_MAX = 3,         /* at most that times a length of the feature's own */
    NT_DIM_BATCH_OF_FEATURE_MAX_DEFAULT = 4, /* at most that times max_seq_size */
    NT_DIM_FEATURE_MAX = 5,                  /* at most a length of the feature's own */
    NT_DIM_FEATURE_MAX_DEFAULT = 6           /* at most max_seq_size */
} nt_dim_type;

/* A shape as Caffe2 gives it: the largest size of each axis, and its type. */
typedef struct nt_bound_shape {
    size_t struct_size;
    const char *name;
    nt_dtype dtype;
    int rank;
    const int64_t *dims;
    const nt_dim_type *dim_types;
    const nt_quantization *quantization; /* may be NULL */

    /* What `dims` were measured at, so that a transform with other options can scale them. 0 takes them as
     * they are. Where an option is not set, these stand in for it. */
    int64_t max_batch_size;
    int64_t max_seq_size;
} nt_bound_shape;

/* Adds or replaces the hint for shape->name. */
NT_API nt_status nt_shape_hints_add_bound_shape(nt_shape_hints *hints, const nt_bound_shape *shape);

/* Bound shapes from either format of Caffe2's flag onnxifi_shape_hints: "x,8,4#ids,80,int64" or "x:8,4;y:8".
 * Each first axis is NT_DIM_BATCH. Malformed text adds nothing. */
NT_API nt_status nt_shape_hints_parse_caffe2(nt_shape_hints *hints, const char *text);

/* Bound shapes from a Caffe2 TensorBoundShapes message, binary or text. A malformed one adds nothing. */
NT_API nt_status nt_shape_hints_load(nt_shape_hints *hints, const nt_source *source);

/* Whether there is a hint for `name`, in any form. */
NT_API bool nt_shape_hints_has(const nt_shape_hints *hints, const char *name);

/* Says that the tensor which `name` has a hint for is quantized. A run may then give it as a plain tensor. */
NT_API nt_status nt_shape_hints_quantize(nt_shape_hints *hints, const char *name,
                                         const nt_quantization *quantization);

/* Gives the shape of a partition's output at one batch size, in place of the one that is derived. It goes
 * into a saved Caffe2 cut, where the real Caffe2 trims that output to it. Our own results always have their
 * real size. */
NT_API nt_status nt_shape_hints_add_for_batch(nt_shape_hints *hints, int64_t batch_size, const char *name,
                                              int rank, const int64_t *dims);

/* No run may give `symbol` a size above `bound`. The symbol comes from a hint or from the model's own inputs.
 */
NT_API nt_status nt_shape_hints_bound(nt_shape_hints *hints, const char *symbol, int64_t bound);

/* May put a tensor for the weight shape->name into the workspace. */
typedef nt_status (*nt_weight_supplier)(void *user, const nt_bound_shape *shape);

/* Loads a model as an ONNXIFI client hands it over, once `ws` holds the weights that came with it.
 *
 * A NetDef gets a hint for each input that its argument input_shape_info or input_qshape_info describes. A
 * weight that it lists and `ws` lacks is an error, unless there is a `supply`; one that is still missing
 * after that call is an input. An ONNX model that Caffe2 made loses the arguments of Caffe2's that ONNX
 * doesn't have.
 */
NT_API nt_status nt_net_load_onnxifi(nt_workspace *ws, const nt_source *model, nt_weight_supplier supply,
                                     void *user, nt_net **net);

#ifdef __cplusplus
}
#endif

#endif
