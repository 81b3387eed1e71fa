/* Four long FIR filters from two inputs to two outputs, with no delay of their own.
 *
 * The partition of input that is being filled is filtered in time, by the head of each filter. Full ones are filtered
 * in frequency, once a partition, so the work is spread evenly. New filters fade in from a partition's start.
 */
#ifndef RTSEP_FIR_H
#define RTSEP_FIR_H

#include <string.h>

#include "dsp/real_fft.h"

/* One set of filters, ready to run. */
typedef struct {
    float *head;   /* [output][input][partition], reversed */
    float *tail;   /* [tail partitions][output][input][spectrum], each of the taps in two partitions */
    int silent[4]; /* first taps of each head that are zero, in whole vectors */
} fir_bank;

typedef struct {
    float *recent;  /* [input][2 partitions]: zeros, and the partition being filled */
    float *spectra; /* [tail partitions][input][spectrum], a ring that runs from newest to oldest */
    float *tail;    /* [current, previous bank][output][partition] */
} fir_signal;

typedef struct {
    const kernel_table *kernels;
    rtsep_fft fft;
    int signals, partition, tail_partitions, fade;
    int newest;                         /* index into each signal's spectra */
    int faded;                          /* samples of the fade that lie before this partition */
    const fir_bank *current, *previous; /* previous is NULL outside a fade */
    fir_signal *signal;
    float *sum;
} fir_matrix;

void fir_init(fir_matrix *fir, memory_pool *pool, int signals, int taps, int partition, int fade);
void fir_bank_init(fir_bank *bank, memory_pool *pool, const fir_matrix *fir);
/* Loads one filter. `fft`, of two partitions, belongs to the calling thread. */
void fir_bank_set(fir_bank *bank, const fir_matrix *fir, const rtsep_fft *fft, int output, int input, const float *taps,
                  int count);
/* Makes a new bank a pure delay of less than its length. */
void fir_bank_set_delay(fir_bank *bank, fir_matrix *fir, int delay);

/* Keeps the taps of a spectrum from `first` to before `end`, and leaves them in the transform's frame. */
static inline void cut_partition(const rtsep_fft *fft, float *spectrum, int first, int end)
{
    fft_inverse(fft, spectrum, fft->frame);
    memset(fft->frame, 0, first * sizeof(float));
    memset(fft->frame + end, 0, (fft->size - end) * sizeof(float));
    fft_forward(fft, fft->frame, spectrum);
}

/* Copies up to a hop. For a whole one, a constant size spares the start-up cost of a general copy. */
static inline void copy_in_hop(float *to, const float *from, int count)
{
    if (count == HOP)
        memcpy(to, from, HOP * sizeof(float));
    else
        memcpy(to, from, count * sizeof(float));
}

/* Where the partition being filled goes. */
static inline float *fir_input(const fir_matrix *fir, int signal, int input)
{
    return fir->signal[signal].recent + (2 * input + 1) * fir->partition;
}

/* The hop that starts `offset` samples into the partition. An output sample depends on no later input, so a hop that is
 * only partly filled gives the same first samples as it will when it is full. */
void fir_run(const fir_matrix *fir, int signal, int offset, float out[2][HOP]);
/* Ends a full partition. `next`, unless NULL, starts to fade in; it must be NULL while fir_fading is true. */
void fir_advance(fir_matrix *fir, const fir_bank *next);
/* Ends a full partition whose output is not needed. Running can resume with the next fir_advance. */
void fir_listen(fir_matrix *fir);

/* True if the fade goes on past the partition being filled. */
static inline bool fir_fading(const fir_matrix *fir)
{
    return fir->previous && fir->faded + fir->partition < fir->fade;
}

#endif
