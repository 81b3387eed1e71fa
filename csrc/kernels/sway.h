/* The statistics of bleed that changes with a talker's pose. rtsep/separation/iva/sway.py has the model. */
#pragma once

#include "kernels/spectrogram.h"

/* Output k of a pair, less the bleed that is known to be in it. */
INLINE cvec cleaned(const rtsep_swayed *pair, int k, ptrdiff_t at, ptrdiff_t stride)
{
    return csub(cload(pair->output[k] + at, stride),
                cmul(cload(pair->share[k] + at, stride), cload(pair->output[1 - k] + at, stride)));
}

KERNEL void sway_evidence(rtsep_shape shape, const rtsep_swayed *pair, const float *frame_weights, const float *floor,
                          float *weighted, float *weights)
{
    const int band = 64;         /* bins that share a variance: with fewer, the fit chases the talker's harmonics */
    const float deepest = 3e-4f; /* no point counts as more than 35 dB below the other talker */
    const ptrdiff_t stride = shape.stride;
    for (ptrdiff_t t = 0; t < shape.frames; t++, weights += stride)
        for (ptrdiff_t first = 0, last; first < stride; first = last) {
            last = first + 2 * band > stride ? stride : first + band;
            vec power = {0};
            for (ptrdiff_t f = first; f < last; f += LANES)
                power += cpower(cleaned(pair, 0, 2 * t * stride + f, stride));
            const float variance = total(power) / (float)(last - first) + TINY;
            for (ptrdiff_t f = first, at = 2 * t * stride + f; f < last; f += LANES, at += LANES) {
                const cvec own = cleaned(pair, 0, at, stride), other = cleaned(pair, 1, at, stride);
                const vec trust = frame_weights[t] / (variance + deepest * cpower(other) + load(floor + f));
                const cvec known = cscale(cload(pair->share[0] + at, stride), cpower(other));
                cstore(weighted + at, stride, cscale(cadd(cmul_conj(own, other), known), trust));
                store(weights + f, trust * cpower(other));
            }
        }
}

/* Gauss-Jordan elimination in place. The matrix is positive definite, so it needs no pivoting. */
INLINE void invert(vec m[RTSEP_POSE_SIZE][RTSEP_POSE_SIZE], int size)
{
    for (int p = 0; p < size; p++) {
        const vec scale = 1 / m[p][p];
        m[p][p] = splat(1);
        for (int j = 0; j < size; j++)
            m[p][j] *= scale;
        for (int i = 0; i < size; i++) {
            const vec factor = m[i][p];
            if (i == p)
                continue;
            m[i][p] = (vec){0};
            for (int j = 0; j < size; j++)
                m[i][j] -= factor * m[p][j];
        }
    }
}

KERNEL void solve_bins(int size, int stride, const float *matrix, const float *right, const float *ridge,
                       float *solution, float *determined)
{
    const float loading = 1e-5f; /* keeps the matrix positive definite through rounding */
    for (int f = 0; f < stride; f += LANES) {
        vec m[RTSEP_POSE_SIZE][RTSEP_POSE_SIZE];
        const float *entry = matrix + f;
        for (int i = 0; i < size; i++) {
            for (int j = i; j < size; j++, entry += stride)
                m[i][j] = m[j][i] = load(entry);
            m[i][i] += loading * m[i][i] + load(ridge + i * stride + f);
        }
        invert(m, size);
        for (int i = 0; i < size; i++) {
            cvec sum = {0};
            for (int j = 0; j < size; j++)
                sum = cadd(sum, cscale(cload(right + 2 * j * stride + f, stride), m[i][j]));
            cstore(solution + 2 * i * stride + f, stride, sum);
            store(determined + i * stride + f, 1 - m[i][i] * load(ridge + i * stride + f));
        }
    }
}

KERNEL void sway_correction(rtsep_shape shape, const rtsep_swayed *pair, const float *across, float *out)
{
    const float caution = 0.02f; /* where the two shares make the talkers alike, the inverse stays bounded */
    const ptrdiff_t stride = shape.stride;
    for (ptrdiff_t t = 0; t < shape.frames; t++)
        for (ptrdiff_t f = 0, at = 2 * t * stride; f < stride; f += LANES, at += LANES) {
            const cvec into = cload(pair->share[0] + at, stride), from = cload(pair->share[1] + at, stride);
            const cvec determinant = csub((cvec){splat(1), {0}}, cmul(into, from));
            const vec scale = (1 + caution) / (cpower(determinant) + caution * (1 + cpower(into)) * (1 + cpower(from)));
            const cvec bleed = cmul(into, cleaned(pair, 1, at, stride));
            const cvec lost = cmul(cload(across + f, stride), cmul(from, cleaned(pair, 0, at, stride)));
            cstore(out + at, stride, cscale(cmul_conj(csub(lost, bleed), determinant), scale));
        }
}
