/* H. Zayyani, M. Salman, M. Korki and A. A. F. Youssef, "Hidden Markov Model Decorrelated Diffusion Leaky LMS With
 * Optimized Leaky Factor": adapt-then-combine diffusion. docs/echo.md has the equations, and lists the misprints.
 *
 * The errors and the leak (15) need only inner products of the weights, with each other and with the inputs. So one
 * sweep over the taps makes a sample's update and takes the next sample's products. `diffuse` drives it as the paper
 * states it, and `diffuse_hop` as the echo stage needs it.
 */
#pragma once

#include "kernels/filter.h"

/* Matrices are [k][l], for node k and its neighbour l. */
typedef struct {
    int nodes;
    bool shared;              /* nodes use their neighbours' data too; otherwise only the diagonal of `steps` counts */
    bool optimised;           /* `ww` is wanted */
    const float *c;           /* c_lk */
    float *steps, *shrink;    /* mu a_lk (dz_l - Z_l . w_k), and mu gamma_k */
    float *wz, *ww;           /* w_k . Z_l, and w_k . w_l */
    unaligned_vec *sums, *at; /* work space: the two products' lanes, and one vector of each phi and each w */
} diffusion_net;

/* The nodes' weights and inputs, or one part of them. Each node's row is a stride after the last one's. */
typedef struct {
    float *w;
    const float *then, *now; /* Z, of the sample that `steps` is for, and of the next */
    ptrdiff_t w_stride, z_stride, length;
} diffusion_rows;

/* Unrolled as far as the echo stage has nodes. clang-format knows this name for a loop. */
#define foreach(k, count) _Pragma("GCC unroll 4") for (int k = 0; k < (count); k++)

INLINE void begin_sweep(diffusion_net net)
{
    foreach (k, net.nodes)
        foreach (l, net.nodes)
            net.sums[2 * (k * net.nodes + l)] = net.sums[2 * (k * net.nodes + l) + 1] = (vec){0};
}

INLINE void sweep(diffusion_net net, diffusion_rows rows)
{
    const int n = net.nodes;
    unaligned_vec *phi = net.at, *w = net.at + n;
    for (ptrdiff_t j = 0; j < rows.length; j += LANES) {
        foreach (
            k,
            net.nodes) { /* (17). The leak joins the step first, because alone it may be less than a float resolves */
            const vec old = load(rows.w + k * rows.w_stride + j);
            vec change = -net.shrink[k] * old;
            foreach (l, net.nodes)
                if (net.shared || l == k)
                    change += net.steps[k * n + l] * load(rows.then + l * rows.z_stride + j);
            phi[k] = old + change;
        }
        foreach (k, net.nodes) { /* (3) */
            vec sum = net.c[k * n] * phi[0];
            foreach (l, net.nodes)
                if (l)
                    sum += net.c[k * n + l] * phi[l];
            w[k] = sum;
        }
        foreach (l, net.nodes) {
            const vec z = load(rows.now + l * rows.z_stride + j);
            foreach (k, net.nodes) {
                net.sums[2 * (k * n + l)] += w[k] * z;
                if (net.optimised && k <= l)
                    net.sums[2 * (k * n + l) + 1] += w[k] * w[l];
            }
        }
        foreach (k, net.nodes)
            store(rows.w + k * rows.w_stride + j, w[k]);
    }
}

INLINE void end_sweep(diffusion_net net)
{
    const int n = net.nodes;
    foreach (k, net.nodes)
        foreach (l, net.nodes) {
            net.wz[k * n + l] = total(net.sums[2 * (k * n + l)]);
            if (net.optimised && k <= l)
                net.ww[k * n + l] = net.ww[l * n + k] = total(net.sums[2 * (k * n + l) + 1]);
        }
}

/* Equation (15), with m and h written out as sums over the neighbours. */
INLINE float optimised_leak(diffusion_net net, int k, bool printed, float mu, float fallback, float most)
{
    const int n = net.nodes;
    const float *c = net.c + k * n;
    float size = 0, apart = 0, along = 0, own = 0; /* m . m, m . (m - w_k), m . h and w_k . h */
    foreach (i, net.nodes) {
        if (!c[i])
            continue;
        foreach (l, net.nodes) {
            if (!c[l])
                continue;
            float toward = 0; /* w_i . mu p_l */
            foreach (j, net.nodes)
                if (net.shared || j == l)
                    toward += net.steps[l * n + j] * net.wz[i * n + j];
            size += c[i] * c[l] * net.ww[i * n + l];
            apart += c[i] * c[l] * (net.ww[i * n + l] - net.ww[i * n + k]);
            along += c[i] * c[l] * toward;
            own += i == k ? c[l] * toward : 0;
        }
    }
    const float top = apart + along - (printed ? (along - c[k] * own) / 2 : 0);
    return size <= 0 || top < 0 ? fallback : top < most * mu * size ? top / (mu * size) : most;
}

/* (28) for every node at sample t, if there is one. */
INLINE void decorrelate_inputs(const rtsep_diffusion *run, ptrdiff_t t, float *z, float *dz)
{
    const ptrdiff_t n = run->padded, samples = run->samples;
    for (int l = 0; l < run->nodes && t < samples; l++) {
        const float *u = run->inputs + l * (n + samples) + t + 1, *d = run->desired + l * (1 + samples) + t + 1;
        const float a = run->decorrelator[l * samples + t];
        for (int k = 0; k < n; k += LANES)
            store(z + l * n + k, load(u + k) - a * load(u + k - 1));
        memset(z + l * n, 0, (n - run->taps) * sizeof(float));
        dz[l] = d[0] - a * d[-1];
    }
}

INLINE float mean_deviation(const rtsep_diffusion *run)
{
    vec sum = {0};
    for (ptrdiff_t k = 0; k < run->nodes; k++)
        for (int j = 0; j < run->padded; j += LANES) {
            const vec miss = load(run->weights + k * run->padded + j) - load(run->truth + j);
            sum += miss * miss;
        }
    return total(sum) / (float)run->nodes;
}

KERNEL void diffuse(const rtsep_diffusion *run)
{
    const ptrdiff_t nodes = run->nodes, n = run->padded, pairs = nodes * nodes;
    float *z[2] = {run->work, run->work + nodes * n}, *lanes = z[1] + nodes * n;
    float *matrices = lanes + 2 * (pairs + nodes) * MAX_LANES, *gamma = matrices + 3 * pairs, *dz = gamma + nodes;
    float *earlier = dz + nodes; /* Z_k . w_k, with the weights of one sample before */
    const diffusion_net net = {
        .nodes = run->nodes,
        .shared = true,
        .optimised = run->leak == RTSEP_LEAK_EXACT || run->leak == RTSEP_LEAK_PRINTED,
        .c = run->combination_weights,
        .steps = matrices,
        .wz = matrices + pairs,
        .ww = matrices + 2 * pairs,
        .shrink = earlier + nodes,
        .sums = (unaligned_vec *)lanes,
        .at = (unaligned_vec *)lanes + 2 * pairs,
    };
    for (int k = 0; k < nodes; k++)
        gamma[k] = run->gamma;

    for (ptrdiff_t t = 0;; t++) {
        float *now = z[t % 2], leaks = 0;
        decorrelate_inputs(run, t, now, dz);
        for (int k = 0; k < nodes && run->leak == RTSEP_LEAK_VARIABLE; k++)
            earlier[k] = dot(now + k * n, run->weights + k * n, run->padded);
        begin_sweep(net);
        sweep(net, (diffusion_rows){run->weights, z[1 - t % 2], now, n, n, n});
        end_sweep(net);
        if (t)
            run->deviation[t - 1] = mean_deviation(run);
        if (t == run->samples)
            return;
        for (int l = 0; l < nodes; l++) {
            const float mu = run->mu / (run->normalised ? dot(now + l * n, now + l * n, run->padded) + 1e-6f : 1);
            for (ptrdiff_t at = l; at < pairs; at += nodes)
                net.steps[at] = mu * run->data_weights[at] * (dz[l] - net.wz[at]);
        }
        for (int k = 0; k < nodes; k++) {
            if (run->leak == RTSEP_LEAK_VARIABLE) { /* Lu and Zhao, 2017 */
                const float change = (dz[k] - net.wz[k * nodes + k]) * earlier[k];
                gamma[k] = fminf(fmaxf(gamma[k] - run->eta * run->mu * change, 0), run->gamma_max);
            } else if (net.optimised) {
                gamma[k] = optimised_leak(net, k, run->leak == RTSEP_LEAK_PRINTED, run->mu, run->gamma, run->gamma_max);
            }
            net.shrink[k] = run->mu * gamma[k];
            leaks += gamma[k];
        }
        run->leaks[t] = leaks / (float)nodes;
    }
}

/* With a constant number of nodes, all the work space stays in registers. */
INLINE void diffuse_hop_of(diffusion_hop *hop, const int nodes)
{
    enum { PAIRS = RTSEP_MOST_NODES * RTSEP_MOST_NODES };
    float c[PAIRS], steps[PAIRS] = {0}, shrink[RTSEP_MOST_NODES] = {0}, wz[PAIRS], ww[PAIRS];
    float energy[RTSEP_MOST_NODES] = {0}; /* |Z|^2 */
    vec sums[2 * PAIRS], at[2 * RTSEP_MOST_NODES];
    const diffusion_net net = {nodes, false, true, c, steps, shrink, wz, ww, sums, at};
    const ptrdiff_t taps = hop->taps, width = hop->references * taps, z_stride = hop->references * hop->stride;
    const float per_tap = 1 / (float)width;
    foreach (k, net.nodes) {
        foreach (l, net.nodes)
            c[k * nodes + l] = 1 / (float)nodes;
        for (const float *z = hop->z + k * z_stride; z < hop->z + (k + 1) * z_stride; z += hop->stride)
            energy[k] += dot(z, z, hop->taps);
    }
    for (int t = 0;; t++) {
        begin_sweep(net);
        for (int r = 0; r < hop->references; r++) {
            const float *z = hop->z + r * hop->stride + t;
            sweep(net, (diffusion_rows){hop->weights + r * taps, z, z + (t < HOP), width, z_stride, taps});
        }
        if (t == HOP)
            return;
        end_sweep(net);
        float mu = 0; /* what the normalised steps amount to for one tap */
        foreach (k, net.nodes) {
            for (const float *z = hop->z + k * z_stride + t; z < hop->z + (k + 1) * z_stride; z += hop->stride)
                energy[k] += z[taps] * z[taps] - z[0] * z[0];
            const float error = hop->dz[k][t] - wz[k * nodes + k], heard = energy[k] > 0 ? energy[k] : 0;
            hop->noise[k] += hop->noise_pace * (error * error - hop->noise[k]);
            const float doubt = k < hop->ready ? hop->doubt * per_tap : 0;
            const float step = hop->boldness * doubt / (doubt * heard + hop->noise_weight * hop->noise[k] + 1e-30f);
            steps[k * nodes + k] = step * error;
            mu += step * heard * per_tap / (float)nodes;
        }
        foreach (k, net.nodes)
            shrink[k] = mu * optimised_leak(net, k, false, mu, hop->gamma, hop->gamma_max);
        hop->doubt *= 1 - hop->certainty * mu;
    }
}

KERNEL void diffuse_hop(diffusion_hop *hop)
{
    _Static_assert(RTSEP_MOST_NODES == 4, "each count of nodes is compiled by itself");
    if (hop->nodes == 1)
        diffuse_hop_of(hop, 1);
    else if (hop->nodes == 2)
        diffuse_hop_of(hop, 2);
    else if (hop->nodes == 3)
        diffuse_hop_of(hop, 3);
    else
        diffuse_hop_of(hop, 4);
}

#undef foreach
