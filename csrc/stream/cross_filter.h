/* Takes the other talkers out of each microphone: y_k = x_k - the sum over j of g_kj * y_j, with no delay.
 *
 * The filters read the outputs, so output k is talker k as microphone k heard them, with no colouring to undo. That
 * feedback is exact: each sample is applied to the rest of its hop, each hop to the rest of its block, and all earlier
 * blocks are applied in frequency.
 */
#ifndef RTSEP_CROSS_FILTER_H
#define RTSEP_CROSS_FILTER_H

#include <string.h>

#include "dsp/real_fft.h"

enum { MOST = RTSEP_MOST_MICROPHONES, SPAN = 4 /* blocks in a partition */ };

/* One track of one signal. */
typedef struct {
    float *past;    /* y: two partitions, and then the block being filled */
    float *block;   /* that block again, between zeros */
    float *spectra; /* of `past`, laid out as cross_history says */
    float *ahead;   /* spectrum: of `past` as it will be a block later, with zeros for that block */
    float *sum;     /* spectrum: what the partitions after the first take from the next block */
    float *tail;    /* what earlier blocks take from this one */
} cross_track;

typedef struct {
    const kernel_table *kernels;
    rtsep_fft fft; /* of two partitions */
    int microphones, signals, block, taps, partitions;
    int late_bins;                      /* that the partitions after the first use */
    uint64_t blocks;                    /* full ones so far */
    float *weights[MOST][MOST];         /* [k][j]: [partitions] spectra */
    float *first_taps[MOST][MOST];      /* a block of them, as the weights stand */
    float *head[MOST][MOST];            /* those in use in this block, reversed */
    float *near;                        /* [k][j][2 HOP]: zeros, and then the first hop of taps */
    float *input[MOST];                 /* x of the first signal: a partition, and then the block being filled */
    float *error[MOST];                 /* the block that y would be with full trust */
    float trust[MOST], old_trust[MOST]; /* how much of the estimate is taken away, fading over a block */
    float peak[MOST];                   /* of the microphone, lately */
    int runaway;                        /* the sample from which this block passes through; `block` for none */
    float *response;                    /* room for one filter's taps */
    cross_track *tracks;                /* [signal][microphone] */
    float *pending;                     /* [signal][microphone][HOP]: the estimate for this hop, so far */
} cross_filter;

void cross_init(cross_filter *filter, memory_pool *pool, int microphones, int signals, int block, int taps);
/* In place, for `count` samples from `offset` in the block, all within one hop. The first signal goes first. */
void cross_run(cross_filter *filter, int signal, int offset, int count, float samples[][HOP]);
/* Once in each block for each track, after any change to its weights. */
void cross_prepare(cross_filter *filter, int k);
/* Ends a full block. `trusted` says for each microphone whether its filters are to be applied. */
void cross_advance(cross_filter *filter, const bool *trusted);

/* These are in cross_weights.c. `weights` is [partitions] spectra. */
void cross_read(const cross_filter *filter, const float *weights, float *taps);
/* Makes a filter so many samples later. What passes either end is lost. */
void cross_shift(const cross_filter *filter, float *weights, int samples);
void cross_scale(const cross_filter *filter, int k, float factor);
void cross_clear(const cross_filter *filter, int k, int j);
/* After any other change to a filter's weights. Its taps before `first` become zero; that must be at least 1. */
void cross_settle(const cross_filter *filter, int k, int j, int first);

static inline size_t cross_spectrum(const cross_filter *filter) { return 2 * (size_t)filter->fft.stride; }

/* Spectra are taken every block, but a filter meets every SPANth. So they lie in SPAN rings, and this is the one whose
 * newest was taken when there had been so many blocks. */
static inline float *cross_history(const cross_filter *filter, float *spectra, uint64_t blocks)
{
    return spectra + blocks % SPAN * filter->partitions * cross_spectrum(filter);
}

/* The filter from j to k, as it meets that ring. */
static inline echo_path cross_path(const cross_filter *filter, int k, int j, uint64_t blocks)
{
    const int newest = filter->partitions - 1 - (int)(blocks / SPAN % filter->partitions);
    return (echo_path){filter->partitions, newest, filter->fft.stride, filter->weights[k][j], NULL, NULL,
                       filter->late_bins};
}

/* Where the spectrum that was taken after so many blocks lies. */
static inline float *cross_newest(const cross_filter *filter, float *spectra, uint64_t blocks)
{
    return cross_history(filter, spectra, blocks) + cross_path(filter, 0, 0, blocks).newest * cross_spectrum(filter);
}

#endif
