/* What a saved net says about its transform. docs/formats.md promises these keys and values. */
#ifndef NT_FORMATS_MARKERS_H
#define NT_FORMATS_MARKERS_H

#include "formats/input.h"
#include "ir/model.h"

#define NT_CUT_BACKEND "backend"

/* On ops. */
#define NT_MARKER_NET_POS "net_pos"
#define NT_MARKER_PINNED "nettransform.pinned"
#define NT_MARKER_WEIGHTS "nettransform.weights"
#define NT_MARKER_SEEDED "nettransform.seeded"
#define NT_MARKER_CONDITION "nettransform.condition"
#define NT_MARKER_SEED "nettransform.seeds_body"
#define NT_MARKER_RENAME "nettransform.renames_output"

/* On the model: an entry of ONNX's metadata, or a string argument of a Caffe2 net. */
typedef struct nt_marker {
    const char *key;
    nt_bytes value;
} nt_marker;

/* `key` may be NULL. */
bool nt_is_model_marker(const char *key);

/* Sets the model's hints, bounds and is_transformed from a list of nt_marker. Keys must outlive the model. */
nt_status nt_markers_read(nt_model *model, const nt_list *markers, nt_arena *scratch);

/* Lists the nt_marker entries of a transformed model. */
nt_status nt_markers_write(const nt_model *model, nt_arena *arena, nt_list *markers);

/* Reads a number that is not negative, spelt as printf would. */
bool nt_parse_count(nt_bytes text, int64_t *count);

#endif
