/* The bytes of a source: a mapped file, a file or pipe that was read, or the caller's memory. */
#ifndef NT_FORMATS_INPUT_H
#define NT_FORMATS_INPUT_H

#include <nettransform/net.h>

#include "ir/tensor.h"

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Tensors are used as files store them, which needs a little-endian machine"
#endif

typedef struct nt_bytes {
    const uint8_t *data;
    size_t size;
} nt_bytes;

/* What is left after the first `count` bytes. */
static inline nt_bytes nt_bytes_after(nt_bytes bytes, size_t count)
{
    return (nt_bytes){ bytes.data + count, bytes.size - count };
}

static inline bool nt_bytes_start_with(nt_bytes bytes, const char *prefix)
{
    return bytes.size >= strlen(prefix) && memcmp(bytes.data, prefix, strlen(prefix)) == 0;
}

typedef struct nt_input {
    const nt_allocator *allocator;
    nt_bytes bytes;
    nt_tensor *mapping; /* the whole of a mapped file, which a reference keeps mapped; or NULL */
    void *buffer;
} nt_input;

/* An empty source is an error. Messages leave it to the caller to name the source. */
nt_status nt_input_open(const nt_allocator *allocator, const nt_source *source, bool may_map,
                        nt_input *input);

/* A zeroed input is fine, and so is one that failed to open. */
void nt_input_close(nt_input *input);

/* A whole file, which may be empty, as a uint8 tensor. */
nt_status nt_file_content(const nt_allocator *allocator, const char *path, bool may_map, nt_tensor **content);

/* A tensor of zeros. The pages of a large one take no memory until they are written. */
nt_status nt_tensor_lazy_zeros(const nt_allocator *allocator, nt_dtype dtype, int rank, const int64_t *dims,
                               nt_tensor **tensor);

/* Fails with NT_ERR_IO and "ACTION: " followed by the text for errno. */
nt_status nt_fail_errno(const char *action);

#endif
