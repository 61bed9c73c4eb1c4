#include "backends/cpu/kernels/pixels.h"

#include "backends/cpu/kernels/vector.h"

enum {
    BLOCK_VECTORS = 2 /* of channels, whose factors stay in registers */
};

INLINE void scale_channels(const nt_cpu_pixel_scaling *s, size_t channel, int vectors, size_t lanes)
{
    vec scale[BLOCK_VECTORS];
    vec shift[BLOCK_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++) {
        scale[v] = vec_load_first(s->scale + channel + v * LANES, lanes);
        /* Only a negative zero leaves every sum as it was. */
        shift[v] = s->shift ? vec_load_first(s->shift + channel + v * LANES, lanes) : vec_splat(-0.0F);
    }
    for (size_t pixel = 0; pixel < s->pixels; pixel++) {
        const float *in = s->in + pixel * s->channels + channel;
        float *out = s->out + pixel * s->out_pitch + channel;
        UNROLL
        for (int v = 0; v < vectors; v++) {
            vec scaled = vec_load_first(in + v * LANES, lanes) * scale[v] + shift[v];
            vec_store_first(out + v * LANES, vec_clamp(scaled, s->clamp), lanes);
        }
    }
}

/* Wide pixels are taken a few at a time, so that the input is read nearly in order. */
void VARIANT(scale_pixels)(const nt_cpu_pixel_scaling *scaling)
{
    nt_cpu_pixel_scaling s = *scaling;
    size_t most_pixels = s.channels <= BLOCK_VECTORS * LANES ? scaling->pixels : 4;
    for (size_t done = 0; done < scaling->pixels; done += s.pixels) {
        s.pixels = nt_cpu_min(most_pixels, scaling->pixels - done);
        s.in = scaling->in + done * s.channels;
        s.out = scaling->out + done * s.out_pitch;
        size_t channel = 0;
        for (; channel + BLOCK_VECTORS * LANES <= s.channels; channel += BLOCK_VECTORS * LANES)
            scale_channels(&s, channel, BLOCK_VECTORS, LANES);
        for (; channel < s.channels; channel += LANES)
            scale_channels(&s, channel, 1, nt_cpu_min(LANES, s.channels - channel));
    }
}

/* Vector `index` of the interleaved groups. With constant arguments it comes to a few shuffles. */
INLINE vec interleaved(const vec *groups, int n_groups, int index)
{
    vec_mask member = { 0 };
    vec_mask group = { 0 };
    UNROLL
    for (int i = 0; i < LANES; i++) {
        member[i] = (index * LANES + i) / n_groups;
        group[i] = (index * LANES + i) % n_groups;
    }
    vec result = { 0 };
    UNROLL
    for (int g = 0; g < n_groups; g++) {
#ifdef __clang__
        vec spread = { 0 };
        UNROLL
        for (int i = 0; i < LANES; i++)
            spread[i] = groups[g][member[i]];
#else
        vec spread = __builtin_shuffle(groups[g], member);
#endif
        result = vec_select(group == g, spread, result);
    }
    return result;
}

/* The last vector of members overlaps the one before, if it would not be full. */
INLINE void interleave_vectors(const nt_cpu_interleaving *job, int n_groups)
{
    for (size_t pixel = 0; pixel < job->pixels; pixel++) {
        for (size_t next = 0; next < job->members; next += LANES) {
            size_t member = nt_cpu_min(next, job->members - LANES);
            vec groups[NT_CPU_MOST_INTERLEAVED];
            UNROLL
            for (int g = 0; g < n_groups; g++)
                groups[g] = vec_load(job->groups[g] + pixel * job->in_pitch + member);
            float *out = job->out + (pixel * job->members + member) * n_groups;
            UNROLL
            for (int v = 0; v < n_groups; v++)
                vec_store(out + v * LANES, interleaved(groups, n_groups, v));
        }
    }
}

static void interleave_elements(const nt_cpu_interleaving *job)
{
    float *out = job->out;
    for (size_t pixel = 0; pixel < job->pixels; pixel++) {
        for (size_t member = 0; member < job->members; member++) {
            for (size_t g = 0; g < job->n_groups; g++)
                *out++ = job->groups[g][pixel * job->in_pitch + member];
        }
    }
}

void VARIANT(interleave)(const nt_cpu_interleaving *interleaving)
{
    const nt_cpu_interleaving job = *interleaving; /* which the stores can't change */
    if (job.members < LANES)
        interleave_elements(interleaving);
    else if (job.n_groups == 2)
        interleave_vectors(&job, 2);
    else if (job.n_groups == 3)
        interleave_vectors(&job, 3);
    else
        interleave_vectors(&job, NT_CPU_MOST_INTERLEAVED);
}
