/* A gain for each frequency band at a delay of a few samples.
 *
 * The gains become one short linear-phase filter, a weighted sum of band-pass filters that add up to a pure delay.
 * Each new set fades in over one step.
 */
#ifndef RTSEP_BAND_FILTER_H
#define RTSEP_BAND_FILTER_H

#include "dsp/real_fft.h"

typedef struct {
    const kernel_table *kernels;
    rtsep_fft fft;
    int bands, reach, taps, step;
    int32_t edges[MAX_BANDS + 1];
    float *window; /* of the analysis: it leans toward the newest samples */
    float *spectrum;
    float *basis; /* [bands][taps] */
} band_design;

/* The taps for one signal path. */
typedef struct {
    float *old, *fresh;
    float *taper; /* of later ones */
} band_taps;

/* `edges` is in bins of a transform of `size`. The filters delay by `reach`. */
void band_design_init(band_design *design, memory_pool *pool, int size, const int32_t *edges, int bands, int reach,
                      int step);
/* Starts as one gain for all bands. */
void band_taps_init(band_taps *taps, memory_pool *pool, const band_design *design, float gain);
/* Keeps later filters to this many samples on either side, with the same delay. */
void band_limit_reach(const band_design *design, band_taps *taps, int reach);

/* Samples that a signal must keep before the step being filled. */
static inline int band_history(const band_design *design)
{
    return design->fft.size > design->taps ? design->fft.size : design->taps;
}

/* The band powers of the frame that ends just before `end`. */
void band_measure(band_design *design, const float *end, float *powers);
void band_set_gains(const band_design *design, band_taps *taps, const float *gains);
/* Adds to `out` the filtered hop that starts at `x`, which is `offset` samples into its step. */
void band_apply(const band_design *design, const band_taps *taps, const float *x, int offset, float out[HOP]);

#endif
