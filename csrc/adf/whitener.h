/* Prewhitening: one linear predictor for both channels, fitted to past audio.
 *
 * The same filter on both channels leaves the ideal cross filters unchanged, and lets them converge at all frequencies.
 */
#ifndef RTSEP_WHITENER_H
#define RTSEP_WHITENER_H

#include "dsp/pool.h"
#include "isa/kernels.h"

typedef struct {
    const kernel_table *kernels;
    int order, taps, interval, filled;
    double keep;          /* share of the autocorrelation that outlives an interval */
    float *input[2];      /* `lags` older samples, then the interval being filled */
    int lags;             /* order + 1, rounded up to whole hops */
    float *filter;        /* [taps] the prediction-error filter, reversed */
    float *products;      /* [lags] scratch */
    double *correlation;  /* [order + 1] */
    double *coefficients; /* [order + 1] scratch */
} whitener;

/* The place in a block that is one hop after `at`. */
static inline int hop_on(int at, int block) { return at + HOP < block ? at + HOP : 0; }

/* The predictor is refitted every `interval` samples, a multiple of HOP. `memory` is in samples. */
void whitener_init(whitener *w, memory_pool *pool, int order, int interval, double memory);
/* One hop of both channels. */
void whitener_run(whitener *w, const float *const in[2], float *const out[2]);

#endif
