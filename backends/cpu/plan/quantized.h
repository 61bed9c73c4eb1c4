/* Recognising units of DequantizeLinear, a float operator and QuantizeLinear, which can work on the levels.
 */
#ifndef NT_CPU_QUANTIZED_H
#define NT_CPU_QUANTIZED_H

#include "backends/cpu/kernels/int8/int8.h"
#include "backends/cpu/plan/compiler.h"

static inline bool nt_cpu_is_bytes(const nt_value *value)
{
    return value->dtype == NT_UINT8 || value->dtype == NT_INT8;
}

/* An element of uint8 or int8 data; 0 if there is no data. */
static inline int32_t nt_cpu_level_at(const void *data, size_t index, bool is_signed)
{
    if (!data)
        return 0;
    int32_t byte = ((const uint8_t *)data)[index];
    return is_signed ? (byte ^ NT_CPU_SIGN_BIT) - NT_CPU_SIGN_BIT : byte;
}

/* They are chosen when a step first asks for them, and kept in the program. */
const nt_cpu_int8_kernels *nt_cpu_use_int8_kernels(nt_cpu_compiler *compiler);

/* A value that holds 8-bit levels, with one constant pair. */
typedef struct nt_cpu_quantized {
    const nt_value *levels; /* NULL if there is no match */
    nt_cpu_pair pair;
} nt_cpu_quantized;

/* It matches if the scale is a positive float32 of an ordinary size. `zero_point` may be NULL. */
nt_status nt_cpu_match_pair(const nt_cpu_compiler *compiler, const nt_value *levels, const nt_value *scale,
                            const nt_value *zero_point, nt_cpu_quantized *found);

/* The DequantizeLinear that makes a float32 value with float32 scales, or NULL. */
const nt_node *nt_cpu_dequantizer_of(const nt_value *real);

/* Finds the levels that `real` is dequantized from. */
nt_status nt_cpu_match_dequantized(const nt_cpu_compiler *compiler, const nt_value *real,
                                   nt_cpu_quantized *found);

/* Says that one reader of `real` reads the operands of its DequantizeLinear instead. When the last has done
 * so, that node no longer runs. */
void nt_cpu_bypass_dequantizer(nt_cpu_compiler *compiler, const nt_value *real);

/* True of a QuantizeLinear from float32 to 8 bits that divides in float32. */
bool nt_cpu_is_plain_quantizer(const nt_node *node);

/* The end of a unit: a Relu or Clip, a QuantizeLinear, and a Clip of the levels. Either clamp may be absent.
 */
typedef struct nt_cpu_unit_end {
    const nt_value *levels; /* NULL if there is no match */
    nt_cpu_quantizer quantizer;
    const nt_node *nodes[3];
    size_t n_nodes;
} nt_cpu_unit_end;

/* Finds such an end among the sole readers that follow `real`. It claims nothing. */
nt_status nt_cpu_match_unit_end(const nt_cpu_compiler *compiler, const nt_value *real, nt_cpu_unit_end *end);

/* Extends the end by `node`, which may be NULL, if that is a Clip of its levels with constant limits. */
nt_status nt_cpu_match_level_clip(const nt_cpu_compiler *compiler, const nt_node *node, nt_cpu_unit_end *end);

/* True if the end gives back the very levels that were dequantized with `pair`. */
bool nt_cpu_keeps_levels(nt_cpu_pair pair, const nt_cpu_quantizer *quantizer);

#endif
