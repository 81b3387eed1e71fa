/* FIR filtering in time and in frequency. */
#pragma once

#include "kernels/simd.h"

/* Two output vectors at a time. Taps that lie LANES apart meet the same input vector, so each unaligned load serves
 * two products; four such series run side by side to hide the latency of the multiply-add. */
KERNEL void correlate(float *out, const float *x, const float *h, int taps)
{
    enum { SERIES = 4 };
    for (int t = 0; t < HOP; t += 2 * LANES) {
        vec low[SERIES] = {{0}}, high[SERIES] = {{0}};
        for (int phase = 0; phase < LANES; phase += SERIES) {
            vec held[SERIES];
            UNROLL
            for (int s = 0; s < SERIES; s++)
                held[s] = load(x + t + phase + s);
            for (ptrdiff_t k = phase; k < taps; k += LANES) {
                UNROLL
                for (int s = 0; s < SERIES; s++) {
                    vec tap = splat(h[k + s]);
                    low[s] += tap * held[s];
                    held[s] = load(x + t + k + s + LANES);
                    high[s] += tap * held[s];
                }
            }
        }
        store(out + t, load(out + t) + ((low[0] + low[1]) + (low[2] + low[3])));
        store(out + t + LANES, load(out + t + LANES) + ((high[0] + high[1]) + (high[2] + high[3])));
    }
}

KERNEL void scatter(float *out, const float *h, const float *y, int count)
{
    for (int k = 0; k < count; k++, out += HOP, h += count * 2 * HOP)
        for (int t = 0; t < HOP; t += LANES) {
            vec sum = load(out + t);
            for (int j = 0; j < count; j++)
                sum += y[j] * load(h + j * 2 * HOP + t);
            store(out + t, sum);
        }
}

KERNEL float dot(const float *a, const float *b, int count)
{
    vec sum = {0};
    for (int k = 0; k < count; k += LANES)
        sum += load(a + k) * load(b + k);
    return total(sum);
}

KERNEL void window(float *restrict out, const float *a, const float *b, ptrdiff_t count, bool add)
{
    ptrdiff_t k = 0;
    for (; k + LANES <= count; k += LANES)
        store(out + k, add ? load(out + k) + load(a + k) * load(b + k) : load(a + k) * load(b + k));
    for (; k < count; k++)
        out[k] = (add ? out[k] : 0) + a[k] * b[k];
}

KERNEL void decibels(float *out, const float *spectrum, int stride)
{
    for (int f = 0; f < stride; f += LANES) {
        const mask power = (mask)(cpower(cload(spectrum + f, stride)) + 1e-30f);
        const vec octaves = __builtin_convertvector((power >> 23) - 127, vec);
        const vec rest = __builtin_convertvector(power & 0x7fffff, vec) * (1.0f / (1 << 23));
        store(out + f, 3.0103f * (octaves + rest + rest * (1 - rest) * (0.42286f - 0.15638f * rest)));
    }
}

KERNEL void multiply(float *out, const float *a, const float *b, int stride)
{
    for (int f = 0; f < stride; f += LANES)
        cstore(out + f, stride, cmul(cload(a + f, stride), cload(b + f, stride)));
}

KERNEL void accumulate(float *out, const float *h, const float *x, int count, int stride)
{
    const ptrdiff_t spectrum = 2 * stride;
    for (int p = 0; p < count; p++, h += 4 * spectrum, x += 2 * spectrum)
        for (int f = 0; f < stride; f += LANES) {
            cvec first = cload(x + f, stride), second = cload(x + spectrum + f, stride);
            UNROLL
            for (int i = 0; i < 2; i++) {
                cvec sum = cload(out + i * spectrum + f, stride);
                sum = cmul_add(cload(h + 2 * i * spectrum + f, stride), first, sum);
                sum = cmul_add(cload(h + (2 * i + 1) * spectrum + f, stride), second, sum);
                cstore(out + i * spectrum + f, stride, sum);
            }
        }
}
