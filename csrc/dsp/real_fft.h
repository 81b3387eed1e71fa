/* The tables and work space of one FFT size. The transform itself is in kernels/fft.h. */
#ifndef RTSEP_REAL_FFT_H
#define RTSEP_REAL_FFT_H

#include "dsp/pool.h"
#include "isa/kernels.h"
#include "rtsep.h"

struct rtsep_fft {
    memory_pool pool; /* empty when the plan lives in another object's pool */
    const kernel_table *kernels;
    int size, half, stride, work_stride;
    float *roots;    /* for the passes, as (re, im) pairs */
    float *twiddles; /* between the two sets of passes */
    float *untangle; /* between the complex transform and the real one */
    float *work[2];
    float *frame; /* [size] for callers that window a signal */
};

void fft_init(rtsep_fft *fft, memory_pool *pool, int size);

/* Adds a spectrum's frame, windowed, to the part of a signal that it covers from `start` on. */
void fft_overlap_add(const rtsep_fft *fft, const float *spectrum, const float *window, ptrdiff_t start, float *signal,
                     ptrdiff_t length);

static inline void fft_forward(const rtsep_fft *fft, const float *signal, float *spectrum)
{
    fft->kernels->fft_forward(fft, signal, spectrum);
}

static inline void fft_inverse(const rtsep_fft *fft, const float *spectrum, float *signal)
{
    fft->kernels->fft_inverse(fft, spectrum, signal);
}

#endif
