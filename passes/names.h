/* Making up names that a model doesn't use, in any scope. */
#ifndef NT_PASSES_NAMES_H
#define NT_PASSES_NAMES_H

#include "ir/model.h"

typedef struct nt_names {
    nt_model *model;
    nt_name_map taken; /* to the last number that was tried after each */
} nt_names;

nt_status nt_names_collect(nt_arena *arena, nt_model *model, nt_names *names);

/* `wanted` if it is free, and else the first free one of WANTED_1, WANTED_2 and so on. It lives in the model.
 */
nt_status nt_names_take(nt_names *names, const char *wanted, const char **name);

/* Renames every mention, at any depth, in an op's nested graphs, which must be the model's own. */
nt_status nt_rename_in_bodies(nt_model *model, const nt_net_op *op, const nt_name_map *renames);

#endif
