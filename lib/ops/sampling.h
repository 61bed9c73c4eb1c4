/* Reading a tensor between its elements. */
#ifndef NT_OPS_SAMPLING_H
#define NT_OPS_SAMPLING_H

#include "ops/kernel.h"

/* How much an element counts at a `distance` from the point that is read. `a` is Keys's coefficient. */
double nt_linear_weight(double distance);
double nt_cubic_weight(double distance, double a);

/* The elements along one axis that a point is made from. Those that read as 0 are left out. */
typedef struct nt_neighbours {
    int count;
    int64_t indices[4];
    double weights[4];
} nt_neighbours;

void nt_neighbours_add(nt_neighbours *neighbours, int64_t index, double weight);

/* For linear interpolation on an axis of `size` that has zeros around it. NaN is outside. */
nt_neighbours nt_linear_neighbours(double point, int64_t size);

/* The weighted sum in one plane of a tensor [batch, channels, spatial axes...], given each spatial axis's
 * neighbours. */
double nt_interpolate(const nt_view *x, size_t plane, const nt_neighbours *axes);

/* Stores an interpolated number. An integer type rounds to nearest even. */
void nt_store_sample(const nt_view *y, size_t index, double number);

#endif
