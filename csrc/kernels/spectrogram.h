/* Sums and products over spectrograms. */
#pragma once

#include "kernels/simd.h"

/* Added to a power before dividing by it. The callers scale their audio to a power near 1. */
#define TINY 1e-18f

/* Writes a frame's powers into the middle of two rows, so that neighbours can be read on both sides. */
INLINE float *power_row(float *two_rows, const float *frame, int stride)
{
    float *row = two_rows + MAX_LANES;
    store(row - LANES, (vec){0});
    for (int f = 0; f < stride; f += LANES)
        store(row + f, cpower(cload(frame + f, stride)));
    store(row + stride, (vec){0});
    return row;
}

INLINE vec mean_of_three(const float *at) { return (load(at - 1) + load(at) + load(at + 1)) * (1.0f / 3); }

KERNEL void mix(rtsep_shape shape, const float *const *parts, const float *gains, int count, float *out)
{
    const ptrdiff_t stride = shape.stride;
    for (ptrdiff_t at = 0; at < 2 * stride * shape.frames; at += 2 * stride)
        for (int f = 0; f < stride; f += LANES) {
            cvec sum = {{0}, {0}};
            for (int k = 0; k < count; k++)
                sum = cmul_add(cload(parts[k] + at + f, stride), cload(gains + 2 * k * stride + f, stride), sum);
            cstore(out + at + f, stride, sum);
        }
}

KERNEL void cross(rtsep_shape shape, const float *a, const float *b, const float *weights, float *out)
{
    const ptrdiff_t stride = shape.stride;
    memset(out, 0, 2 * stride * sizeof(float));
    for (ptrdiff_t t = 0; t < shape.frames; t++, a += 2 * stride, b += 2 * stride)
        for (int f = 0; f < stride; f += LANES) {
            cvec product = cmul_conj(cload(a + f, stride), cload(b + f, stride));
            if (weights)
                product = cscale(product, load(weights + t * stride + f));
            cstore(out + f, stride, cadd(cload(out + f, stride), product));
        }
}

/* C. Knapp and G. Carter, "The generalized correlation method for estimation of time delay" (1976). */
KERNEL void phase_transform(rtsep_shape shape, const float *a, const float *b, float floor, float *out)
{
    const ptrdiff_t stride = shape.stride;
    for (ptrdiff_t t = 0; t < shape.frames; t++)
        for (ptrdiff_t at = 2 * t * stride; at < (2 * t + 1) * stride; at += LANES) {
            const cvec first = cload(a + at, stride), second = cload(b + at, stride);
            const vec size = square_root(cpower(first)) * square_root(cpower(second));
            cstore(out + at, stride, cscale(cmul_conj(first, second), 1 / (size + floor + 1e-30f)));
        }
}

#define LANE_NUMBER(i) (i)

KERNEL void band_powers(rtsep_shape shape, const float *a, const int32_t *edges, int bands, float *out)
{
    for (int t = 0; t < shape.frames; t++, a += 2 * shape.stride, out += bands)
        for (int band = 0; band < bands; band++) {
            const int first = edges[band], last = edges[band + 1];
            vec sum = {0};
            for (int f = first; f < last; f += LANES)
                sum += choose((mask){EACH_LANE(LANE_NUMBER)} < last - f, cpower(cload(a + f, shape.stride)), (vec){0});
            out[band] = total(sum) / (float)(last - first);
        }
}
