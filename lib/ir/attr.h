/* Making attributes. None of these copies what it points to. */
#ifndef NT_IR_ATTR_H
#define NT_IR_ATTR_H

#include <nettransform/types.h>

static inline nt_attr nt_attr_int(const char *name, int64_t value)
{
    return (nt_attr){ .name = name, .kind = NT_ATTR_INT, .i = value };
}

static inline nt_attr nt_attr_float(const char *name, float value)
{
    return (nt_attr){ .name = name, .kind = NT_ATTR_FLOAT, .f = value };
}

static inline nt_attr nt_attr_string(const char *name, const char *value)
{
    return (nt_attr){ .name = name, .kind = NT_ATTR_STRING, .count = strlen(value), .s = value };
}

static inline nt_attr nt_attr_ints(const char *name, const int64_t *values, size_t count)
{
    return (nt_attr){ .name = name, .kind = NT_ATTR_INTS, .count = count, .ints = values };
}

#endif
