#include "backends/cpu/steps/strided.h"

size_t nt_cpu_element_bytes(nt_dtype dtype)
{
    return dtype == NT_STRING ? 0 : nt_dtype_describe(dtype).bits / 8;
}

nt_cpu_strided nt_cpu_strided_along(const nt_cpu_walk *walk, nt_dtype dtype)
{
    nt_cpu_strided strided = { .outer = *walk,
                               .inner = { .size = 1 },
                               .element_bytes = nt_cpu_element_bytes(dtype) };
    if (walk->rank > 0)
        strided.inner = nt_cpu_walk_remove(&strided.outer, walk->rank - 1);
    return strided;
}

nt_cpu_strided nt_cpu_strided_over(const nt_value *sized, nt_cpu_layout layout, const size_t *strides,
                                   nt_dtype dtype)
{
    nt_cpu_walk walk = { 0 };
    for (int position = 0; position < sized->rank; position++) {
        int axis = nt_cpu_axis_at(layout, position);
        nt_cpu_walk_append(&walk, (size_t)sized->dims[axis], strides[axis], 0);
    }
    return nt_cpu_strided_along(&walk, dtype);
}

/* The two below are inlined with a constant size, which makes each memcpy one move. */
static inline void fill_with(char *restrict to, size_t count, const void *restrict element, size_t bytes)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * bytes, element, bytes);
}

static inline void pick(char *to, size_t count, const char *from, size_t first, size_t stride, size_t bytes)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * bytes, from + (first + i * stride) * bytes, bytes);
}

void nt_cpu_fill(void *to, size_t count, const void *element, size_t element_bytes)
{
    if (element_bytes == 1)
        memset(to, *(const unsigned char *)element, count);
    else if (element_bytes == 4)
        fill_with(to, count, element, 4);
    else if (element_bytes == 8)
        fill_with(to, count, element, 8);
    else
        fill_with(to, count, element, element_bytes);
}

static void copy_line(char *to, size_t count, const char *from, size_t first, size_t stride, size_t bytes)
{
    if (stride == 1)
        memcpy(to, from + first * bytes, count * bytes);
    else if (stride == 0)
        nt_cpu_fill(to, count, from + first * bytes, bytes);
    else if (bytes == 4)
        pick(to, count, from, first, stride, 4);
    else
        pick(to, count, from, first, stride, bytes);
}

void nt_cpu_strided_copy(const nt_cpu_strided *strided, const void *from, size_t begin, size_t count,
                         void *to)
{
    size_t stride = strided->inner.strides[0];
    size_t bytes = strided->element_bytes;
    size_t start = begin % strided->inner.size;
    nt_cpu_cursor at;
    nt_cpu_cursor_seek(&at, &strided->outer, begin / strided->inner.size);
    for (size_t done = 0; done < count; start = 0) {
        size_t length = nt_cpu_min(strided->inner.size - start, count - done);
        size_t first = strided->first + at.offsets[0] + start * stride;
        copy_line((char *)to + done * bytes, length, from, first, stride, bytes);
        nt_cpu_cursor_advance(&at, &strided->outer);
        done += length;
    }
}
