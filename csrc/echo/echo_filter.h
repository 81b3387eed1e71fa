/* The linear echo filter of one microphone. Its weights are learned by kalman.h or by diffusion.h.
 *
 * Two filters run side by side. The steady one makes the output, and hardly moves in double talk. The quick one never
 * stops searching; when it does clearly better, and a frozen copy of it does too, the path has changed, and the steady
 * one takes over its state. The copy is needed because a quick filter can also chase a near talker's vowel.
 */
#ifndef RTSEP_ECHO_FILTER_H
#define RTSEP_ECHO_FILTER_H

#include "echo/diffusion.h"
#include "echo/kalman.h"

typedef struct {
    float *weights[MAX_REFERENCES]; /* [partitions] spectra */
    float *doubt;                   /* row: the power of the path that they are expected to miss */
    float *error;                   /* the last block's last sample, then this block */
    float energy;                   /* of the recent error */
    union {
        kalman_filter kalman;
        diffusion_network network;
    };
} path_estimate;

typedef struct {
    const diffusion_source *nodes; /* NULL for the Kalman method */
    diffusion_target target;
    path_estimate steady, quick, frozen; /* of the frozen copy, only the weights and the energy are used */
    float trial, steady_on_trial; /* blocks left of the frozen copy's trial, and the steady filter's error in it */
    float unsettled;              /* blocks left in which the quick filter needs no trial */
    float *microphone;            /* laid out like an error */
    float *head[MAX_REFERENCES],
        *tail;           /* the steady filter's first block of taps, and what the rest adds to this block */
    float *recent_power; /* row: of the microphone */
    float energy;
    float fit, size;        /* running sums that say how much of the estimate is really in the microphone */
    float trust, old_trust; /* how much of the estimate is subtracted: 0 or 1, fading over a block */
    float youth;            /* blocks learned from since the start */
} echo_filter;

void echo_filter_init(echo_filter *filter, memory_pool *pool, const echo_source *source, const diffusion_source *nodes);
void echo_filter_restart(echo_filter *filter, const echo_source *source);
/* Forgets the audio so far, but not what it taught. */
void echo_filter_silence(echo_filter *filter, const echo_source *source);

static inline float *echo_filter_input(const echo_filter *filter) { return filter->microphone + 1; }

/* The microphone less its echo, for the hop that starts `offset` samples into the block. It may be partly filled. */
void echo_filter_run(echo_filter *filter, const echo_source *source, int offset, float out[HOP]);
/* When that hop is full, after diffusion_source_take_hop. */
void echo_filter_end_hop(echo_filter *filter, const echo_source *source, int offset);
/* At the end of a block, between echo_source_take_block and echo_source_advance. */
void echo_filter_learn(echo_filter *filter, const echo_source *source);

#endif
