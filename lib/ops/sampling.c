#include "ops/sampling.h"

#include <math.h>

double nt_linear_weight(double distance)
{
    return fmax(1 - fabs(distance), 0);
}

double nt_cubic_weight(double distance, double a)
{
    double d = fabs(distance);
    if (d <= 1)
        return ((a + 2) * d - (a + 3)) * d * d + 1;
    return d < 2 ? a * (d - 1) * (d - 2) * (d - 2) : 0;
}

void nt_neighbours_add(nt_neighbours *neighbours, int64_t index, double weight)
{
    neighbours->indices[neighbours->count] = index;
    neighbours->weights[neighbours->count++] = weight;
}

nt_neighbours nt_linear_neighbours(double point, int64_t size)
{
    nt_neighbours neighbours = { 0 };
    if (!(point > -1 && point < (double)size))
        return neighbours;
    int64_t below = (int64_t)floor(point);
    for (int64_t index = below; index <= below + 1; index++) {
        if (index >= 0 && index < size)
            nt_neighbours_add(&neighbours, index, nt_linear_weight(point - (double)index));
    }
    return neighbours;
}

double nt_interpolate(const nt_view *x, size_t plane, const nt_neighbours *axes)
{
    int rank = x->rank - 2;
    int n_corners = 1;
    for (int axis = 0; axis < rank; axis++)
        n_corners *= axes[axis].count;

    double sum = 0;
    for (int corner = 0; corner < n_corners; corner++) {
        size_t at = plane;
        double weight = 1;
        int choices = corner;
        for (int axis = 0; axis < rank; axis++) {
            int choice = choices % axes[axis].count;
            choices /= axes[axis].count;
            at = at * (size_t)x->dims[axis + 2] + (size_t)axes[axis].indices[choice];
            weight *= axes[axis].weights[choice];
        }
        sum += weight * nt_view_number(x, at);
    }
    return sum;
}

void nt_store_sample(const nt_view *y, size_t index, double number)
{
    nt_view_set_number(y, index, nt_dtype_in(y->dtype, NT_FLOATS) ? number : nearbyint(number));
}
