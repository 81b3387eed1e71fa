#include "dsp/band_filter.h"

#include <math.h>
#include <string.h>

/* Tap `lag` of the ideal low-pass filter whose cut-off is this share of the Nyquist frequency. */
static double low_pass(double cut_off, int lag) { return lag ? sin(M_PI * cut_off * lag) / (M_PI * lag) : cut_off; }

void band_design_init(band_design *design, memory_pool *pool, int size, const int32_t *edges, int bands, int reach,
                      int step)
{
    const int taps = round_up(2 * reach + 1, MAX_LANES);
    *design = (band_design){
        .kernels = selected_kernels(),
        .bands = bands,
        .reach = reach,
        .taps = taps,
        .step = step,
        .window = pool_floats(pool, size),
        .spectrum = pool_floats(pool, 2 * rtsep_fft_stride(size)),
        .basis = pool_floats(pool, (size_t)bands * taps),
    };
    memcpy(design->edges, edges, (bands + 1) * sizeof *edges);
    fft_init(&design->fft, pool, size);
    if (pool->failed)
        return;
    const int fall = size / 8, rise = size - fall;
    for (int t = 0; t < size; t++)
        design->window[t] = (float)pow(sin(M_PI_2 * (t < rise ? (t + 0.5) / rise : (size - t - 0.5) / fall)), 2);
    for (int b = 0; b < bands; b++) {
        const double low = b ? (2.0 * edges[b] - 1) / size : 0, high = fmin(1, (2.0 * edges[b + 1] - 1) / size);
        for (int lag = -reach; lag <= reach; lag++)
            design->basis[(b + 1) * taps - 1 - reach + lag] = (float)(low_pass(high, lag) - low_pass(low, lag));
    }
}

void band_limit_reach(const band_design *design, band_taps *taps, int reach)
{
    memset(taps->taper, 0, design->taps * sizeof(float));
    for (int lag = -reach; lag <= reach; lag++)
        taps->taper[design->taps - 1 - design->reach + lag] = cosf((float)M_PI_2 * (float)lag / (float)(reach + 1));
}

void band_taps_init(band_taps *taps, memory_pool *pool, const band_design *design, float gain)
{
    *taps =
        (band_taps){pool_floats(pool, design->taps), pool_floats(pool, design->taps), pool_floats(pool, design->taps)};
    if (pool->failed)
        return;
    taps->old[design->taps - 1 - design->reach] = taps->fresh[design->taps - 1 - design->reach] = gain;
    band_limit_reach(design, taps, design->reach);
}

void band_measure(band_design *design, const float *end, float *powers)
{
    const rtsep_fft *fft = &design->fft;
    design->kernels->window(fft->frame, end - fft->size, design->window, fft->size, false);
    fft_forward(fft, fft->frame, design->spectrum);
    design->kernels->spectral->band_powers((rtsep_shape){1, fft->stride}, design->spectrum, design->edges,
                                           design->bands, powers);
}

/* Built on the first band's gain, so that equal gains give an exact delay. */
void band_set_gains(const band_design *design, band_taps *taps, const float *gains)
{
    float *restrict fresh = taps->old;
    taps->old = taps->fresh, taps->fresh = fresh;
    float relative[MAX_BANDS];
    for (int b = 0; b < design->bands; b++)
        relative[b] = gains[b] - gains[0];
    design->kernels->spectral->combine_rows(relative, 1, design->basis, design->bands, design->taps, fresh);
    for (int k = 0; k < design->taps; k++)
        fresh[k] *= taps->taper[k];
    fresh[design->taps - 1 - design->reach] += gains[0];
}

void band_apply(const band_design *design, const band_taps *taps, const float *x, int offset, float out[HOP])
{
    float old[HOP] = {0}, fresh[HOP] = {0};
    design->kernels->correlate(old, x - (design->taps - 1), taps->old, design->taps);
    design->kernels->correlate(fresh, x - (design->taps - 1), taps->fresh, design->taps);
    const float slope = 1.0f / (float)design->step;
    for (int t = 0; t < HOP; t++)
        out[t] += old[t] + (fresh[t] - old[t]) * ((float)(offset + t + 1) * slope);
}
