/* FIR filtering in time and in frequency. */
#pragma once

#include "kernels/simd.h"

#define AT_SLID(i) ((i) + by)

/* LANES lanes of a and b laid end to end, from lane `by`, which unrolling should make a constant. It stands in for an
 * unaligned load, which costs two. */
INLINE vec slide(vec a, vec b, int by)
{
    if (by == 0 || by == LANES)
        return by ? b : a;
#if defined(__clang__)
    vec slid = a;
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        slid[lane] = lane + by < LANES ? a[lane + by] : b[lane + by - LANES];
    return slid;
#else
#if LANES == 16 /* GCC would take a general permutation, which needs a register for its indices */
    if (__builtin_constant_p(by)) {
        __asm__("valignd %3, %1, %2, %0" : "=v"(a) : "v"(a), "v"(b), "i"(by));
        return a;
    }
#endif
    return SHUFFLE(a, b, AT_SLID);
#endif
}

/* What stands for the vector at x - 1, without reading there. */
INLINE vec before(const float *x) { return slide((vec){0}, load(x), LANES - 1); }

/* Two output vectors at a time. Taps that lie LANES apart meet the same input vector, so each serves two products;
 * four such series run side by side to hide the latency of the multiply-add. */
KERNEL void correlate(float *out, const float *x, const float *h, int taps)
{
    enum { SERIES = 4 };
    for (int t = 0; t < HOP; t += 2 * LANES) {
        vec low[SERIES] = {{0}}, high[SERIES] = {{0}}, held[LANES];
        vec behind = before(x + t), ahead = load(x + t + LANES - 1);
        UNROLL
        for (int phase = 0; phase < LANES; phase++)
            held[phase] = slide(behind, ahead, phase + 1);
        for (ptrdiff_t k = 0; k < taps; k += LANES) {
            behind = ahead, ahead = load_once(x + t + k + 2 * LANES - 1);
            UNROLL
            for (int phase = 0; phase < LANES; phase++) {
                const vec tap = splat(h[k + phase]);
                low[phase % SERIES] += tap * held[phase];
                held[phase] = slide(behind, ahead, phase + 1);
                high[phase % SERIES] += tap * held[phase];
            }
        }
        add_to(out + t, (low[0] + low[1]) + (low[2] + low[3]));
        add_to(out + t + LANES, (high[0] + high[1]) + (high[2] + high[3]));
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
    for (int f = 0; f < stride; f += LANES) {
        cvec sum[2][2] = {{cload(out + f, stride)}, {cload(out + spectrum + f, stride)}};
        for (ptrdiff_t p = 0; p < count; p++) {
            UNROLL
            for (int j = 0; j < 2; j++) {
                const cvec input = cload(x + (2 * p + j) * spectrum + f, stride);
                UNROLL
                for (int i = 0; i < 2; i++)
                    sum[i][j] = cmul_add(cload(h + (4 * p + 2 * i + j) * spectrum + f, stride), input, sum[i][j]);
            }
        }
        UNROLL
        for (int i = 0; i < 2; i++)
            cstore(out + i * spectrum + f, stride, cadd(sum[i][0], sum[i][1]));
    }
}
