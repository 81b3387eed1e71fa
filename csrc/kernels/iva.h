/* The long-filter method's statistics.
 *
 * N. Ono, "Stable and fast update rules for independent vector analysis based on auxiliary function technique" (2011),
 * with the closed form for two channels (2012). docs/how-it-works.md describes what is built on it.
 */
#pragma once

#include "kernels/spectrogram.h"

enum { CELL = 16 };

/* Turns one frame's cell powers into weights, 1 / variance. `sums` has room for cells + 1. */
INLINE void cell_weights(float *restrict cell, float *restrict sums, int cells, const float *floors, int radius,
                         int speech_cells)
{
    float broadband = TINY;
    for (int c = 0; c < cells; c++)
        cell[c] += floors[c] + TINY;
    for (int c = 0; c < speech_cells; c++)
        broadband += cell[c];
    broadband /= (float)speech_cells;
    double running = 0;
    for (int c = 0; c < radius && c < cells; c++)
        running += cell[c];
    for (int c = 0; c < cells && radius >= 0; c++) {
        running += (c + radius < cells ? cell[c + radius] : 0) - (double)(c > radius ? cell[c - radius - 1] : 0);
        sums[c] = (float)running;
    }
    for (int c = 0; c < cells; c += LANES) { /* the band's variance, blended geometrically with 1/8 of the broadband */
        vec variance = radius < 0 ? splat(broadband) : larger(load(sums + c) / (float)(2 * radius + 1), splat(TINY));
        store(cell + c, square_root(square_root(square_root(variance / broadband))) / variance);
    }
}

/* What makes a covariance positive definite. For a pure tone, rounding can leave its product above its powers. */
INLINE double loading(const float *v, ptrdiff_t stride)
{
    const double a = v[0], d = v[stride], re = v[2 * stride], im = v[3 * stride];
    const double excess = sqrt(re * re + im * im) - sqrt(a * d);
    return 1e-6 * (a + d) + (excess > 0 ? excess : 0) + 1e-12;
}

/* Row k of the demixing is the generalised eigenvector of the two covariances that hears least of the other talker.
 * A covariance is four rows: |x1|^2, |x2|^2, and x1 conj(x2). Doubles, because close microphones make it near singular.
 */
INLINE void solve_rows(const float *restrict v, float *restrict demixing, ptrdiff_t stride, int frames)
{
    for (int k = 0; k < 2; k++) {
        const float *own = v + 4 * k * stride, *other = v + 4 * (1 - k) * stride;
        float *row = demixing + 4 * k * stride;
        _Pragma("omp simd") for (ptrdiff_t f = 0; f < stride; f++)
        {
            const double p = loading(own + f, stride), q = loading(other + f, stride);
            const double a = own[f] + p, d = own[stride + f] + p, re = own[2 * stride + f], im = own[3 * stride + f];
            const double A = other[f] + q, D = other[stride + f] + q, RE = other[2 * stride + f],
                         IM = other[3 * stride + f];
            const double own_det = a * d - re * re - im * im, other_det = A * D - RE * RE - IM * IM;
            const double middle = a * D + A * d - 2 * (re * RE + im * IM),
                         spread = middle * middle - 4 * own_det * other_det;
            const double root = 2 * own_det / (middle + sqrt(spread > 0 ? spread : 0));
            const double ma = a - root * A, md = d - root * D, mre = re - root * RE, mim = im - root * IM;
            const bool tied = spread<1e-8 * middle * middle, first = ma> md; /* tied: any row would do */
            const double w1re = tied ? 1 - k : first ? -mre : md, w1im = !tied && first ? mim : 0;
            const double w2re = tied ? k : first ? ma : -mre, w2im = tied || first ? 0 : -mim;
            const double power = (w1re * w1re + w1im * w1im) * a + (w2re * w2re + w2im * w2im) * d +
                                 2 * ((w1re * w2re + w1im * w2im) * re - (w1im * w2re - w1re * w2im) * im);
            const double scale = sqrt(frames / power);
            row[f] = (float)(w1re * scale), row[stride + f] = (float)(w1im * scale);
            row[2 * stride + f] = (float)(w2re * scale), row[3 * stride + f] = (float)(w2im * scale);
        }
    }
}

KERNEL void iva_step(rtsep_shape shape, const float *x1, const float *x2, const float *floors, int radius,
                     int speech_cells, float *work, float *demixing)
{
    const ptrdiff_t stride = shape.stride;
    const int cells = shape.stride / CELL;
    float *cell[2] = {work + 8 * stride, work + 8 * stride + stride / 2}, *sums = work + 9 * stride;
    memset(work, 0, 10 * stride * sizeof(float));
    for (int t = 0; t < shape.frames; t++, x1 += 2 * stride, x2 += 2 * stride) {
        for (int c = 0; c < cells; c++)
            UNROLL
        for (int k = 0; k < 2; k++) {
            vec power = {0};
            UNROLL
            for (int lane = 0; lane < CELL; lane += LANES) {
                const int f = c * CELL + lane;
                const float *row = demixing + 4 * k * stride + f;
                power += cpower(cmul_add(cload(row, stride), cload(x1 + f, stride),
                                         cmul(cload(row + 2 * stride, stride), cload(x2 + f, stride))));
            }
            cell[k][c] = total(power) / CELL;
        }
        for (int k = 0; k < 2; k++)
            cell_weights(cell[k], sums, cells, floors + k * cells, radius, speech_cells);
        for (int f = 0; f < stride; f += LANES) {
            const cvec a = cload(x1 + f, stride), b = cload(x2 + f, stride), product = cmul_conj(a, b);
            const vec terms[4] = {cpower(a), cpower(b), product.re, product.im};
            UNROLL
            for (int k = 0; k < 2; k++)
                UNROLL
            for (int term = 0; term < 4; term++)
                add_to(work + (4 * k + term) * stride + f, terms[term] * cell[k][f / CELL]);
        }
    }
    solve_rows(work, demixing, stride, shape.frames);
}

KERNEL void dominance(rtsep_shape shape, const float *y1, const float *y2, const float *floor, float *out)
{
    const ptrdiff_t stride = shape.stride;
    for (int t = 0; t < shape.frames; t++, y1 += 2 * stride, y2 += 2 * stride, out += stride)
        for (int f = 0; f < stride; f += LANES) {
            vec first = cpower(cload(y1 + f, stride)), second = cpower(cload(y2 + f, stride));
            store(out + f, (first - second) / (first + second + load(floor + f) + TINY));
        }
}

/* The weight is variance ^ -3/4: between the Gaussian model's 1 / variance and the Laplacian's square root of it. */
KERNEL void reweigh(rtsep_shape shape, float *y, float *change, float step, const float *rivals, const float *levels,
                    float *work, float *weights)
{
    const float floor = 3e-4f; /* no point counts as quieter than 35 dB below the bin's level */
    const float bleed = 1e-3f; /* or than 30 dB below the other talkers */
    const ptrdiff_t stride = shape.stride;
    for (int t = 0; t < shape.frames; t++, y += 2 * stride, change += 2 * stride, rivals += stride, weights += stride) {
        for (int f = 0; f < stride && step; f += LANES)
            cstore(y + f, stride, csub(cload(y + f, stride), cscale(cload(change + f, stride), splat(step))));
        const float *power = power_row(work, y, shape.stride);
        for (int f = 0; f < stride; f += LANES) {
            const vec variance = mean_of_three(power + f) + bleed * load(rivals + f) + floor * load(levels + f);
            const vec root = square_root(variance + TINY), weight = 1 / (root * square_root(root));
            store(weights + f, weight);
            cstore(change + f, stride, cscale(cload(y + f, stride), weight));
        }
    }
}
