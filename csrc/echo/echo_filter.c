#include "echo/echo_filter.h"

#include <math.h>
#include <string.h>

#include "dsp/fir.h"

/* Memories and rates are for a block of 16 ms. */
static const float STEADY_WANDER = 3e-7f; /* variance that a weight gains each block, over its power */
static const float QUICK_WANDER = 7e-3f;
static const float CERTAINTY = 0.25f;  /* of the doubt that a whole step removes; blocks overlap, so it is below 1 */
static const float NOISE_KEEP = 0.72f; /* the error's memory, as the estimate of the near end's power */
static const float NOISE_WEIGHT = 4;
static const float FLOOR = 0.03f; /* of the mean missed echo, added to each bin's: strong bins leak into weak ones */
static const float LEAST = 2, MOST = 20; /* doubt, over the gain that would explain the error, and the microphone */
static const float ENERGY_KEEP = 0.9f;
static const float BETTER = 0.7f,
                   WORSE = 2;      /* the quick filter's error over the steady one's, to take or be taken over */
static const float INHERIT = 1.4f; /* of the quick filter's doubt, which the steady one takes with its weights */
static const float TRIAL = 10, TRIAL_SCORED = 6; /* blocks; the first few are still like the ones it learned from */
static const float UNSETTLED = 60;               /* blocks after a start or a passed trial that need no trial */
static const float NO_TALK = 0.05f;              /* nor does an error below this share of the microphone */
static const float YOUTH = 8;                    /* blocks for which both filters are quick */
enum { CUTS = 2 };                               /* partitions that are cut back to their length each block */

static void kalman_init(kalman_filter *filter, memory_pool *pool, const echo_source *source)
{
    const size_t stride = source->fft.stride;
    *filter = (kalman_filter){
        .error = pool_floats(pool, 1 + source->block),
        .noise = pool_floats(pool, stride),
        .total = pool_floats(pool, stride),
        .recent_error = pool_floats(pool, stride),
    };
    for (int r = 0; r < source->references; r++) {
        filter->weights[r] = pool_floats(pool, source->partitions * 2 * stride);
        filter->doubt[r] = pool_floats(pool, source->partitions * stride);
    }
}

void echo_filter_init(echo_filter *filter, memory_pool *pool, const echo_source *source)
{
    *filter = (echo_filter){
        .microphone = pool_floats(pool, 1 + source->block),
        .tail = pool_floats(pool, source->block),
        .recent_power = pool_floats(pool, source->fft.stride),
    };
    kalman_init(&filter->steady, pool, source);
    kalman_init(&filter->quick, pool, source);
    kalman_init(&filter->frozen, pool, source);
    for (int r = 0; r < source->references; r++)
        filter->head[r] = pool_floats(pool, source->block);
    if (!pool->failed)
        echo_filter_restart(filter, source);
}

static void kalman_restart(kalman_filter *filter, const echo_source *source)
{
    for (int r = 0; r < source->references; r++) {
        memset(filter->weights[r], 0, (size_t)source->partitions * 2 * source->fft.stride * sizeof(float));
        memset(filter->doubt[r], 0, (size_t)source->partitions * source->fft.stride * sizeof(float));
    }
    filter->energy = 0;
}

void echo_filter_restart(echo_filter *filter, const echo_source *source)
{
    kalman_restart(&filter->steady, source);
    kalman_restart(&filter->quick, source);
    filter->energy = filter->fit = filter->size = 0;
    filter->youth = filter->trial = filter->trust = 0;
    filter->unsettled = UNSETTLED;
}

void echo_filter_run(echo_filter *filter, const echo_source *source, int offset, float out[HOP])
{
    float estimate[HOP];
    memcpy(estimate, filter->tail + offset, sizeof estimate);
    for (int r = 0; r < source->references; r++)
        source->kernels->correlate(estimate, echo_source_input(source, r) + offset - (source->block - 1),
                                   filter->head[r], source->block);
    const float *microphone = echo_filter_input(filter) + offset,
                slope = (filter->trust - filter->old_trust) / (float)source->block;
    for (int t = 0; t < HOP; t++) {
        filter->steady.error[1 + offset + t] = microphone[t] - estimate[t];
        out[t] = microphone[t] - (filter->old_trust + slope * (float)(offset + t)) * estimate[t];
    }
}

static echo_path path_of(const kalman_filter *filter, const echo_source *source, int r)
{
    return (echo_path){source->partitions, source->newest,   source->fft.stride,
                       filter->weights[r], filter->doubt[r], source->profile};
}

/* What the partitions from `first` on make of the newest spectra, left in the second half of the transform's frame. */
static const float *predict(const kalman_filter *filter, const echo_source *source, int first)
{
    memset(source->work, 0, 2 * source->fft.stride * sizeof(float));
    for (int r = 0; r < source->references; r++) {
        const echo_path path = path_of(filter, source, r);
        source->kernels->echo_predict(&path, source->history[r], first, source->work);
    }
    fft_inverse(&source->fft, source->work, source->fft.frame);
    return source->fft.frame + source->block;
}

static float mean(const float *row, int stride)
{
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int f = 0; f < stride; f++)
        sum += row[f];
    return sum / (float)stride;
}

/* out = scale power / heard, over five neighbouring bins: the gain that would explain this power as echo. */
static void gain_to_explain(const echo_source *source, const float *restrict power, float scale, float *restrict out)
{
    const int stride = source->fft.stride;
    const float *restrict heard = source->heard, floor = 5e-4f * mean(heard, stride) + 1e-20f;
    for (int f = 2; f < stride - 2; f++)
        out[f] = scale * (power[f - 2] + power[f - 1] + power[f] + power[f + 1] + power[f + 2]) /
                 (heard[f - 2] + heard[f - 1] + heard[f] + heard[f + 1] + heard[f + 2] + floor);
    out[0] = out[1] = out[2], out[stride - 1] = out[stride - 2] = 0;
}

/* A partition's taps must end with its block, or the transform wraps them round. They are left in the frame. */
static void cut_back(const echo_source *source, float *weights)
{
    cut_partition(&source->fft, weights, 0, source->block);
}

static void update(kalman_filter *filter, const echo_filter *owner, const echo_source *source, float wander,
                   float least)
{
    const int stride = source->fft.stride;
    float *restrict gain = source->work, *restrict inverse = gain + 2 * stride;
    float *lower = gain + 3 * stride, *upper = gain + 4 * stride, *wanders = gain + 5 * stride;
    transform_decorrelated(source, filter->error + 1, source->block, gain);
    follow_power(filter->noise, gain, stride, paced(source, NOISE_KEEP));
    follow_power(filter->recent_error, gain, stride, paced(source, 0.9f));
    memset(inverse, 0, stride * sizeof(float));
    for (int r = 0; r < source->references; r++) {
        const echo_path path = path_of(filter, source, r);
        source->kernels->echo_residual(&path, source->whitened[r], inverse);
    }
    const float floor = FLOOR * mean(inverse, stride) + SILENCE;
    for (int f = 0; f < stride; f++) {
        inverse[f] = 1 / (inverse[f] + NOISE_WEIGHT * filter->noise[f] + floor);
        gain[f] *= inverse[f], gain[stride + f] *= inverse[f];
        wanders[f] = wander * source->pace;
    }
    gain_to_explain(source, filter->recent_error, least, lower);
    gain_to_explain(source, owner->recent_power, MOST, upper);
    const echo_step step = {gain, inverse, lower, upper, wanders, CERTAINTY, source->leak};
    memset(filter->total, 0, stride * sizeof(float));
    for (int r = 0; r < source->references; r++) {
        const echo_path path = path_of(filter, source, r);
        source->kernels->echo_update(&path, source->whitened[r], &step, filter->total);
        for (int k = 0; k < CUTS && source->partitions > 1; k++)
            cut_back(source, path.weights + (size_t)(1 + (owner->turn + k) % (source->partitions - 1)) * 2 * stride);
    }
}

static void take_over(kalman_filter *to, const kalman_filter *from, const echo_source *source, bool with_doubt)
{
    const int count = source->partitions * source->fft.stride;
    for (int r = 0; r < source->references; r++) {
        memcpy(to->weights[r], from->weights[r], 2 * (size_t)count * sizeof(float));
        for (int k = 0; k < count && with_doubt; k++)
            to->doubt[r][k] = fmaxf(to->doubt[r][k], INHERIT * from->doubt[r][k]);
    }
    memcpy(to->error, from->error, (1 + source->block) * sizeof(float));
    memcpy(to->noise, from->noise, source->fft.stride * sizeof(float));
    to->energy = from->energy;
}

/* Decides whether the estimate is subtracted at all. With no echo to find, it is only noise. */
static void weigh_estimate(echo_filter *filter, const echo_source *source, float microphone, float error)
{
    const float both = source->kernels->dot(echo_filter_input(filter), filter->steady.error + 1, source->block);
    const float estimate = fmaxf(microphone - 2 * both + error, 0), weight = 1 / (microphone + estimate + SILENCE);
    const float keep = paced(source, 0.97f);
    filter->fit = keep * filter->fit + weight * (microphone - both);
    filter->size = keep * filter->size + weight * estimate;
    filter->old_trust = filter->trust;
    if (filter->fit < 0.3f * filter->size - 0.2f)
        filter->trust = 0;
    else if (filter->fit > 0.6f * filter->size + 0.2f)
        filter->trust = 1;
}

/* `left` is the energy of the steady filter's error in this block. */
static bool path_has_changed(echo_filter *filter, const echo_source *source, float left)
{
    const bool better = filter->quick.energy < BETTER * filter->steady.energy;
    if (filter->trial > 0) {
        if (filter->trial <= TRIAL_SCORED) {
            const float *microphone = echo_filter_input(filter), *estimate = predict(&filter->frozen, source, 0);
            for (int t = 0; t < source->block; t++)
                filter->frozen.energy += (microphone[t] - estimate[t]) * (microphone[t] - estimate[t]);
            filter->steady_on_trial += left;
        }
        if ((filter->trial -= source->pace) <= 0 && filter->frozen.energy < BETTER * filter->steady_on_trial)
            filter->unsettled = UNSETTLED;
    } else if (better && filter->unsettled <= 0) {
        take_over(&filter->frozen, &filter->quick, source, false);
        filter->frozen.energy = filter->steady_on_trial = 0;
        filter->trial = TRIAL;
    }
    return better && (filter->unsettled > 0 || filter->quick.energy < NO_TALK * filter->energy);
}

void echo_filter_learn(echo_filter *filter, const echo_source *source)
{
    const int block = source->block;
    kalman_filter *steady = &filter->steady, *quick = &filter->quick;
    const float *microphone = echo_filter_input(filter), *estimate = predict(quick, source, 0);
    for (int t = 0; t < block; t++)
        quick->error[1 + t] = microphone[t] - estimate[t];

    const float keep = paced(source, ENERGY_KEEP), heard = source->kernels->dot(microphone, microphone, block);
    const float left = source->kernels->dot(steady->error + 1, steady->error + 1, block);
    weigh_estimate(filter, source, heard, left);
    filter->energy = keep * filter->energy + heard;
    steady->energy = keep * steady->energy + left;
    quick->energy = keep * quick->energy + source->kernels->dot(quick->error + 1, quick->error + 1, block);
    if (!(fminf(steady->energy, quick->energy) <= 4 * filter->energy + SILENCE) || !isfinite(steady->energy)) {
        echo_filter_restart(filter, source);
        memcpy(steady->error, filter->microphone, (1 + block) * sizeof(float));
        memcpy(quick->error, filter->microphone, (1 + block) * sizeof(float));
    } else if (path_has_changed(filter, source, left)) {
        take_over(steady, quick, source, true);
    } else if (!(quick->energy < WORSE * steady->energy)) {
        take_over(quick, steady, source, false);
    }

    transform_decorrelated(source, microphone, block, source->work);
    follow_power(filter->recent_power, source->work, source->fft.stride, paced(source, 0.9f));
    if (mean(source->ringing, source->fft.stride) > 1e-20f) {
        const bool young = filter->youth < YOUTH;
        filter->youth += young * source->pace;
        filter->unsettled = fmaxf(filter->unsettled - source->pace, 0);
        update(steady, filter, source, STEADY_WANDER, young ? 1 : 0);
        update(quick, filter, source, QUICK_WANDER, LEAST);
        filter->turn = (filter->turn + CUTS) % (source->partitions > 1 ? source->partitions - 1 : 1);
    }
    for (int r = 0; r < source->references; r++) {
        cut_back(source, quick->weights[r]);
        cut_back(source, steady->weights[r]);
        for (int k = 0; k < block; k++)
            filter->head[r][block - 1 - k] = source->fft.frame[k];
    }
    memcpy(filter->tail, predict(steady, source, 1), block * sizeof(float));
    filter->microphone[0] = microphone[block - 1];
    steady->error[0] = steady->error[block], quick->error[0] = quick->error[block];
}
