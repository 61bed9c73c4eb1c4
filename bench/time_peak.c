/* A contender whose call is a hundredth of a GFLOP of multiply-adds, in the processor's widest registers. */
#include "turns.h"

enum {
    FLOPS_IN_A_CALL = 10000000,
    N_SUMS = 12 /* enough to hide a multiply-add's latency, and few enough for 16 registers */
};

static volatile float opaque = 0.5F;

/* A macro, since the vector's type differs from one instruction set to the next. */
#define DEFINE_CALL(name, lanes, attributes)                                                                 \
    static __attribute__(attributes) outcome name(void *state)                                               \
    {                                                                                                        \
        typedef float vector __attribute__((vector_size((lanes) * sizeof(float))));                          \
        vector factor = (vector){ 0 } + opaque;                                                              \
        vector sums[N_SUMS];                                                                                 \
        for (int k = 0; k < N_SUMS; k++)                                                                     \
            sums[k] = factor + opaque;                                                                       \
        for (int i = 0; i < FLOPS_IN_A_CALL / (2 * N_SUMS * (lanes)); i++) {                                 \
            _Pragma("GCC unroll 12") for (int k = 0; k < N_SUMS; k++) sums[k] = sums[k] * factor + factor;   \
        }                                                                                                    \
        memcpy(state, sums, sizeof sums);                                                                    \
        return OUTCOME_DONE;                                                                                 \
    }

DEFINE_CALL(with_4_lanes, 4, ())
#ifdef __x86_64__
DEFINE_CALL(with_8_lanes, 8, (target("avx2,fma")))
DEFINE_CALL(with_16_lanes, 16, (target("avx512f")))
#endif

int main(void)
{
    static float results[N_SUMS * 16];
    stopwatch watch = { .call = with_4_lanes, .state = results };
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f"))
        watch.call = with_16_lanes;
    else if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        watch.call = with_8_lanes;
#endif
    return (int)take_turns(watch, now_ms());
}
