/* Equations (6) and (9) for a hop of samples, with one pass over each filter for (6) and one for (9).
 *
 * The update at sample s adds c(s) V_j(s) to the filter, so it changes every later output of the hop by
 * -c(s) V_j(s) . Y_j(t). Those products have a running form, which makes the correction exact and cheap.
 */
#pragma once

#include "adf/adf.h"
#include "kernels/filter.h"

enum { HOP_VECTORS = HOP / LANES };

INLINE vec add_neighbours(vec a, vec b) { return evens(a, b) + odds(a, b); }

/* The totals of two pairs of vectors, for little more than the cost of one. */
INLINE void totals(const vec y[2], const vec v[2], float y_total[2], float v_total[2])
{
    vec sums = add_neighbours(add_neighbours(y[0], y[1]), add_neighbours(v[0], v[1]));
    UNROLL
    for (int width = LANES; width > 4; width /= 2)
        sums = add_neighbours(sums, sums);
    y_total[0] = sums[0], y_total[1] = sums[1], v_total[0] = sums[2], v_total[1] = sums[3];
}

KERNEL void adf_filter(adf_hop *hop)
{
    vec y_window[2] = {{0}}, v_window[2] = {{0}}, y_energy[2] = {{0}}, v_energy[2] = {{0}}, product = {0};
    float leak[2][HOP] = {{0}};
    for (ptrdiff_t k = -hop->padded; k < 0; k += LANES) {
        UNROLL
        for (int i = 0; i < 2; i++) {
            const vec share = load(hop->profile + hop->padded + k), y = load(hop->y[i] + k), v = load(hop->v[i] + k);
            y_window[i] += share * y * y, v_window[i] += share * v * v;
        }
    }
    totals(y_window, v_window, hop->y_window, hop->v_window);
    for (int i = 0; i < 2; i++)
        correlate(leak[i], hop->y[1 - i] - (hop->padded - 1), hop->filter[i], hop->padded);
    UNROLL
    for (int t = 0; t < HOP; t += LANES) {
        const vec y[2] = {load(hop->y[0] - hop->lead + t), load(hop->y[1] - hop->lead + t)};
        product += y[0] * y[1];
        UNROLL
        for (int i = 0; i < 2; i++) {
            const vec v = y[i] - load(leak[i] + t);
            store(hop->v[i] + t, v);
            y_energy[i] += y[i] * y[i], v_energy[i] += v * v;
        }
    }
    totals(y_energy, v_energy, hop->y_energy, hop->v_energy);
    hop->y_product = total(product);
}

/* Finishes v sample by sample, and leaves in `gain` the factor c(s) of each update. */
INLINE void correct(adf_hop *hop, float gain[2][HOP], float next_cross[2][HOP])
{
    const int taps = hop->taps, lead = hop->lead;
    const float decay = hop->decay, last_decay = hop->last_decay, step[2] = {hop->step[0], hop->step[1]};
    const float *const y[2] = {hop->y[0], hop->y[1]};
    float *const v[2] = {hop->v[0], hop->v[1]};
    vec pending[2][HOP_VECTORS + 1] = {{{0}}}, cross[2][HOP_VECTORS];
    UNROLL
    for (int i = 0; i < 2; i++)
        UNROLL
    for (int q = 0; q < HOP_VECTORS; q++) {
        pending[i][q] = load(v[i] + q * LANES);
        cross[i][q] = load(hop->cross[i] + q * LANES);
    }
    for (ptrdiff_t s = 0; s < HOP; s++) {
        vec newest[2];
        UNROLL
        for (int i = 0; i < 2; i++) {
            newest[i] = splat_first(pending[i][0]);
            v[i][s] = newest[i][0];
            next_cross[i][s] = cross[i][0][0];
        }
        UNROLL
        for (int i = 0; i < 2; i++) {
            const int j = 1 - i;
            vec c = splat(gain[i][s] = step[i] * v[i][s - lead]), oldest = splat(last_decay * v[j][s - taps]);
            UNROLL
            for (int q = 0; q < HOP_VECTORS; q++) {
                const float *ahead = y[j] + s + 1 + q * LANES;
                cross[i][q] = (decay * cross[i][q] - oldest * load(ahead - taps)) + newest[j] * load(ahead);
                pending[i][q] = advance(pending[i][q], pending[i][q + 1]) - c * cross[i][q];
            }
        }
    }
    UNROLL
    for (int i = 0; i < 2; i++)
        UNROLL
    for (int q = 0; q < HOP_VECTORS; q++)
        store(hop->cross[i] + q * LANES, cross[i][q]);
}

/* filter[k] += profile[k] * sum of gain[s] v[s + k], for UPDATE_VECTORS of taps. */
KERNEL __attribute__((noinline)) void update_taps(float *filter, const float *profile, const float *v,
                                                  const float *gain)
{
    vec sum[UPDATE_VECTORS] = {{0}};
    UNROLL
    for (int phase = 0; phase < LANES; phase++) {
        _Pragma("GCC unroll 32") for (int m = 0; m < UPDATE_VECTORS + HOP_VECTORS - 1; m++)
        {
            const float *at = v + m * LANES;
            /* With registers to spare, slides and loads share the work. */
            const vec samples =
                LANES == 16 && m % 2 ? slide(load(at - 1), load(at + LANES - 1), phase + 1) : load_once(at + phase);
            UNROLL
            for (int q = 0; q < HOP_VECTORS; q++)
                if (m >= q && m - q < UPDATE_VECTORS)
                    sum[m - q] += gain[phase + q * LANES] * samples;
        }
    }
    UNROLL
    for (int m = 0; m < UPDATE_VECTORS; m++)
        add_to(filter + m * LANES, load(profile + m * LANES) * sum[m]);
}

KERNEL void adf_adapt(adf_hop *hop)
{
    float gain[2][HOP], next_cross[2][HOP];
    correct(hop, gain, next_cross);
    for (int i = 0; i < 2; i++) {
        const float *v = hop->v[1 - i] - (hop->padded - 1);
        for (int k = 0; k < hop->padded; k += UPDATE_VECTORS * LANES)
            update_taps(hop->filter[i] + k, hop->profile + k, v + k, gain[i]);

        vec slope = {0};
        UNROLL
        for (int t = 0; t < HOP; t += LANES)
            slope += load(hop->v[i] + t - 1 - hop->lead) * load(hop->v[i] + t) * load(next_cross[i] + t);
        hop->slope[i] = total(slope);
    }
}

KERNEL void adf_uncolour(float *out, const float *a, const float *b, float share, float limit, int stride)
{
    for (int f = 0; f < stride; f += LANES) {
        cvec loop = cmul(cload(a + f, stride), cload(b + f, stride));
        cvec conjugate = {1 - share * smaller(loop.re, splat(limit)), share * loop.im};
        cstore(out + f, stride, cscale(conjugate, 1 / cpower(conjugate)));
    }
}

KERNEL bool adf_limit(float *a, float *b, float limit, int stride)
{
    vec excess = {0};
    for (int f = 0; f < stride; f += LANES) {
        cvec first = cload(a + f, stride), second = cload(b + f, stride);
        vec loop = larger(cmul(first, second).re, splat(limit)), scale = square_root(limit / loop);
        cstore(a + f, stride, cscale(first, scale));
        cstore(b + f, stride, cscale(second, scale));
        excess += loop - limit;
    }
    return total(excess) > 0;
}
