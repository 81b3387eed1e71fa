/* Adaptive decorrelation filtering with variable step sizes.
 *
 * R. Hu and Y. Zhao, "Variable Step Size Adaptive Decorrelation Filtering for Competing Speech Separation". Equation
 * numbers are the paper's; docs/vss-adf.md gives each departure from it and the reason.
 *
 * This is a learner: it adapts on whitened copies of the microphones, one block behind them, and on request writes the
 * four filters that the audio passes through.
 */
#ifndef RTSEP_ADF_H
#define RTSEP_ADF_H

#include "adf/whitener.h"
#include "dsp/fir.h"

/* Vectors of taps that are updated side by side: as many as AVX-512 has registers for. A filter's last group runs
 * on into slack, where the profile is zero. */
enum { UPDATE_VECTORS = 13, UPDATE_SLACK = UPDATE_VECTORS * MAX_LANES };

typedef struct {
    rtsep_adf_config config;
    const kernel_table *kernels;
    whitener whitener;
    rtsep_fft fft;
    adf_hop hop;
    int past;           /* samples kept before the block */
    float *y[2], *v[2]; /* the past, the block being adapted on and, in y, the block that is arriving */
    int arrived;        /* samples of the arriving block */
    int cursor;         /* where in its block adaptation stands */
    int unguarded;      /* samples adapted since the last stability check */
    double step_taps;   /* the sum of the step profile: N, for equal steps */
    double power_keep, gamma_keep, boost_keep, boost;
    double y_product, y_power[2], v_power[2], gamma[2], mu[2];
    float *time, *spectrum[3];
} adf_learner;

void adf_init(adf_learner *adf, memory_pool *pool, const rtsep_adf_config *config);
/* The length of the filters that adf_design writes. */
int adf_design_taps(const rtsep_adf_config *config);
/* Clears the filters, and gives the steps their starting sizes. */
void adf_restart(adf_learner *adf);
/* Takes one hop of both microphones. */
void adf_learn(adf_learner *adf, const float *const in[2]);
/* Writes filters that separate, undo the colouring and delay by `latency`: at least the lead, less than the taps. */
void adf_design(adf_learner *adf, fir_bank *bank, fir_matrix *fir, int latency);
void adf_read(const adf_learner *adf, float *filters, double *gamma, double *mu);

#endif
