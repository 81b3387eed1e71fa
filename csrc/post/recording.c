/* The post-filter on a stretch of a recording: listen to all of it, decide, and render. */
#include <string.h>

#include "dsp/denormals.h"
#include "post/decider.h"

static ptrdiff_t frame_start(const rtsep_post_frames *frames, ptrdiff_t t)
{
    return (t + 1) * frames->hop - frames->size;
}

static bool finish(memory_pool pool, uint64_t mode)
{
    set_float_mode(mode);
    pool_release(pool);
    return !pool.failed;
}

bool rtsep_post_listen(const rtsep_post_frames *frames, const float *microphones, const float *linear, ptrdiff_t length,
                       int count, int rehearsed, float *features, float *floors)
{
    const uint64_t mode = flush_denormals();
    const ptrdiff_t row = frames->microphones * RTSEP_BAND_SLOTS;
    memory_pool pool = {0};
    post_listener listener;
    listener_init(&listener, &pool, frames);
    if (rehearsed)
        listener.pace.span = rehearsed + count; /* so a long monologue's bleed is not taken for the room */
    for (ptrdiff_t step = -rehearsed; step < count && !pool.failed; step++) {
        const ptrdiff_t t = step < 0 ? -step - 1 : step; /* backward, so that the two meet at the start */
        for (int k = 0; k < frames->microphones; k++)
            listener_take(&listener, k, microphones + k * length, linear + k * length, frame_start(frames, t), length);
        listener_describe(&listener, features + t * RTSEP_FEATURES * row, floors + t * row);
    }
    return finish(pool, mode);
}

bool rtsep_post_decide(const rtsep_post_frames *frames, const rtsep_network *network, int count, const float *features,
                       const float *floors, float *decisions, float *speaking)
{
    const uint64_t mode = flush_denormals();
    memory_pool pool = {0};
    network_state state;
    network_state_init(&state, &pool, frames, network, count);
    if (!pool.failed)
        selected_kernels()->spectral->run_network(network, &state, count, frames->microphones, features, floors,
                                                  decisions, speaking);
    return finish(pool, mode);
}

bool rtsep_post_render(const rtsep_post_frames *frames, const float *decisions, int knots, int track,
                       const rtsep_post_signal *signals, int signal_count, ptrdiff_t length, uint32_t seed)
{
    const uint64_t mode = flush_denormals();
    const float energy = window_energy(frames);
    memory_pool pool = {0};
    post_listener listener;
    post_shaping shaping;
    listener_init(&listener, &pool, frames);
    shaping_init(&shaping, &pool, frames, knots);
    for (int s = 0; s < signal_count; s++)
        memset(signals[s].out, 0, length * sizeof(float));
    for (ptrdiff_t t = 0, start; (start = frame_start(frames, t)) < length && !pool.failed; t++) {
        float *x = listener.tracks->microphone, *y = listener.tracks->linear;
        shaping.decisions = decisions + (t * frames->microphones + track) * (2 * knots + 1) * RTSEP_BAND_SLOTS;
        for (int s = 0; s < signal_count; s++) {
            listener_transform(&listener, signals[s].microphone, start, length, x);
            listener_transform(&listener, signals[s].linear, start, length, y);
            if (!s)
                listener.kernels->bin_gains(&shaping, x, y);
            listener.kernels->shape_spectrum(&shaping, x, y);
            if (!s)
                listener.kernels->add_room_tone(&shaping, energy, seed + (uint32_t)t, y);
            fft_overlap_add(&listener.fft, y, frames->window, start, signals[s].out, length);
        }
    }
    return finish(pool, mode);
}
