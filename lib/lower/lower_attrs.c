/* The calls with which a lowering reads its op's attributes. */
#include "lower/lower.h"

const nt_attr *nt_lower_attr(nt_lower *l, const char *name)
{
    const nt_attr *attr = nt_attr_find(l->op->attrs, l->op->n_attrs, name);
    if (attr)
        l->attr_was_read[attr - l->op->attrs] = true;
    return attr;
}

/* `attr` if it is of that kind. If it is of another the lowering fails. */
static const nt_attr *of_kind(nt_lower *l, const nt_attr *attr, nt_attr_kind kind, const char *kind_name)
{
    if (!attr || attr->kind == kind)
        return attr;
    nt_lower_fail(l, attr->kind == NT_ATTR_OPAQUE ? NT_ERR_UNSUPPORTED : NT_ERR_GRAPH,
                  "attribute '%s' must be %s", attr->name, kind_name);
    return NULL;
}

int64_t nt_lower_int(nt_lower *l, const char *name, int64_t fallback)
{
    const nt_attr *attr = of_kind(l, nt_lower_attr(l, name), NT_ATTR_INT, "an int");
    return attr ? attr->i : fallback;
}

float nt_lower_float(nt_lower *l, const char *name, float fallback)
{
    const nt_attr *attr = nt_lower_attr(l, name);
    if (attr && attr->kind == NT_ATTR_INT)
        return (float)attr->i;
    attr = of_kind(l, attr, NT_ATTR_FLOAT, "a float");
    return attr ? attr->f : fallback;
}

const char *nt_lower_string(nt_lower *l, const char *name, const char *fallback)
{
    const nt_attr *attr = of_kind(l, nt_lower_attr(l, name), NT_ATTR_STRING, "a string");
    return attr ? attr->s : fallback;
}

/* Caffe2 saves an empty list as an argument with no value. */
static bool is_empty(const nt_attr *attr)
{
    bool may_be_list =
        attr->kind == NT_ATTR_OPAQUE || attr->kind == NT_ATTR_INTS || attr->kind == NT_ATTR_FLOATS;
    return may_be_list && attr->count == 0;
}

const int64_t *nt_lower_ints(nt_lower *l, const char *name, size_t *count)
{
    static const int64_t none[1];
    const nt_attr *attr = nt_lower_attr(l, name);
    *count = 0;
    if (attr && is_empty(attr))
        return none;
    if (!of_kind(l, attr, NT_ATTR_INTS, "a list of ints"))
        return NULL;
    *count = attr->count;
    return attr->ints;
}

const float *nt_lower_floats(nt_lower *l, const char *name, size_t *count)
{
    static const float none[1];
    const nt_attr *attr = nt_lower_attr(l, name);
    *count = 0;
    if (attr && is_empty(attr))
        return none;
    if (!of_kind(l, attr, NT_ATTR_FLOATS, "a list of floats"))
        return NULL;
    *count = attr->count;
    return attr->floats;
}
