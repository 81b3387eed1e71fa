/* The echo filter's passes over its partitions. */
#pragma once

#include "kernels/simd.h"

INLINE const float *past_spectrum(const echo_path *path, const float *history, int age)
{
    return history + (ptrdiff_t)((path->newest + age) % path->count) * 2 * path->stride;
}

INLINE int bins_of(const echo_path *path, int partition) { return partition ? path->late_bins : path->stride; }

KERNEL void echo_predict(const echo_path *path, const float *history, int first, float *out)
{
    const ptrdiff_t stride = path->stride;
    for (int p = first; p < path->count; p++) {
        const float *x = past_spectrum(path, history, p - first), *weights = path->weights + 2 * p * stride;
        for (int f = 0, bins = bins_of(path, p); f < bins; f += LANES)
            cstore(out + f, stride, cmul_add(cload(weights + f, stride), cload(x + f, stride), cload(out + f, stride)));
    }
}

KERNEL void echo_residual(const echo_path *path, const float *history, float *out)
{
    const ptrdiff_t stride = path->stride;
    for (int p = 0; p < path->count; p++) {
        const float *z = past_spectrum(path, history, p), *doubt = path->doubt + p * stride;
        for (int f = 0, bins = bins_of(path, p); f < bins; f += LANES)
            add_to(out + f, load(doubt + f) * cpower(cload(z + f, stride)));
    }
}

KERNEL void echo_update(const echo_path *path, const float *history, const echo_step *step, float *total)
{
    const ptrdiff_t stride = path->stride;
    const echo_step s = *step;
    for (int p = 0; p < path->count; p++) {
        const float *z = past_spectrum(path, history, p), share = path->profile[p];
        float *weights = path->weights + 2 * p * stride, *doubts = path->doubt + p * stride;
        for (int f = 0, bins = bins_of(path, p); f < bins; f += LANES) {
            const cvec input = cload(z + f, stride);
            vec doubt = load(doubts + f);
            const vec taken = doubt * cpower(input) * load(s.inverse + f); /* this weight's part of a whole step */
            const cvec kept = cscale(cload(weights + f, stride), 1 - s.leak * taken);
            const cvec weight = cadd(kept, cscale(cmul_conj(cload(s.gain + f, stride), input), doubt));
            doubt = doubt * (1 - s.certainty * taken) + s.pace * load(s.wander + f) * cpower(weight);
            doubt = smaller(larger(doubt, share * load(s.least + f)), share * load(s.most + f));
            cstore(weights + f, stride, weight);
            store(doubts + f, doubt);
            add_to(total + f, doubt);
        }
    }
}
