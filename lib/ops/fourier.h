/* The discrete Fourier transform of any length, in O(n log n). */
#ifndef NT_OPS_FOURIER_H
#define NT_OPS_FOURIER_H

#include "base/memory.h"

typedef struct nt_complex {
    double real;
    double imaginary;
} nt_complex;

typedef struct nt_fourier {
    size_t length;
    nt_complex *signal; /* the first `length` are the caller's to fill, and then hold the result */

    size_t padded; /* a power of two */
    nt_complex *roots;
    nt_complex *chirp; /* these two are for a length that is no power of two */
    nt_complex *response;
} nt_fourier;

/* `length` is at least 1. Give `signal` to nt_free afterwards. */
nt_status nt_fourier_create(const nt_allocator *allocator, size_t length, nt_fourier *f);

/* The forward transform, in place. */
void nt_fourier_run(const nt_fourier *f);

#endif
