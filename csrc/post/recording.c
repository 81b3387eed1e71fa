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

/* Each frame's sums wait in the place of its features, so that no frame is transformed twice. */
bool rtsep_post_listen(const rtsep_post_frames *frames, const float *microphones, const float *linear, ptrdiff_t length,
                       int count, bool causal, float *features, float *floors)
{
    _Static_assert((int)BAND_SUMS <= (int)RTSEP_FEATURES, "the sums must fit there");
    const uint64_t mode = flush_denormals();
    const ptrdiff_t tracks = frames->microphones, row = RTSEP_FEATURES * RTSEP_BAND_SLOTS;
    memory_pool pool = {0};
    post_listener listener;
    listener_init(&listener, &pool, frames);
    if (!causal)
        listener.pace.span = 2 * count; /* so a long monologue's bleed is not taken for the room */
    for (ptrdiff_t step = 0; step < count && !pool.failed; step++) {
        const ptrdiff_t t = causal ? step : count - 1 - step;
        for (int k = 0; k < tracks; k++)
            listener_take(&listener, k, microphones + k * length, linear + k * length, frame_start(frames, t), length);
        listener_sum(&listener);
        listener_describe(&listener, features + t * tracks * row, floors + t * tracks * RTSEP_BAND_SLOTS);
        for (int k = 0; k < tracks && !causal; k++)
            memcpy(features + (t * tracks + k) * row, listener.tracks[k].sums, sizeof listener.tracks->sums);
    }
    for (ptrdiff_t t = 0; t < count && !causal && !pool.failed; t++) {
        for (int k = 0; k < tracks; k++)
            memcpy(listener.tracks[k].sums, features + (t * tracks + k) * row, sizeof listener.tracks->sums);
        listener_describe(&listener, features + t * tracks * row, floors + t * tracks * RTSEP_BAND_SLOTS);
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
