/* H. Zayyani, M. Salman, M. Korki and A. A. F. Youssef, "Hidden Markov Model Decorrelated Diffusion Leaky LMS With
 * Optimized Leaky Factor": adapt-then-combine diffusion. docs/echo.md has the equations, and lists the misprints.
 *
 * The errors and the leak (15) need only inner products of the weights, with each other and with the inputs. So one
 * sweep over the taps makes a sample's update and takes the next sample's products. `diffuse` drives it as the paper
 * states it, and `diffuse_hop` as the echo stage needs it.
 */
#pragma once

#include "kernels/filter.h"

/* Matrices are [k][l], for node k and its neighbour l. Nodes that all weigh each other alike end every sample with the
 * same weights, so they can be run as one node that has the data of all. */
typedef struct {
    int nodes, sources;       /* rows of weights, and of data */
    bool optimised;           /* `ww` is wanted */
    const float *c;           /* c_lk */
    float *steps, *shrink;    /* mu a_lk (dz_l - Z_l . w_k), and mu gamma_k */
    float *wz, *ww;           /* w_k . Z_l, and w_k . w_l */
    unaligned_vec *sums, *at; /* work space: the products' lanes, and one vector of each phi, w, old Z and new Z */
} diffusion_net;

/* The nodes' weights and inputs, or one part of them. Each node's row is a stride after the last one's. */
typedef struct {
    float *w;
    const float *then, *now; /* Z, of the sample that `steps` is for, and of the next */
    ptrdiff_t w_stride, z_stride, length;
    bool sliding; /* `then` is `now` less one, and need not be loaded */
} diffusion_rows;

/* Unrolled as far as the echo stage has nodes. clang-format knows this name for a loop. */
#define foreach(k, count) _Pragma("GCC unroll 4") for (int k = 0; k < (count); k++)

INLINE void begin_sweep(diffusion_net net)
{
    foreach (k, net.nodes * (net.sources + net.nodes))
        net.sums[k] = (vec){0};
}

INLINE void sweep(diffusion_net net, diffusion_rows rows)
{
    const int n = net.nodes, m = net.sources;
    const bool sliding = rows.sliding && LANES == MAX_LANES; /* narrower vectors are quicker to load again */
    unaligned_vec *phi = net.at, *w = phi + n, *then = w + n, *now = then + m;
    foreach (l, m)
        now[l] = splat(rows.then[l * rows.z_stride]);
    for (ptrdiff_t j = 0; j < rows.length; j += LANES) {
        foreach (l, m) {
            const vec next = load_once(rows.now + l * rows.z_stride + j);
            then[l] = sliding ? slide(now[l], next, LANES - 1) : load(rows.then + l * rows.z_stride + j);
            now[l] = next;
        }
        /* (17). The leak joins the step first, because alone it may be less than a float resolves. */
        foreach (k, n) {
            const vec old = load(rows.w + k * rows.w_stride + j);
            vec change = -net.shrink[k] * old;
            foreach (l, m)
                change += net.steps[k * m + l] * then[l];
            phi[k] = old + change;
        }
        foreach (k, n) { /* (3) */
            vec sum = net.c[k * n] * phi[0];
            foreach (l, n)
                if (l)
                    sum += net.c[k * n + l] * phi[l];
            w[k] = sum;
        }
        foreach (k, n) {
            foreach (l, m)
                net.sums[k * m + l] += w[k] * now[l];
            foreach (l, n)
                if (net.optimised && k <= l)
                    net.sums[n * m + k * n + l] += w[k] * w[l];
            store(rows.w + k * rows.w_stride + j, w[k]);
        }
    }
}

INLINE void end_sweep(diffusion_net net)
{
    const int n = net.nodes, m = net.sources;
    foreach (k, n) {
        foreach (l, m)
            net.wz[k * m + l] = total(net.sums[k * m + l]);
        foreach (l, n)
            if (net.optimised && k <= l)
                net.ww[k * n + l] = net.ww[l * n + k] = total(net.sums[n * m + k * n + l]);
    }
}

/* Equation (15), with m and h written out as sums over the neighbours. */
INLINE float optimised_leak(diffusion_net net, int k, bool printed, float mu, float fallback, float most)
{
    const int n = net.nodes;
    const float *c = net.c + k * n;
    float size = 0, apart = 0, along = 0, own = 0; /* m . m, m . (m - w_k), m . h and w_k . h */
    foreach (i, n) {
        if (!c[i])
            continue;
        foreach (l, n) {
            if (!c[l])
                continue;
            float toward = 0; /* w_i . mu p_l */
            foreach (j, net.sources)
                toward += net.steps[l * net.sources + j] * net.wz[i * net.sources + j];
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

/* `lanes` has room for the net's `sums` and `at`, and `matrices` for the rest of it. */
INLINE void diffuse_among(const rtsep_diffusion *run, const int nodes, unaligned_vec *lanes, float *matrices)
{
    const ptrdiff_t n = run->padded, pairs = nodes * nodes;
    float *z[2] = {run->work, run->work + nodes * n}, *gamma = matrices + 3 * pairs, *dz = gamma + nodes;
    float *earlier = dz + nodes; /* Z_k . w_k, with the weights of one sample before */
    const diffusion_net net = {
        .nodes = nodes,
        .sources = nodes,
        .optimised = run->leak == RTSEP_LEAK_EXACT || run->leak == RTSEP_LEAK_PRINTED,
        .c = run->combination_weights,
        .steps = matrices,
        .wz = matrices + pairs,
        .ww = matrices + 2 * pairs,
        .shrink = earlier + nodes,
        .sums = lanes,
        .at = lanes + 2 * pairs,
    };
    for (int k = 0; k < nodes; k++)
        gamma[k] = run->gamma;

    for (ptrdiff_t t = 0;; t++) {
        float *now = z[t % 2], leaks = 0;
        decorrelate_inputs(run, t, now, dz);
        for (int k = 0; k < nodes && run->leak == RTSEP_LEAK_VARIABLE; k++)
            earlier[k] = dot(now + k * n, run->weights + k * n, run->padded);
        begin_sweep(net);
        sweep(net, (diffusion_rows){run->weights, z[1 - t % 2], now, n, n, n, false});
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

/* A lone node has no other sums to hide the wait for memory behind, so its work space is kept in registers. */
KERNEL void diffuse(const rtsep_diffusion *run)
{
    const ptrdiff_t nodes = run->nodes;
    float *lanes = run->work + 2 * nodes * run->padded, matrices[7] = {0};
    vec registers[6];
    if (nodes == 1)
        diffuse_among(run, 1, registers, matrices);
    else
        diffuse_among(run, run->nodes, (unaligned_vec *)lanes, lanes + 2 * nodes * (nodes + 2) * MAX_LANES);
}

/* With a constant number of nodes, all the work space stays in registers. */
INLINE void diffuse_hop_of(diffusion_hop *hop, const int nodes)
{
    enum { MOST = RTSEP_MOST_NODES };
    const float whole = 1;
    float steps[MOST] = {0}, shrink = 0, wz[MOST], ww, energy[MOST] = {0}; /* the last is |Z|^2, by the shares */
    vec sums[MOST + 1], at[2 + 2 * MOST];
    const diffusion_net net = {1, nodes, true, &whole, steps, &shrink, wz, &ww, sums, at};
    const ptrdiff_t taps = hop->taps, z_stride = hop->references * hop->stride;
    const int *edges = hop->edges;
    const float per_tap = 1 / (float)(hop->references * taps);
    foreach (k, nodes)
        for (const float *z = hop->z + k * z_stride; z < hop->z + (k + 1) * z_stride; z += hop->stride)
            foreach (g, LAG_GROUPS)
                energy[k] += hop->shares[g] * dot(z + edges[g], z + edges[g], edges[g + 1] - edges[g]);
    for (int t = 0;; t++) {
        begin_sweep(net);
        for (int r = 0; r < hop->references; r++)
            for (int g = 0; g < LAG_GROUPS; g++) {
                const float *z = hop->z + r * hop->stride + t + edges[g];
                float *w = hop->weights + r * taps + edges[g], own[MOST];
                diffusion_net group = net;
                foreach (k, nodes)
                    own[k] = hop->shares[g] * steps[k];
                group.steps = own;
                sweep(group, (diffusion_rows){w, z, z + 1, 0, z_stride, edges[g + 1] - edges[g], true});
            }
        if (t == HOP)
            return;
        end_sweep(net);
        float mu = 0; /* what the normalised steps amount to for one tap */
        foreach (k, nodes) {
            for (const float *z = hop->z + k * z_stride + t; z < hop->z + (k + 1) * z_stride; z += hop->stride)
                foreach (g, LAG_GROUPS)
                    energy[k] += hop->shares[g] * (z[edges[g + 1]] * z[edges[g + 1]] - z[edges[g]] * z[edges[g]]);
            const float error = hop->dz[k][t] - wz[k], heard = energy[k] > 0 ? energy[k] : 0;
            hop->noise[k] += hop->noise_pace * (error * error - hop->noise[k]);
            const float doubt = k < hop->ready ? hop->doubt * per_tap : 0;
            const float step = hop->boldness * doubt / (doubt * heard + hop->noise_weight * hop->noise[k] + 1e-30f);
            steps[k] = step * error / (float)nodes;
            mu += step * heard * per_tap / (float)nodes;
        }
        shrink = mu * optimised_leak(net, 0, false, mu, hop->gamma, hop->gamma_max);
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
