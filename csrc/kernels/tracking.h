/* The cross filters' passes over their partitions, beyond those of the echo filter. */
#pragma once

#include "kernels/simd.h"

#define LANE_NUMBER(i) (i)

INLINE vec bins_from(int f) { return (vec){EACH_LANE(LANE_NUMBER)} + (float)f; }

KERNEL sway_sums echo_sway_sums(const float *bleed, const float *gain, const float *inverse, float unit, int stride)
{
    vec in_phase = {0}, quadrature = {0}, power = {0}, turning_power = {0};
    for (int f = 0; f < stride; f += LANES) {
        const cvec part = cload(bleed + f, stride), product = cmul_conj(cload(gain + f, stride), part);
        const vec frequency = bins_from(f) * unit, weighted = cpower(part) * load(inverse + f);
        in_phase += product.re, quadrature += frequency * product.im;
        power += weighted, turning_power += frequency * frequency * weighted;
    }
    return (sway_sums){total(in_phase), total(quadrature), total(power), total(turning_power)};
}

/* (1 + i a / 2) / (1 - i a / 2) turns by nearly the angle a, and never changes a length. */
KERNEL void echo_sway(const echo_path *path, const sway_step *step, float *mean)
{
    const ptrdiff_t stride = path->stride;
    const sway_step s = *step;
    for (int f = 0; f < stride; f += LANES) {
        const vec half = bins_from(f) * (s.turn / 2), length = (1 + s.scale) / (1 + half * half);
        const cvec factor = {(1 - half * half) * length, 2 * half * length};
        const int count = f < path->late_bins ? path->count : 1;
        for (ptrdiff_t at = f; at < 2 * stride * count; at += 2 * stride) {
            const cvec weight = cmul(cload(path->weights + at, stride), factor), old = cload(mean + at, stride);
            const cvec away = csub(weight, old);
            cstore(mean + at, stride, cadd(old, cscale(away, splat(s.mean_rate))));
            cstore(path->weights + at, stride, csub(weight, cscale(away, splat(s.return_rate))));
        }
    }
}
