/* Shape hints, as given to a transform and as a transformed net remembers them. */
#ifndef NT_IR_HINTS_H
#define NT_IR_HINTS_H

#include <nettransform/transform.h>

#include "base/name_map.h"
#include "ir/dim_type.h"

typedef struct nt_bound {
    const char *symbol;
    int64_t bound;
} nt_bound;

/* Each name and each symbol appears once. A port here has `dims` and `dim_names`, and no `bounds`.
 * A zeroed set is empty. Change it only through the calls below. */
typedef struct nt_hint_set {
    nt_list shapes; /* of nt_port */
    nt_list bounds; /* of nt_bound */
    nt_name_map shapes_by_name;
    nt_name_map bounds_by_symbol;
} nt_hint_set;

/* The shape of a result at one batch size. */
typedef struct nt_batch_hint {
    int64_t batch_size;
    nt_port shape;
    const struct nt_batch_hint *earlier; /* for the same name */
} nt_batch_hint;

struct nt_shape_hints {
    nt_arena arena;
    nt_hint_set set;
    nt_name_map by_batch; /* of nt_batch_hint: the latest for each name */
    nt_name_map
        bound_shapes; /* of nt_bound_shape. A transform puts these in place of their entries in `set` */
};

/* Both add a deep copy, in place of any entry of the same name. The set must have been built in `arena`. */
nt_status nt_hint_set_put_shape(nt_arena *arena, nt_hint_set *set, const nt_port *shape);
nt_status nt_hint_set_put_bound(nt_arena *arena, nt_hint_set *set, const char *symbol, int64_t bound);

/* Puts each entry of `from`. */
nt_status nt_hint_set_put_all(nt_arena *arena, nt_hint_set *set, const nt_hint_set *from);

const nt_port *nt_hint_set_shape(const nt_hint_set *set, const char *name);

/* NT_UNKNOWN if it has none. */
int64_t nt_hint_set_bound(const nt_hint_set *set, const char *symbol);

/* Checks all but the quantization. `name` is not NULL. */
nt_status nt_bound_shape_check(const nt_bound_shape *shape);

/* Adds a list of nt_bound_shape. Of several for one name the first counts, as in Caffe2. */
nt_status nt_shape_hints_add_first_of_each(nt_shape_hints *hints, const nt_list *shapes, nt_arena *scratch);

/* Reads "D0,D1[,TYPE]" into all of `port` but its name. With no type, `dtype` is NT_UNDEFINED. */
nt_status nt_port_parse_shape(nt_arena *arena, const char *text, nt_port *port);

/* Copies `from` and all that it points to. `dim_names` is never NULL in the copy. */
nt_status nt_port_copy(nt_arena *arena, const nt_port *from, nt_port *to);

#endif
