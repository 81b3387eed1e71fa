/* A real FFT of size 2n, through a complex one of size n.
 *
 * The complex transform takes its input as n / LANES vectors. It transforms across the vectors, twiddles, transposes,
 * and transforms across what were the lanes. Every butterfly thus works on whole vectors, and the Stockham passes
 * leave the result in natural order.
 */
#pragma once

#include "dsp/real_fft.h"
#include "kernels/simd.h"

/* The root of unity exp(-2 pi i index / (n / LANES)), in every lane. */
INLINE cvec root(const rtsep_fft *fft, int index)
{
    return (cvec){splat(fft->roots[2 * index]), splat(fft->roots[2 * index + 1])};
}

INLINE void butterfly(cvec *z, int radix)
{
    if (radix == 4) {
        cvec a = cadd(z[0], z[2]), b = csub(z[0], z[2]), c = cadd(z[1], z[3]), d = times_i(csub(z[1], z[3]));
        z[0] = cadd(a, c), z[1] = csub(b, d), z[2] = csub(a, c), z[3] = cadd(b, d);
    } else if (radix == 3) {
        cvec sum = cadd(z[1], z[2]), middle = csub(z[0], cscale(sum, splat(0.5f)));
        cvec side = times_i(cscale(csub(z[1], z[2]), splat(0.8660254037844386f)));
        z[0] = cadd(z[0], sum), z[1] = csub(middle, side), z[2] = cadd(middle, side);
    } else {
        cvec difference = csub(z[0], z[1]);
        z[0] = cadd(z[0], z[1]), z[1] = difference;
    }
}

/* One Stockham pass over transforms of `length` points, each point being `width` floats. */
INLINE void pass(const rtsep_fft *fft, const float *from, float *to, int length, ptrdiff_t width, int radix)
{
    const ptrdiff_t stride = fft->work_stride;
    const int groups = length / radix, spacing = fft->half / LANES / length;
    for (int group = 0; group < groups; group++) {
        cvec turn[4];
        UNROLL
        for (int r = 1; r < radix; r++)
            turn[r] = root(fft, r * group * spacing);
        for (ptrdiff_t at = 0; at < width; at += LANES) {
            cvec z[4];
            UNROLL
            for (int r = 0; r < radix; r++)
                z[r] = cload(from + (group + r * groups) * width + at, stride);
            butterfly(z, radix);
            UNROLL
            for (int r = 0; r < radix; r++)
                cstore(to + (radix * group + r) * width + at, stride, r ? cmul(z[r], turn[r]) : z[r]);
        }
    }
}

INLINE float *other_buffer(const rtsep_fft *fft, const float *buffer) { return fft->work[buffer == fft->work[0]]; }

KERNEL float *passes(const rtsep_fft *fft, float *from, int length, ptrdiff_t width)
{
    while (length > 1) {
        float *to = other_buffer(fft, from);
        int radix = length % 4 == 0 ? 4 : length % 3 == 0 ? 3 : 2;
        if (radix == 4)
            pass(fft, from, to, length, width, 4);
        else if (radix == 3)
            pass(fft, from, to, length, width, 3);
        else
            pass(fft, from, to, length, width, 2);
        from = to, length /= radix, width *= radix;
    }
    return from;
}

INLINE void transpose(vec *rows)
{
    UNROLL
    for (int round = 1; round < LANES; round *= 2) {
        vec zipped[LANES];
        UNROLL
        for (int r = 0; r < LANES / 2; r++) {
            zipped[2 * r] = zip_low(rows[r], rows[r + LANES / 2]);
            zipped[2 * r + 1] = zip_high(rows[r], rows[r + LANES / 2]);
        }
        UNROLL
        for (int r = 0; r < LANES; r++)
            rows[r] = zipped[r];
    }
}

/* A transform of LANES points, 4 by LANES / 4, straight from registers to its places `width` floats apart. */
INLINE void store_transform(const rtsep_fft *fft, const vec *re, const vec *im, float *to, ptrdiff_t width)
{
    enum { GROUPS = LANES / 4 };
    cvec turned[4][4];
    UNROLL
    for (int group = 0; group < GROUPS; group++) {
        cvec z[4];
        UNROLL
        for (int r = 0; r < 4; r++)
            z[r] = (cvec){re[group + r * GROUPS], im[group + r * GROUPS]};
        butterfly(z, 4);
        UNROLL
        for (int r = 0; r < 4; r++)
            turned[r][group] = r && group ? cmul(z[r], root(fft, r * group * (fft->half / LANES / LANES))) : z[r];
    }
    UNROLL
    for (int r = 0; r < 4; r++) {
        if (GROUPS > 1)
            butterfly(turned[r], GROUPS);
        UNROLL
        for (int group = 0; group < GROUPS; group++)
            cstore(to + (r + 4 * group) * width, fft->work_stride, turned[r][group]);
    }
}

/* Transforms work[0], and returns whichever work buffer holds the result. */
KERNEL float *complex_forward(const rtsep_fft *fft)
{
    const ptrdiff_t stride = fft->work_stride;
    const int vectors = fft->half / LANES;
    float *from = passes(fft, fft->work[0], vectors, LANES), *to = other_buffer(fft, from);
    for (int first = 0; first < vectors; first += LANES) {
        vec re[LANES], im[LANES];
        UNROLL
        for (int r = 0; r < LANES; r++) {
            int at = (first + r) * LANES;
            cvec z = cmul(cload(from + at, stride), cload(fft->twiddles + at, stride));
            re[r] = z.re, im[r] = z.im;
        }
        transpose(re), transpose(im);
        store_transform(fft, re, im, to + first, vectors);
    }
    return to;
}

INLINE cvec mirror(cvec z) { return (cvec){reverse(z.re), -reverse(z.im)}; }

KERNEL void real_forward(const rtsep_fft *fft, const float *signal, float *spectrum)
{
    const ptrdiff_t n = fft->half, stride = fft->work_stride, bins = fft->stride;
    float *z = fft->work[0];
    for (ptrdiff_t k = 0; k < n; k += LANES) {
        vec a = load(signal + 2 * k), b = load(signal + 2 * k + LANES);
        cstore(z + k, stride, (cvec){evens(a, b), odds(a, b)});
    }
    z = complex_forward(fft);
    z[n] = z[0], z[stride + n] = z[stride];
    for (ptrdiff_t k = n; k < bins; k += LANES)
        cstore(spectrum + k, bins, (cvec){{0}, {0}});
    for (ptrdiff_t k = 0; k < n / 2; k += LANES) {
        ptrdiff_t opposite = n - k - (LANES - 1);
        cvec a = cscale(cload(z + k, stride), splat(0.5f)),
             b = cscale(mirror(cload(z + opposite, stride)), splat(0.5f));
        cvec even = cadd(a, b), odd = times_i(cmul(csub(b, a), cload(fft->untangle + k, stride)));
        cstore(spectrum + k, bins, cadd(even, odd));
        cstore(spectrum + opposite, bins, mirror(csub(even, odd)));
    }
    spectrum[n / 2] = z[n / 2], spectrum[bins + n / 2] = -z[stride + n / 2];
}

/* The inverse is the forward transform between two conjugations. */
KERNEL void real_inverse(const rtsep_fft *fft, const float *spectrum, float *signal)
{
    const ptrdiff_t n = fft->half, stride = fft->work_stride, bins = fft->stride;
    float *z = fft->work[0];
    for (ptrdiff_t k = 0; k < n / 2; k += LANES) {
        ptrdiff_t opposite = n - k - (LANES - 1);
        cvec a = cload(spectrum + k, bins), b = mirror(cload(spectrum + opposite, bins));
        cvec even = cadd(a, b), odd = times_i(cmul(csub(a, b), cconj(cload(fft->untangle + k, stride))));
        cstore(z + k, stride, cconj(cadd(even, odd)));
        cstore(z + opposite, stride, cconj(mirror(csub(even, odd))));
    }
    z[0] = spectrum[0] + spectrum[n], z[stride] = spectrum[n] - spectrum[0]; /* both ends are real, whatever came in */
    z[n / 2] = 2 * spectrum[n / 2], z[stride + n / 2] = 2 * spectrum[bins + n / 2];
    z = complex_forward(fft);
    const vec scale = splat(0.5f / (float)n);
    for (ptrdiff_t k = 0; k < n; k += LANES) {
        cvec pair = cscale(cconj(cload(z + k, stride)), scale);
        store(signal + 2 * k, zip_low(pair.re, pair.im));
        store(signal + 2 * k + LANES, zip_high(pair.re, pair.im));
    }
}
