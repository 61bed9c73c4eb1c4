/* The type of the items of a sequence or an optional.
 *
 * It is an nt_type in which a size holds for every item. Where items may differ, the size is NT_RAGGED. */
#ifndef NT_IR_ITEM_TYPE_H
#define NT_IR_ITEM_TYPE_H

#include "ir/core_graph.h"

#define NT_RAGGED nt_dim_of(NT_UNKNOWN)

/* Gives `value` the type of a container. `item` may be NULL, and must otherwise live as long as the graph. */
nt_status nt_ir_value_set_container(nt_ir_value *value, nt_dtype dtype, nt_dim length, const nt_type *item);

/* The type of one of the container's items, with a new symbol for each ragged size. */
nt_status nt_type_of_item(nt_ir_graph *graph, const nt_type *container, nt_type *type);

/* An item type that covers both; it is `a` itself if that does. NULL stands for any type, here and below. */
nt_status nt_item_type_merge(nt_ir_graph *graph, const nt_type *a, const nt_type *b, const nt_type **merged);

/* The same for the items of two containers, either of which may be known to have none. */
nt_status nt_item_type_of_both(nt_ir_graph *graph, const nt_type *a, const nt_type *b,
                               const nt_type **merged);

/* A copy that keeps only the sizes that are constants: for items made by a loop, whose symbols stand for
 * other sizes in each iteration. */
nt_status nt_item_type_loosen(nt_ir_graph *graph, const nt_type *item, const nt_type **loose);

/* From a declared port, whose symbols may differ between items. */
nt_status nt_item_type_of_port(nt_ir_graph *graph, const nt_port *port, const nt_type **item);

#endif
