/* Turns each frame of the microphones and the linear stage's outputs into the network's features. */
#pragma once

#include "dsp/real_fft.h"

typedef struct {
    const spectral_table *kernels;
    rtsep_post_frames frames;
    rtsep_fft fft;
    listener_pace pace;
    track_senses *tracks;
    float *totals; /* over all tracks: the spectrum X, and the row |Y|^2 */
    float *terms;  /* [BAND_SUMS] rows */
} post_listener;

/* Copies the window and the edges. */
void listener_init(post_listener *listener, memory_pool *pool, const rtsep_post_frames *frames);
/* Transforms `size` samples from `start` on of a signal that is silent outside its length. */
void listener_transform(post_listener *listener, const float *signal, ptrdiff_t start, ptrdiff_t length,
                        float *spectrum);
/* One track's next frame, which starts at `start`. */
void listener_take(post_listener *listener, int track, const float *microphone, const float *linear, ptrdiff_t start,
                   ptrdiff_t length);
/* Once every track's frame is taken: fills their `sums`. */
void listener_sum(post_listener *listener);
/* From those sums. The results are laid out as rtsep_post_listen's. */
void listener_describe(post_listener *listener, float *features, float *floors);
