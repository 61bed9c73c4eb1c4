/* The kernels of recommendation models: embedding bags, and the dot products of their results. */
#ifndef NT_CPU_BAGS_H
#define NT_CPU_BAGS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Each has half the bits of the one before. A row of codes ends with its scale and bias: float32 after 8-bit
 * codes, and float16 after narrower ones. */
typedef enum nt_cpu_row_format {
    NT_CPU_ROW_FLOAT32,
    NT_CPU_ROW_FLOAT16,
    NT_CPU_ROW_8_BIT,
    NT_CPU_ROW_4_BIT,
    NT_CPU_ROW_2_BIT
} nt_cpu_row_format;

typedef struct nt_cpu_table {
    const void *data;
    nt_cpu_row_format format;
    size_t rows;
    size_t row_bytes;
    size_t width; /* of a row, once decoded */
} nt_cpu_table;

typedef struct nt_cpu_indices {
    const void *data;
    bool are_wide; /* int64, and not int32 */
} nt_cpu_indices;

static inline int64_t nt_cpu_index_at(nt_cpu_indices indices, size_t i)
{
    return indices.are_wide ? ((const int64_t *)indices.data)[i] : ((const int32_t *)indices.data)[i];
}

/* Each row of `out` is the sum of a bag of the table's rows. */
typedef struct nt_cpu_bags {
    nt_cpu_table table;
    nt_cpu_indices indices; /* all in range; a negative one counts from the end */
    const float *weights;   /* as the indices, or NULL */
    const size_t *starts;   /* where each bag starts among the indices, and where the last ends */
    size_t count;
    bool is_mean;
    size_t least_divisor; /* of a mean: with 1 an empty bag comes to 0, and with 0 to NaN */
    float *out;
} nt_cpu_bags;

/* Two rows of one matrix. */
typedef struct nt_cpu_row_pair {
    size_t first;
    size_t second;
} nt_cpu_row_pair;

typedef void nt_cpu_bags_kernel(const nt_cpu_bags *bags);

/* out[i] is the dot product of the rows of pairs[i]. */
typedef void nt_cpu_pair_dots_kernel(const float *const *rows, size_t width, const nt_cpu_row_pair *pairs,
                                     size_t n_pairs, float *out);

#endif
