#include "backends/cpu/isa.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

typedef struct isa {
    const char *name;
    bool (*is_usable)(void); /* both the processor and the system support it */
    const nt_cpu_kernels *floats;
    const nt_cpu_int8_kernels *int8;
} isa;

static bool always(void)
{
    return true;
}

#if defined(__x86_64__)
static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

/* Older compilers' __builtin_cpu_supports does not know it. */
static bool has_avx_vnni(void)
{
    enum {
        AVX_VNNI = 1 << 4
    };
    unsigned registers[4] = { 0 };
    return has_avx2() &&
           __get_cpuid_count(7, 1, &registers[0], &registers[1], &registers[2], &registers[3]) &&
           (registers[0] & AVX_VNNI) != 0;
}

static bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl");
}

static bool has_avx512_vnni(void)
{
    return has_avx512() && __builtin_cpu_supports("avx512vnni");
}
#elif defined(__aarch64__)
static bool has_dot_product(void)
{
#if defined(__linux__)
    return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#elif defined(__ARM_FEATURE_DOTPROD)
    return true;
#else
    return false;
#endif
}
#endif

static const isa best_first[] = {
#if defined(__x86_64__)
    { "avx512vnni", has_avx512_vnni, &nt_cpu_kernels_avx512, &nt_cpu_int8_kernels_avx512vnni },
    { "avx512", has_avx512, &nt_cpu_kernels_avx512, &nt_cpu_int8_kernels_avx512 },
    { "avxvnni", has_avx_vnni, &nt_cpu_kernels_avx2, &nt_cpu_int8_kernels_avxvnni },
    { "avx2", has_avx2, &nt_cpu_kernels_avx2, &nt_cpu_int8_kernels_avx2 },
#elif defined(__aarch64__)
    { "neondot", has_dot_product, &nt_cpu_kernels_neon, &nt_cpu_int8_kernels_neondot },
    { "neon", always, &nt_cpu_kernels_neon, &nt_cpu_int8_kernels_neon },
#endif
    { "baseline", always, &nt_cpu_kernels_baseline, &nt_cpu_int8_kernels_baseline },
};

/* NULL if the one that is named can't run here. With `floats_only`, a set that has the next one's float
 * kernels is not probed, which in a virtual machine can be slow. */
static const isa *find_isa(const char *name, bool floats_only)
{
    bool is_named = name && strcmp(name, "auto") != 0;
    const isa *end = best_first + sizeof best_first / sizeof *best_first;
    for (const isa *set = best_first; set < end; set++) {
        bool adds_nothing = floats_only && set + 1 < end && set->floats == set[1].floats;
        if ((is_named ? strcmp(name, set->name) == 0 : !adds_nothing) && set->is_usable())
            return set;
    }
    return NULL;
}

nt_status nt_cpu_choose_kernels(nt_host *host, const nt_cpu_kernels **kernels)
{
    const char *name = nt_host_option(host, "cpu.isa");
    const isa *set = find_isa(name, true);
    if (!set)
        return nt_host_fail(host, NT_ERR_UNSUPPORTED,
                            "option 'cpu.isa' asks for %s, which this processor lacks", name);
    *kernels = set->floats;
    return NT_OK;
}

const nt_cpu_int8_kernels *nt_cpu_choose_int8_kernels(nt_host *host)
{
    const isa *set = find_isa(nt_host_option(host, "cpu.isa"), false);
    return set ? set->int8 : &nt_cpu_int8_kernels_baseline;
}
