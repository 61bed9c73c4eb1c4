/* The kernel for one head of attention: Softmax(mask(scale * Q * K)) * V. */
#ifndef NT_CPU_KERNELS_ATTENTION_H
#define NT_CPU_KERNELS_ATTENTION_H

#include <stdbool.h>
#include <stddef.h>

enum {
    NT_CPU_MOST_MASKS = 3,
    NT_CPU_QUERY_BLOCK = 24 /* the scores of so many queries exist at a time */
};

/* A matrix anywhere in a tensor. Strides are in elements, and 0 along an axis that is broadcast. */
typedef struct nt_cpu_head_matrix {
    const void *data;
    size_t row_stride;
    size_t column_stride;
} nt_cpu_head_matrix;

typedef enum nt_cpu_mask_kind {
    NT_CPU_NO_MASK,
    NT_CPU_MASK_ADDS,  /* floats */
    NT_CPU_MASK_KEEPS, /* bools: the filler goes where they are false */
    NT_CPU_MASK_HIDES  /* bools: it goes where they are true */
} nt_cpu_mask_kind;

typedef struct nt_cpu_mask {
    nt_cpu_mask_kind kind;
    float filler;
    nt_cpu_head_matrix matrix; /* a row for each query */
} nt_cpu_mask;

/* Where the next head's matrices start, if they have contiguous rows and are worth prefetching; or NULL. */
typedef struct nt_cpu_upcoming_head {
    const float *queries;
    const float *keys;
    const float *values;
    const float *out;
} nt_cpu_upcoming_head;

typedef struct nt_cpu_head {
    size_t n_keys;
    size_t key_size;
    size_t value_size;
    nt_cpu_head_matrix queries; /* [query][key_size] */
    nt_cpu_head_matrix keys;    /* [key_size][n_keys] */
    nt_cpu_head_matrix values;  /* [n_keys][value_size] */
    float scale;
    nt_cpu_mask masks[NT_CPU_MOST_MASKS]; /* of the scores, in order */
    bool zeroes_nans;                     /* that Softmax gives */
    nt_cpu_mask result_mask;
    float *out;
    size_t out_pitch;
    nt_cpu_upcoming_head upcoming;

    /* Keys and values are read where they are. That suits a few queries, and needs each query, key and value
     * to be contiguous. */
    bool is_in_place;
    float *scores;        /* work areas: [NT_CPU_QUERY_BLOCK][pitch of n_keys] */
    float *packed_keys;   /* [key_size][pitch of n_keys], unless in place */
    float *packed_values; /* [n_keys][pitch of value_size], likewise */
} nt_cpu_head;

/* Whole cache lines; of a long row an odd number, so that a column doesn't crowd a few of the cache's sets.
 */
static inline size_t nt_cpu_head_pitch(size_t floats)
{
    size_t lines = floats / 16 + (floats % 16 != 0);
    return (lines > 4 ? lines | 1 : lines) * 16;
}

/* Computes the rows of `out` for the queries from `first` up to `end`. */
typedef void nt_cpu_attention_kernel(const nt_cpu_head *head, size_t first, size_t end);

#endif
