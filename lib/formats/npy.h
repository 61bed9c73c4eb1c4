/* NumPy's .npy files. */
#ifndef NT_FORMATS_NPY_H
#define NT_FORMATS_NPY_H

#include "formats/input.h"

/* Copies the array, into this machine's byte order and row-major. `bytes` start with the magic string. */
nt_status nt_npy_read(const nt_allocator *allocator, nt_bytes bytes, nt_tensor **tensor);

/* All that comes before the data. */
nt_status nt_npy_header(nt_arena *arena, const nt_view *view, nt_bytes *header);

#endif
