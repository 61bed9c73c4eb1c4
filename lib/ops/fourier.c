/* A power of two is halved again and again. Any other length becomes a convolution with a chirp. */
#include "ops/fourier.h"

#include <math.h>

#include "base/error.h"

static nt_complex multiply(nt_complex a, nt_complex b)
{
    return (nt_complex){ a.real * b.real - a.imaginary * b.imaginary,
                         a.real * b.imaginary + a.imaginary * b.real };
}

static nt_complex conjugate(nt_complex z)
{
    return (nt_complex){ z.real, -z.imaginary };
}

/* The point that lies `part / whole` of a turn clockwise from 1. */
static nt_complex turn(size_t part, size_t whole)
{
    double angle = -2 * M_PI * (double)part / (double)whole;
    return (nt_complex){ cos(angle), sin(angle) };
}

static void reverse_bits_of_indices(nt_complex *x, size_t count)
{
    size_t mirror = 0;
    for (size_t i = 1; i < count; i++) {
        size_t bit = count / 2;
        for (; mirror & bit; bit /= 2)
            mirror ^= bit;
        mirror ^= bit;
        if (i < mirror) {
            nt_complex kept = x[i];
            x[i] = x[mirror];
            x[mirror] = kept;
        }
    }
}

static void transform_padded(const nt_fourier *f, nt_complex *x)
{
    reverse_bits_of_indices(x, f->padded);
    for (size_t half = 1; half < f->padded; half *= 2) {
        size_t step = f->padded / (2 * half);
        for (nt_complex *block = x; block < x + f->padded; block += 2 * half) {
            for (size_t i = 0; i < half; i++) {
                nt_complex even = block[i];
                nt_complex odd = multiply(block[half + i], f->roots[i * step]);
                block[i] = (nt_complex){ even.real + odd.real, even.imaginary + odd.imaginary };
                block[half + i] = (nt_complex){ even.real - odd.real, even.imaginary - odd.imaginary };
            }
        }
    }
}

/* The response takes in the scale of the inverse transform that ends the convolution. */
static void make_chirp(const nt_fourier *f)
{
    size_t square = 0; /* of i, modulo twice the length */
    for (size_t i = 0; i < f->length; i++) {
        f->chirp[i] = turn(square, 2 * f->length);
        square = (square + 2 * i + 1) % (2 * f->length);
        f->response[i] = multiply(conjugate(f->chirp[i]), (nt_complex){ 1 / (double)f->padded, 0 });
        if (i > 0)
            f->response[f->padded - i] = f->response[i];
    }
    transform_padded(f, f->response);
}

nt_status nt_fourier_create(const nt_allocator *allocator, size_t length, nt_fourier *f)
{
    if (length > SIZE_MAX / 8)
        return nt_fail(NT_ERR_SHAPE, "a transform of length %zu is too large", length);
    bool is_power_of_two = (length & (length - 1)) == 0;
    *f = (nt_fourier){ .length = length, .padded = 1 };
    while (f->padded < (is_power_of_two ? length : 2 * length - 1))
        f->padded *= 2;
    f->signal = nt_alloc(allocator, f->padded, (is_power_of_two ? 2 : 3) * sizeof(nt_complex));
    if (!f->signal)
        return NT_ERR_MEMORY;
    f->roots = f->signal + f->padded;
    for (size_t i = 0; i < f->padded / 2; i++)
        f->roots[i] = turn(i, f->padded);
    if (!is_power_of_two) {
        f->chirp = f->roots + f->padded / 2;
        f->response = f->roots + f->padded;
        make_chirp(f);
    }
    return NT_OK;
}

void nt_fourier_run(const nt_fourier *f)
{
    nt_complex *x = f->signal;
    if (!f->chirp) {
        transform_padded(f, x);
        return;
    }
    for (size_t i = 0; i < f->padded; i++)
        x[i] = i < f->length ? multiply(x[i], f->chirp[i]) : (nt_complex){ 0, 0 };
    transform_padded(f, x);
    for (size_t i = 0; i < f->padded; i++)
        x[i] = conjugate(multiply(x[i], f->response[i]));
    transform_padded(f, x);
    for (size_t i = 0; i < f->length; i++)
        x[i] = multiply(conjugate(x[i]), f->chirp[i]);
}
