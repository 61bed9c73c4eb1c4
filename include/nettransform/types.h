/* Plain data shared by callers and backends. Nothing here needs the library at link time. */
#ifndef NETTRANSFORM_TYPES_H
#define NETTRANSFORM_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define NT_MAX_RANK 16
#define NT_UNKNOWN (-1) /* a rank, size, bound or position that is not known */

/* Element types, numbered as ONNX numbers them; and then the two containers, whose elements are tensors. */
typedef enum nt_dtype {
    NT_UNDEFINED = 0,
    NT_FLOAT32 = 1,
    NT_UINT8 = 2,
    NT_INT8 = 3,
    NT_UINT16 = 4,
    NT_INT16 = 5,
    NT_INT32 = 6,
    NT_INT64 = 7,
    NT_STRING = 8, /* an nt_string */
    NT_BOOL = 9,   /* one byte, 0 or 1 */
    NT_FLOAT16 = 10,
    NT_FLOAT64 = 11,
    NT_UINT32 = 12,
    NT_UINT64 = 13,
    NT_COMPLEX64 = 14,
    NT_COMPLEX128 = 15,
    NT_BFLOAT16 = 16,
    NT_FLOAT8E4M3FN = 17,
    NT_FLOAT8E4M3FNUZ = 18,
    NT_FLOAT8E5M2 = 19,
    NT_FLOAT8E5M2FNUZ = 20,
    NT_UINT4 = 21, /* types under 8 bits are packed, the first element in the low bits */
    NT_INT4 = 22,
    NT_FLOAT4E2M1 = 23,
    NT_FLOAT8E8M0 = 24,
    NT_UINT2 = 25,
    NT_INT2 = 26,

    /* Each has one axis, which counts its items; see nt_tensor_item. */
    NT_SEQUENCE = 256,
    NT_OPTIONAL = 257
} nt_dtype;

static inline bool nt_dtype_is_container(nt_dtype dtype)
{
    return dtype == NT_SEQUENCE || dtype == NT_OPTIONAL;
}

/* Bytes that may hold NULs. Those that the library hands out are also followed by one. */
typedef struct nt_string {
    const char *data;
    size_t size;
} nt_string;

typedef struct nt_dtype_info {
    const char *name; /* "float32" */
    size_t bits;      /* of an element in a view's data; 0 for an unknown type */
} nt_dtype_info;

static inline nt_dtype_info nt_dtype_describe(nt_dtype dtype)
{
    static const nt_dtype_info by_number[] = {
        { "undefined", 0 },      { "float32", 32 },   { "uint8", 8 },
        { "int8", 8 },           { "uint16", 16 },    { "int16", 16 },
        { "int32", 32 },         { "int64", 64 },     { "string", 8 * sizeof(nt_string) },
        { "bool", 8 },           { "float16", 16 },   { "float64", 64 },
        { "uint32", 32 },        { "uint64", 64 },    { "complex64", 64 },
        { "complex128", 128 },   { "bfloat16", 16 },  { "float8e4m3fn", 8 },
        { "float8e4m3fnuz", 8 }, { "float8e5m2", 8 }, { "float8e5m2fnuz", 8 },
        { "uint4", 4 },          { "int4", 4 },       { "float4e2m1", 4 },
        { "float8e8m0", 8 },     { "uint2", 2 },      { "int2", 2 },
    };
    static const nt_dtype_info containers[] = { { "sequence", 8 * sizeof(void *) },
                                                { "optional", 8 * sizeof(void *) } };
    if (nt_dtype_is_container(dtype))
        return containers[dtype - NT_SEQUENCE];
    size_t number = (size_t)dtype;
    return by_number[number < sizeof by_number / sizeof by_number[0] ? number : 0];
}

static inline const char *nt_dtype_name(nt_dtype dtype)
{
    return nt_dtype_describe(dtype).name;
}

/* The bytes that `count` elements take. The library has checked every count that it hands out for overflow.
 */
static inline size_t nt_dtype_bytes(nt_dtype dtype, size_t count)
{
    size_t bits = nt_dtype_describe(dtype).bits;
    return count / 8 * bits + (count % 8 * bits + 7) / 8;
}

/* real = (stored - zero_point) * scale, with one pair for the tensor or one per slice along `axis`. */
typedef struct nt_quantization {
    size_t struct_size;
    size_t count;
    const float *scales;
    const int32_t *zero_points;
    int axis; /* unused when count is 1 */
} nt_quantization;

typedef enum nt_memory_kind {
    NT_MEMORY_HOST = 0,
    NT_MEMORY_DEVICE = 1 /* `data` is a handle that only the device's backend understands */
} nt_memory_kind;

typedef struct nt_location {
    nt_memory_kind kind;
    int32_t device;
} nt_location;

/* A dense, row-major tensor that the view does not own. `data` is aligned for its element type. */
typedef struct nt_view {
    size_t struct_size;
    nt_dtype dtype;
    int rank;
    const int64_t *dims;
    size_t count; /* the product of dims */
    void *data;
    const nt_quantization *quantization; /* NULL for a plain tensor */
    nt_location location;
} nt_view;

/* What is known of a named input or output before a run. */
typedef struct nt_port {
    size_t struct_size;
    const char *name;
    nt_dtype dtype;               /* or NT_UNDEFINED */
    int rank;                     /* or NT_UNKNOWN */
    const int64_t *dims;          /* NT_UNKNOWN where the size varies */
    const char *const *dim_names; /* a symbol or expression where the size varies; NULL if it has none */
    const int64_t *bounds;        /* the largest size of each axis, or NT_UNKNOWN. The array may be NULL */
    const nt_quantization *quantization; /* NULL for a plain tensor, or if only a run tells */
    const struct nt_port *item;          /* what a sequence or optional holds; NULL if that is not known */
} nt_port;

typedef enum nt_attr_kind {
    NT_ATTR_OPAQUE = 0, /* kept and saved again, but not readable */
    NT_ATTR_INT = 1,
    NT_ATTR_FLOAT = 2,
    NT_ATTR_STRING = 3,
    NT_ATTR_TENSOR = 4,
    NT_ATTR_INTS = 5,
    NT_ATTR_FLOATS = 6,
    NT_ATTR_STRINGS = 7,
    NT_ATTR_GRAPHS = 8 /* nested bodies; kept and saved again, but not readable */
} nt_attr_kind;

/* An ONNX attribute or a Caffe2 argument. */
typedef struct nt_attr {
    const char *name;
    nt_attr_kind kind;
    size_t count; /* the items of a list, or the bytes of a string */
    union {
        int64_t i;
        float f;
        const char *s;
        const nt_view *tensor;
        const int64_t *ints;
        const float *floats;
        const nt_string *strings;
        const struct nt_net_graph *const *graphs; /* private */
    };
} nt_attr;

/* NULL if no attribute has that name. */
static inline const nt_attr *nt_attr_find(const nt_attr *attrs, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(attrs[i].name, name) == 0)
            return &attrs[i];
    }
    return NULL;
}

typedef enum nt_format {
    NT_FORMAT_ONNX = 1,
    NT_FORMAT_CAFFE2 = 2
} nt_format;

/* One op of a net, as its file had it. */
typedef struct nt_net_op {
    size_t struct_size;
    const char *type;
    const char *domain;        /* NULL or "" for the format's own */
    const char *name;          /* may be NULL */
    const char *const *inputs; /* "" for an omitted one */
    size_t n_inputs;
    const char *const *outputs;
    size_t n_outputs;
    const nt_attr *attrs;
    size_t n_attrs;

    /* The library sets the rest; nt_net_add_op ignores it. */
    int64_t net_pos;                     /* NT_UNKNOWN before a transform numbers it, and on an Onnxifi op */
    const char *backend;                 /* set on an Onnxifi op, and on no other */
    const struct nt_net_op *const *body; /* the ops that an Onnxifi op holds, in order */
    size_t n_body;

    /* An Onnxifi op's schema: a port for each input and output. NULL in a cut that was loaded, until it is
     * transformed again. */
    const nt_port *input_ports;
    const nt_port *output_ports;

    const struct nt_op_detail *detail; /* private */
} nt_net_op;

#ifdef __cplusplus
}
#endif

#endif
