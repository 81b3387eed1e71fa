#include "echo/kalman.h"

/* Memories are for a block of 16 ms. */
static const float CERTAINTY = 0.25f;  /* of the doubt that a whole step removes; blocks overlap, so it is below 1 */
static const float NOISE_KEEP = 0.72f; /* the error's memory, as the estimate of the near end's power */
static const float NOISE_WEIGHT = 4;
static const float FLOOR = 0.03f; /* of the mean missed echo, added to each bin's: strong bins leak into weak ones */
enum { CUTS = 2 };                /* partitions that are cut back to their length each block */

void kalman_init(kalman_filter *filter, memory_pool *pool, const echo_source *source)
{
    const size_t stride = source->fft.stride;
    *filter = (kalman_filter){.noise = pool_floats(pool, stride), .recent_error = pool_floats(pool, stride)};
    for (int r = 0; r < source->references; r++)
        filter->doubt[r] = pool_floats(pool, source->partitions * stride);
}

void kalman_restart(kalman_filter *filter, const echo_source *source)
{
    for (int r = 0; r < source->references; r++)
        memset(filter->doubt[r], 0, sizeof(float) * source->partitions * source->fft.stride);
}

void kalman_take_over(kalman_filter *to, const kalman_filter *from, const echo_source *source, float inherited_doubt)
{
    for (int r = 0; r < source->references && inherited_doubt; r++)
        for (int k = 0; k < source->partitions * source->fft.stride; k++)
            to->doubt[r][k] = fmaxf(to->doubt[r][k], inherited_doubt * from->doubt[r][k]);
    memcpy(to->noise, from->noise, source->fft.stride * sizeof(float));
}

/* out = scale power / heard, over five neighbouring bins: the gain that would explain this power as echo. */
static void gain_to_explain(const echo_source *source, const float *restrict power, float scale, float *restrict out)
{
    const int stride = source->fft.stride;
    const float *restrict heard = source->heard, floor = 5e-4f * row_mean(heard, stride) + 1e-20f;
    for (int f = 2; f < stride - 2; f++)
        out[f] = scale * (power[f - 2] + power[f - 1] + power[f] + power[f + 1] + power[f + 2]) /
                 (heard[f - 2] + heard[f - 1] + heard[f] + heard[f + 1] + heard[f + 2] + floor);
    out[0] = out[1] = out[2], out[stride - 1] = out[stride - 2] = 0;
}

void kalman_update(kalman_filter *filter, const echo_source *source, const kalman_lesson *lesson, float *const *weights,
                   float *total)
{
    const int stride = source->fft.stride;
    float *restrict gain = source->work, *restrict inverse = gain + 2 * stride;
    float *lower = gain + 3 * stride, *upper = gain + 4 * stride, *wanders = gain + 5 * stride;
    transform_decorrelated(source, lesson->error, source->block, gain);
    follow_power(filter->noise, gain, stride, paced(source, NOISE_KEEP));
    follow_power(filter->recent_error, gain, stride, paced(source, 0.9f));
    memset(inverse, 0, stride * sizeof(float));
    for (int r = 0; r < source->references; r++) {
        const echo_path path = path_of(source, weights[r], filter->doubt[r]);
        source->kernels->echo_residual(&path, source->whitened[r], inverse);
    }
    const float floor = FLOOR * row_mean(inverse, stride) + SILENCE;
    for (int f = 0; f < stride; f++) {
        inverse[f] = 1 / (inverse[f] + NOISE_WEIGHT * filter->noise[f] + floor);
        gain[f] *= inverse[f], gain[stride + f] *= inverse[f];
        wanders[f] = lesson->wander;
    }
    gain_to_explain(source, filter->recent_error, lesson->least, lower);
    gain_to_explain(source, lesson->recent_power, lesson->most, upper);
    const echo_step step = {gain, inverse, lower, upper, wanders, CERTAINTY, source->leak, source->pace};
    memset(total, 0, stride * sizeof(float));
    for (int r = 0; r < source->references; r++) {
        const echo_path path = path_of(source, weights[r], filter->doubt[r]);
        source->kernels->echo_update(&path, source->whitened[r], &step, total);
        for (int k = 0; k < CUTS && source->partitions > 1; k++)
            cut_back(source, path.weights + (size_t)(1 + (filter->turn + k) % (source->partitions - 1)) * 2 * stride);
    }
    filter->turn = (filter->turn + CUTS) % (source->partitions > 1 ? source->partitions - 1 : 1);
}
