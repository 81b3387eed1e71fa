/* The statistics of bleed that changes with a talker's pose. rtsep/separation/estimate/sway.py has the model. */
#pragma once

#include "kernels/spectrogram.h"

/* The spectrum that is output j's share in output k at frame t, or NULL if it has none. */
INLINE const float *share_at(const rtsep_sway *sway, int k, int j, ptrdiff_t t, ptrdiff_t stride)
{
    return sway->shares[k][j] && sway->rows[j][t] >= 0 ? sway->shares[k][j] + 2 * sway->rows[j][t] * stride : NULL;
}

/* Where the band that starts at bin `first` ends. The last takes what is left. */
INLINE ptrdiff_t band_end(ptrdiff_t first, ptrdiff_t stride)
{
    return first + 2 * RTSEP_SWAY_BAND > stride - MAX_LANES ? stride : first + RTSEP_SWAY_BAND;
}

KERNEL void sway_clean(rtsep_shape shape, const rtsep_sway *sway, int k, float *out)
{
    const ptrdiff_t stride = shape.stride;
    for (ptrdiff_t t = 0, at = 0; t < shape.frames; t++, at += 2 * stride) {
        memcpy(out + at, sway->outputs[k] + at, 2 * stride * sizeof(float));
        for (int j = 0; j < sway->microphones; j++) {
            const float *share = share_at(sway, k, j, t, stride);
            for (ptrdiff_t f = 0; share && f < stride; f += LANES)
                cstore(out + at + f, stride,
                       csub(cload(out + at + f, stride),
                            cmul(cload(share + f, stride), cload(sway->outputs[j] + at + f, stride))));
        }
    }
}

KERNEL void sway_evidence(rtsep_shape shape, const int32_t *frames, const float *own, const float *other,
                          const float *share, const float *presence, const float *floor, float *weighted,
                          float *weights)
{
    const float deepest = 3e-4f; /* no point counts as more than 35 dB below the other talker */
    const ptrdiff_t stride = shape.stride;
    for (ptrdiff_t t = 0; t < shape.frames; t++, share += 2 * stride, weighted += 2 * stride, weights += stride) {
        const float *left = own + 2 * frames[t] * stride, *source = other + 2 * frames[t] * stride;
        for (ptrdiff_t first = 0, last; first < stride; first = last) {
            last = band_end(first, stride);
            vec power = {0};
            for (ptrdiff_t f = first; f < last; f += LANES)
                power += cpower(cload(left + f, stride));
            const float variance = total(power) / (float)(last - first) + TINY;
            for (ptrdiff_t f = first; f < last; f += LANES) {
                const cvec voice = cload(source + f, stride);
                const vec trust = presence[t] / (variance + deepest * cpower(voice) + load(floor + f));
                const cvec known = cscale(cload(share + f, stride), cpower(voice));
                cstore(weighted + f, stride, cscale(cadd(cmul_conj(cload(left + f, stride), voice), known), trust));
                store(weights + f, trust * cpower(voice));
            }
        }
    }
}

KERNEL void sway_follow(rtsep_shape shape, const float *weighted, const float *weights, const float *taps,
                        const float *ridge, float *work, float *share)
{
    enum { TAPS = 2 * RTSEP_SWAY_REACH + 1 };
    const ptrdiff_t stride = shape.stride, padded = stride + 2 * MAX_LANES;
    memset(work, 0, 3 * padded * sizeof(float));
    float *slopes = work + MAX_LANES, *curvatures = slopes + 2 * padded;
    for (ptrdiff_t t = 0; t < shape.frames; t++, weighted += 2 * stride, weights += stride, share += 2 * stride) {
        for (ptrdiff_t f = 0; f < stride; f += LANES) {
            const vec weight = load(weights + f);
            cstore(slopes + f, padded, csub(cload(weighted + f, stride), cscale(cload(share + f, stride), weight)));
            store(curvatures + f, weight);
        }
        for (ptrdiff_t f = 0; f < stride; f += LANES) {
            cvec slope = {{0}, {0}};
            vec curvature = load(ridge + f) + TINY;
            UNROLL
            for (int n = 0; n < TAPS; n++) {
                const ptrdiff_t at = f + n - RTSEP_SWAY_REACH;
                slope = cmul_add(cload(slopes + at, padded), (cvec){splat(taps[n]), splat(taps[TAPS + n])}, slope);
                curvature += taps[2 * TAPS + n] * load(curvatures + at);
            }
            cstore(share + f, stride, cadd(cload(share + f, stride), cscale(slope, 1 / curvature)));
        }
    }
}

/* What leaked from this output into the others is missing from it, and so is what came back from them. That is exact
 * while no more than two talk at once. */
KERNEL void sway_restore(rtsep_shape shape, const rtsep_sway *sway, int k, const float *paths, const float *absence,
                         float *out)
{
    const float caution = 0.02f; /* where the shares make two talkers alike, the inverse stays bounded */
    const ptrdiff_t stride = shape.stride, whole = (stride - MAX_LANES) / RTSEP_SWAY_BAND, bands = whole ? whole : 1;
    for (ptrdiff_t t = 0; t < shape.frames; t++) {
        const float *into[RTSEP_MOST_MICROPHONES], *from[RTSEP_MOST_MICROPHONES];
        for (int j = 0; j < sway->microphones; j++)
            into[j] = share_at(sway, k, j, t, stride), from[j] = share_at(sway, j, k, t, stride);
        for (ptrdiff_t f = 0, at = 2 * t * stride; f < stride; f += LANES, at += LANES) {
            const ptrdiff_t band = f / RTSEP_SWAY_BAND < bands ? f / RTSEP_SWAY_BAND : bands - 1;
            cvec leaked = {splat(1), {0}}, loop = {{0}, {0}}, returned = {{0}, {0}};
            for (int j = 0; j < sway->microphones; j++) {
                if (j == k)
                    continue;
                const cvec path = cload(paths + 2 * j * stride + f, stride);
                const vec absent = splat(absence[(j * shape.frames + t) * bands + band]);
                returned = cmul_add(path, cscale(cload(sway->outputs[j] + at, stride), absent), returned);
                if (from[j])
                    leaked = cmul_add(path, cload(from[j] + f, stride), leaked);
                if (from[j] && into[j])
                    loop = cmul_add(cload(into[j] + f, stride), cload(from[j] + f, stride), loop);
            }
            const cvec determinant = {1 - loop.re, -loop.im};
            const vec scale = (1 + caution) / (cpower(determinant) + caution * (1 + cpower(loop)));
            const cvec gain = cscale(cmul_conj(leaked, determinant), scale);
            cstore(out + at, stride, cmul_add(gain, cload(sway->outputs[k] + at, stride), returned));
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
