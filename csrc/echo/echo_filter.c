#include "echo/echo_filter.h"

#include <math.h>
#include <string.h>

/* Memories and rates are for a block of 16 ms. */
static const float STEADY_WANDER = 3e-7f; /* variance that a weight gains each block, over its power */
static const float QUICK_WANDER = 7e-3f;
static const float NETWORK_WANDER = 1.5e-6f; /* the same for a steady network, which has one doubt for all weights */
static const float STEADY_CAUTION = 6;
static const float LEAST = 2, MOST = 20; /* doubt, over the gain that would explain the error, and the microphone */
static const float ENERGY_KEEP = 0.9f;
static const float BETTER = 0.7f,
                   WORSE = 2;      /* the quick filter's error over the steady one's, to take or be taken over */
static const float INHERIT = 1.4f; /* of the quick filter's doubt, which the steady one takes with its weights */
static const float TRIAL = 10, TRIAL_SCORED = 6; /* blocks; the first few are still like the ones it learned from */
static const float UNSETTLED = 60;               /* blocks after a start or a passed trial that need no trial */
static const float NO_TALK = 0.05f;              /* nor does an error below this share of the microphone */
static const float YOUTH = 8;                    /* blocks for which both filters are quick */

static void estimate_init(path_estimate *estimate, memory_pool *pool, const echo_source *source)
{
    *estimate =
        (path_estimate){.error = pool_floats(pool, 1 + source->block), .doubt = pool_floats(pool, source->fft.stride)};
    for (int r = 0; r < source->references; r++)
        estimate->weights[r] = pool_floats(pool, (size_t)source->partitions * 2 * source->fft.stride);
}

void echo_filter_init(echo_filter *filter, memory_pool *pool, const echo_source *source, const diffusion_source *nodes)
{
    *filter = (echo_filter){
        .nodes = nodes,
        .microphone = pool_floats(pool, 1 + source->block),
        .tail = pool_floats(pool, source->block),
        .recent_power = pool_floats(pool, source->fft.stride),
    };
    estimate_init(&filter->steady, pool, source);
    estimate_init(&filter->quick, pool, source);
    estimate_init(&filter->frozen, pool, source);
    if (nodes) {
        diffusion_target_init(&filter->target, pool, nodes);
        diffusion_init(&filter->steady.network, pool, nodes, source, STEADY_CAUTION);
        diffusion_init(&filter->quick.network, pool, nodes, source, 1);
    } else {
        kalman_init(&filter->steady.kalman, pool, source);
        kalman_init(&filter->quick.kalman, pool, source);
    }
    for (int r = 0; r < source->references; r++)
        filter->head[r] = pool_floats(pool, source->block);
    if (!pool->failed)
        echo_filter_restart(filter, source);
}

static size_t weight_bytes(const echo_source *source)
{
    return sizeof(float) * source->partitions * 2 * source->fft.stride;
}

static void estimate_restart(path_estimate *estimate, const echo_filter *filter, const echo_source *source)
{
    for (int r = 0; r < source->references; r++)
        memset(estimate->weights[r], 0, weight_bytes(source));
    if (filter->nodes)
        diffusion_restart(&estimate->network);
    else
        kalman_restart(&estimate->kalman, source);
    estimate->energy = 0;
}

void echo_filter_restart(echo_filter *filter, const echo_source *source)
{
    estimate_restart(&filter->steady, filter, source);
    estimate_restart(&filter->quick, filter, source);
    filter->energy = filter->fit = filter->size = 0;
    filter->youth = filter->trial = filter->trust = 0;
    filter->unsettled = UNSETTLED;
    filter->target.age = 0;
}

void echo_filter_silence(echo_filter *filter, const echo_source *source)
{
    memset(filter->tail, 0, source->block * sizeof(float));
    filter->target.age = 0;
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

void echo_filter_end_hop(echo_filter *filter, const echo_source *source, int offset)
{
    if (!filter->nodes)
        return;
    diffusion_target_take_hop(&filter->target, filter->nodes, echo_filter_input(filter), offset);
    diffusion_learn_hop(&filter->steady.network, &filter->target, filter->nodes, source);
    diffusion_learn_hop(&filter->quick.network, &filter->target, filter->nodes, source);
}

/* What the partitions from `first` on make of the newest spectra, left in the second half of the transform's frame. */
static const float *predict(const path_estimate *filter, const echo_source *source, int first)
{
    memset(source->work, 0, 2 * source->fft.stride * sizeof(float));
    for (int r = 0; r < source->references; r++) {
        const echo_path path = path_of(source, filter->weights[r], NULL);
        source->kernels->echo_predict(&path, source->history[r], first, source->work);
    }
    fft_inverse(&source->fft, source->work, source->fft.frame);
    return source->fft.frame + source->block;
}

/* Learns from a block. The doubt gains `wander` of the weights' power, and stays above `least`. */
static void update(path_estimate *estimate, const echo_filter *filter, const echo_source *source, float wander,
                   float least)
{
    if (!filter->nodes) {
        const kalman_lesson lesson = {estimate->error + 1, filter->recent_power, wander, least, MOST};
        kalman_update(&estimate->kalman, source, &lesson, estimate->weights, estimate->doubt);
        return;
    }
    diffusion_reconsider(&estimate->network, &filter->target, filter->nodes, source, wander, least, MOST);
    for (int r = 0; r < source->references; r++)
        diffusion_transform(&estimate->network, source, r, estimate->weights[r]);
    for (int f = 0; f < source->fft.stride; f++)
        estimate->doubt[f] = estimate->network.hop.doubt;
}

static void copy_weights(path_estimate *to, const path_estimate *from, const echo_source *source)
{
    for (int r = 0; r < source->references; r++)
        memcpy(to->weights[r], from->weights[r], weight_bytes(source));
}

static void take_over(path_estimate *to, const path_estimate *from, const echo_filter *filter,
                      const echo_source *source, float inherited_doubt)
{
    copy_weights(to, from, source);
    if (filter->nodes)
        diffusion_take_over(&to->network, &from->network, inherited_doubt);
    else
        kalman_take_over(&to->kalman, &from->kalman, source, inherited_doubt);
    memcpy(to->error, from->error, (1 + source->block) * sizeof(float));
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
        copy_weights(&filter->frozen, &filter->quick, source);
        filter->frozen.energy = filter->steady_on_trial = 0;
        filter->trial = TRIAL;
    }
    /* Sample by sample, a network follows even a soft talker, so a small error does not spare it the trial. */
    const bool no_talk = !filter->nodes && filter->quick.energy < NO_TALK * filter->energy;
    return better && (filter->unsettled > 0 || no_talk);
}

void echo_filter_learn(echo_filter *filter, const echo_source *source)
{
    const int block = source->block;
    path_estimate *steady = &filter->steady, *quick = &filter->quick;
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
        take_over(steady, quick, filter, source, INHERIT);
    } else if (!(quick->energy < WORSE * steady->energy)) {
        take_over(quick, steady, filter, source, 0);
    }

    if (filter->nodes) {
        diffusion_target_advance(&filter->target, filter->nodes, source);
    } else {
        transform_decorrelated(source, microphone, block, source->work);
        follow_power(filter->recent_power, source->work, source->fft.stride, paced(source, 0.9f));
    }
    if (row_mean(source->ringing, source->fft.stride) > 1e-20f) {
        const bool young = filter->youth < YOUTH;
        filter->youth += young * source->pace;
        filter->unsettled = fmaxf(filter->unsettled - source->pace, 0);
        update(steady, filter, source, filter->nodes ? NETWORK_WANDER : STEADY_WANDER, young ? 1 : 0);
        update(quick, filter, source, QUICK_WANDER, LEAST);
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
