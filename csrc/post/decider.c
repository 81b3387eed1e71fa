#include "post/decider.h"

static const double TONE_MEMORY = 1.5; /* seconds */

void network_state_init(network_state *state, memory_pool *pool, const rtsep_post_frames *frames,
                        const rtsep_network *network, int count)
{
    const size_t tracks = frames->microphones, size = network->feedback[0].inputs;
    const size_t at_once = tracks * (count < FRAMES_AT_ONCE ? count : FRAMES_AT_ONCE);
    *state = (network_state){
        .output = pool_floats(pool, tracks * size),
        .cell = pool_floats(pool, tracks * size),
        .tone = pool_floats(pool, tracks * RTSEP_BAND_SLOTS),
        .tone_pace = (float)(frames->hop / frames->rate / TONE_MEMORY),
        .embedded = pool_floats(pool, count * tracks * network->embedding.outputs),
        .remembered = pool_floats(pool, count * tracks * network->directions * size),
        .gates = pool_floats(pool, at_once * (4 * size + network->embedding.inputs)),
        .hidden = pool_floats(pool, at_once * network->hidden.outputs),
        .context = pool_floats(pool, at_once * network->context.outputs),
        .head = pool_floats(pool, (size_t)(network->head.inputs + network->head.outputs) * RTSEP_BAND_SLOTS),
    };
}

void shaping_init(post_shaping *shaping, memory_pool *pool, const rtsep_post_frames *frames, int knots)
{
    const size_t stride = rtsep_fft_stride(frames->size);
    *shaping = (post_shaping){
        .frames = frames,
        .knots = knots,
        .by_bin = pool_floats(pool, (2 * knots + 2) * stride),
        .gains = pool_floats(pool, 2 * stride),
    };
}

float window_energy(const rtsep_post_frames *frames)
{
    float energy = 0;
    for (int t = 0; t < frames->size; t++)
        energy += frames->window[t] * frames->window[t];
    return energy;
}
