#include "post/listener.h"

#include <math.h>
#include <string.h>

/* All in seconds. */
static const double COHERENCE_MEMORY = 0.1, FLOOR_SMOOTHING = 0.064, FLOOR_SPAN = 6, LEVEL_MEMORY = 15;
static const double REMOVAL_MEMORY = 1.5; /* of the others' speech */

void listener_init(post_listener *listener, memory_pool *pool, const rtsep_post_frames *frames)
{
    const double period = frames->hop / frames->rate;
    const int stride = rtsep_fft_stride(frames->size);
    float *window = pool_floats(pool, frames->size);
    int32_t *edges = pool_take(pool, frames->bands + 1, sizeof *edges);
    *listener = (post_listener){
        .kernels = selected_kernels()->spectral,
        .frames = *frames,
        .pace = {.coherence = (float)-expm1(-period / COHERENCE_MEMORY),
                 .smoothing = (float)-expm1(-period / FLOOR_SMOOTHING),
                 .level = (float)(period / LEVEL_MEMORY),
                 .removals = (float)(REMOVAL_MEMORY / period),
                 .span = (int)lround(FLOOR_SPAN / period),
                 .settling = (int)lround(FLOOR_SMOOTHING / period) + 2 * frames->size / frames->hop},
        .tracks = pool_take(pool, frames->microphones, sizeof(track_senses)),
        .totals = pool_floats(pool, 3 * stride),
        .terms = pool_floats(pool, BAND_SUMS * stride + MAX_LANES),
    };
    fft_init(&listener->fft, pool, frames->size);
    for (int k = 0; k < frames->microphones && !pool->failed; k++) {
        track_senses *track = &listener->tracks[k];
        track->microphone = pool_floats(pool, 2 * stride);
        track->linear = pool_floats(pool, 2 * stride);
        track->recent = pool_floats(pool, 5 * stride);
    }
    if (pool->failed)
        return;
    listener->frames.window = memcpy(window, frames->window, frames->size * sizeof *window);
    listener->frames.edges = memcpy(edges, frames->edges, (frames->bands + 1) * sizeof *edges);
}

void listener_transform(post_listener *listener, const float *signal, ptrdiff_t start, ptrdiff_t length,
                        float *spectrum)
{
    rtsep_analyse(&listener->fft, &(rtsep_framing){listener->frames.window, start, 0, 1}, signal, length, spectrum);
}

void listener_take(post_listener *listener, int track, const float *microphone, const float *linear, ptrdiff_t start,
                   ptrdiff_t length)
{
    listener_transform(listener, microphone, start, length, listener->tracks[track].microphone);
    listener_transform(listener, linear, start, length, listener->tracks[track].linear);
}

void listener_sum(post_listener *listener)
{
    listener->kernels->sum_bands(&listener->frames, &listener->pace, listener->tracks, listener->totals,
                                 listener->terms);
}

void listener_describe(post_listener *listener, float *features, float *floors)
{
    listener->kernels->describe_bands(&listener->frames, &listener->pace, listener->tracks, features, floors);
}
