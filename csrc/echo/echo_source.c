#include "echo/echo_source.h"

static const float DECAY = 0.45f;      /* of an echo's energy from one block of 16 ms to the next, as first expected */
static const double LARGEST_TAP = 0.3; /* each bin has its own step already; more would starve the bass */

void echo_source_init(echo_source *source, memory_pool *pool, const rtsep_echo_config *config)
{
    const int block = config->block, stride = rtsep_fft_stride(2 * block);
    *source = (echo_source){
        .kernels = selected_kernels(),
        .references = config->references,
        .block = block,
        .partitions = config->partitions,
        .decorrelate = config->decorrelate,
        .leak = (float)config->leak,
        .pace = (float)(block / config->rate / BLOCK_SECONDS),
        .profile = pool_floats(pool, config->partitions),
        .heard = pool_floats(pool, stride),
        .ringing = pool_floats(pool, stride),
        .work = pool_floats(pool, 6 * stride),
    };
    fft_init(&source->fft, pool, 2 * block);
    for (int r = 0; r < source->references; r++) {
        source->recent[r] = pool_floats(pool, 1 + 2 * block);
        source->history[r] = pool_floats(pool, (size_t)source->partitions * 2 * stride);
        source->whitened[r] = pool_floats(pool, (size_t)source->partitions * 2 * stride);
    }
    const float keep = paced(source, DECAY);
    for (int p = 0; p < source->partitions && !pool->failed; p++)
        source->profile[p] = (1 - keep) * powf(keep, (float)p);
}

/* Equations (27) and (28): the tap is the fixed point for the reference's running correlation, where there is one. */
static void fit_decorrelator(echo_source *source)
{
    const double keep = paced(source, 0.984f);
    source->lag0 *= keep, source->lag1 *= keep;
    for (int r = 0; r < source->references; r++) {
        const float *x = echo_source_input(source, r);
        source->lag0 += source->kernels->dot(x, x, source->block);
        source->lag1 += source->kernels->dot(x, x - 1, source->block);
    }
    const double limit = LARGEST_TAP / (1 + LARGEST_TAP * LARGEST_TAP);
    const double rho = fmax(-limit, fmin(limit, source->lag1 / (source->lag0 + SILENCE)));
    source->tap = (float)(2 * rho / (1 + sqrt(1 - 4 * rho * rho)));
}

void echo_source_take_block(echo_source *source)
{
    const int stride = source->fft.stride;
    if (source->decorrelate)
        fit_decorrelator(source);
    source->newest = (source->newest ? source->newest : source->partitions) - 1;
    for (int r = 0; r < source->references; r++) {
        float *whitened = source->whitened[r] + (size_t)source->newest * 2 * stride;
        fft_forward(&source->fft, source->recent[r] + 1, source->history[r] + (size_t)source->newest * 2 * stride);
        transform_decorrelated(source, source->recent[r] + 1, 2 * source->block, whitened);
        follow_power(source->ringing, whitened, stride, powf(paced(source, DECAY), 1.0f / (float)source->references));
    }
    const float keep = paced(source, 0.9f);
    for (int f = 0; f < stride; f++)
        source->heard[f] = keep * source->heard[f] + (1 - keep) * (float)source->references * source->ringing[f];
}

void echo_source_silence(echo_source *source)
{
    const size_t bytes = (size_t)source->partitions * 2 * source->fft.stride * sizeof(float);
    for (int r = 0; r < source->references; r++) {
        memset(source->recent[r], 0, (1 + 2 * source->block) * sizeof(float));
        memset(source->history[r], 0, bytes);
        memset(source->whitened[r], 0, bytes);
    }
}

void echo_source_advance(echo_source *source)
{
    for (int r = 0; r < source->references; r++)
        memmove(source->recent[r], source->recent[r] + source->block, (1 + source->block) * sizeof(float));
}
