/* What the exporter's files share: adding nodes and initializers to an ONNX graph, by name.
 *
 * So that an expansion reads as a formula, these calls return no status. The first failure is kept in
 * `status`; later calls do nothing, and give "" for a name. */
#ifndef NT_FORMATS_EXPORT_BUILDER_H
#define NT_FORMATS_EXPORT_BUILDER_H

#include "formats/export.h"
#include "formats/onnx.h"
#include "ir/attr.h"
#include "ops/op.h"

typedef struct nt_builder {
    nt_writer writer;         /* only its arena is set */
    const nt_name_map *taken; /* the net's own names */
    bool is_for_backend;      /* so float64 is never rounded, and ONNX Runtime's faults need no detour */
    size_t n_made_up;
    nt_list nodes;        /* of NtOnnx__Node */
    nt_list initializers; /* of NtOnnx__Tensor */
    nt_status status;
} nt_builder;

/* A node to add. The array of inputs is copied, and so are the attributes' lists of ints. */
typedef struct nt_build_spec {
    const char *op;
    const char *const *inputs; /* "" for an omitted one */
    size_t n_inputs;
    const nt_attr *attrs;
    size_t n_attrs;
} nt_build_spec;

/* nt_build(b, (nt_build_spec){ "Concat", NT_NAMES(x, y), NT_WITH(nt_attr_int("axis", 1)) }) */
#define NT_NAMES(...)                                                                                        \
    .inputs = (const char *[]){ __VA_ARGS__ },                                                               \
    .n_inputs = sizeof((const char *[]){ __VA_ARGS__ }) / sizeof(const char *)
#define NT_WITH(...)                                                                                         \
    .attrs = (nt_attr[]){ __VA_ARGS__ }, .n_attrs = sizeof((nt_attr[]){ __VA_ARGS__ }) / sizeof(nt_attr)

/* export_builder.c */

/* Keeps the status of some other call, whose message is set. Returns whether all is still well. */
bool nt_build_check(nt_builder *b, nt_status status);

/* Zeroed memory that lives as long as the model; NULL after a failure. */
void *nt_build_alloc(nt_builder *b, size_t count, size_t size);

/* A name that nothing else has. */
const char *nt_build_name(nt_builder *b, const char *stem);

void nt_build_into(nt_builder *b, nt_build_spec spec, const char *const *outputs, size_t n_outputs);

/* Each adds a node with one output, and gives that output's name. */
const char *nt_build(nt_builder *b, nt_build_spec spec);
const char *nt_build_unary(nt_builder *b, const char *op, const char *x);
const char *nt_build_binary(nt_builder *b, const char *op, const char *x, const char *y);
const char *nt_build_cast(nt_builder *b, const char *x, nt_dtype dtype);

/* A vector, shaped to broadcast along the first axis of a tensor of that rank. */
const char *nt_build_column(nt_builder *b, const char *vector, int rank);

/* The view must outlive the model. */
void nt_build_initializer(nt_builder *b, const char *name, const nt_view *view);

/* These copy their data. */
const char *nt_build_constant(nt_builder *b, nt_dtype dtype, int rank, const int64_t *dims, const void *data);
const char *nt_build_int64s(nt_builder *b, const int64_t *items, size_t count);
const char *nt_build_scalar(nt_builder *b, nt_dtype dtype, double number);

/* A core node, with a name for each of its inputs and outputs. */
typedef struct nt_named_node {
    const nt_ir_node *node;
    const char **inputs; /* "" for an omitted one */
    const char **outputs;
} nt_named_node;

/* export_node.c */

/* Adds the standard nodes that compute a core node. */
void nt_export_node(nt_builder *b, const nt_named_node *named);

/* export_expand.c */

/* The same for an operator that ONNX lacks. Returns false if it has no expansion. */
bool nt_export_expansion(nt_builder *b, const nt_named_node *named);

/* A ScatterND with a reduction, as ScatterElements: ONNX Runtime's threads race in the first when an index is
 * repeated, and lose updates. Returns false for one that can stay as it is. */
bool nt_export_reducing_scatter(nt_builder *b, const nt_named_node *named);

#endif
