#include "backends/cpu/isa.h"

/* NULL unless the build has that instruction set, and both the processor and the system support it. */
static const nt_cpu_kernels *usable_kernels(const char *isa)
{
#if defined(__x86_64__)
    bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (strcmp(isa, "avx512") == 0 && has_avx2 && __builtin_cpu_supports("avx512f"))
        return &nt_cpu_kernels_avx512;
    if (strcmp(isa, "avx2") == 0 && has_avx2)
        return &nt_cpu_kernels_avx2;
#elif defined(__aarch64__)
    if (strcmp(isa, "neon") == 0)
        return &nt_cpu_kernels_neon;
#endif
    return strcmp(isa, "baseline") == 0 ? &nt_cpu_kernels_baseline : NULL;
}

static const nt_cpu_kernels *best_kernels(void)
{
    static const char *const best_first[] = { "avx512", "avx2", "neon" };
    for (size_t i = 0; i < sizeof best_first / sizeof *best_first; i++) {
        const nt_cpu_kernels *kernels = usable_kernels(best_first[i]);
        if (kernels)
            return kernels;
    }
    return &nt_cpu_kernels_baseline;
}

nt_status nt_cpu_choose_kernels(nt_host *host, const nt_cpu_kernels **kernels)
{
    const char *isa = nt_host_option(host, "cpu.isa");
    *kernels = !isa || strcmp(isa, "auto") == 0 ? best_kernels() : usable_kernels(isa);
    if (!*kernels)
        return nt_host_fail(host, NT_ERR_UNSUPPORTED,
                            "option 'cpu.isa' asks for %s, which this processor lacks", isa);
    return NT_OK;
}
