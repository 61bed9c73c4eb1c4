#include "ops/table.h"

#include <stdlib.h>

#include "base/checked.h"

static const nt_op *const table[] = {
#define NT_CORE_OP(id) &nt_op_##id,
#include "ops/table.def"
#undef NT_CORE_OP
};

static int compare_names(const void *name, const void *entry)
{
    const nt_op *const *op = entry;
    return strcmp(name, (*op)->name);
}

const nt_op *nt_op_find(const char *name)
{
    const nt_op *const *entry = bsearch(name, table, NT_COUNT_OF(table), sizeof table[0], compare_names);
    return entry ? *entry : NULL;
}

const nt_op *nt_op_at(size_t index)
{
    return index < NT_COUNT_OF(table) ? table[index] : NULL;
}
