/* Rounding a run's sizes up to buckets, so that a fixed-shape backend compiles few programs. */
#ifndef NT_RUNTIME_PADDING_H
#define NT_RUNTIME_PADDING_H

#include "backend/subgraph.h"

typedef struct nt_padding nt_padding;

/* *padding lives in `arena`. It is NULL if no symbol of the graph's inputs is proved to keep its rows apart.
 * `buckets` is the text of the option shape_buckets, and must outlive it. */
nt_status nt_padding_create(nt_arena *arena, nt_dim_pool *pool, const nt_subgraph *graph, const char *buckets,
                            const nt_padding **padding);

/* False for a NULL padding. The next two calls are only for inputs that need it. */
bool nt_needs_padding(const nt_padding *padding, const nt_view *const *inputs);

/* Writes the sizes that an input is padded to, and returns whether they differ from its own. */
bool nt_padded_dims(const nt_padding *padding, const nt_view *const *inputs, size_t input, int64_t *dims);

/* Turns the sizes of an output of the padded run into its real ones. `inputs` are those before padding. */
void nt_trim_dims(const nt_padding *padding, const nt_view *const *inputs, size_t output, int64_t *dims);

/* Gives `to` the sizes `dims` and the leading part of each axis of `from`. An axis that grows repeats its
 * last slice, so it can cause no error that the real data doesn't. */
nt_status nt_copy_resized(nt_tensor *to, const nt_view *from, const int64_t *dims);

#endif
