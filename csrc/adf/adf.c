#include "adf/adf.h"

#include <math.h>
#include <string.h>

/* The update is stable at a frequency only while Re(G12 G21) < 1. */
static const float LOOP_LIMIT = 0.8f;
/* Share of G12 G21 that the colouring's inverse undoes. The rest keeps it from boosting what it cannot separate. */
static const float COLOUR_SHARE = 0.9f;
/* But for the filters' leads that inverse would be causal, so it reaches no further ahead than this many of them. */
enum { COLOUR_LEADS = 7 };
/* No update removes more than this share of a sample, whatever the step sizes say. */
static const double LARGEST_STEP = 0.5;
/* Squared correlation from which the channels are one signal twice, and there is nothing to learn. */
static const double SAME_SIGNAL = 0.999;
/* Power below which the input counts as silence: -200 dBFS. */
static const double SILENCE = 1e-20;

/* fmax and fmin are calls, for the sake of NaN, which cannot come here. */
static double most(double a, double b) { return a > b ? a : b; }
static double least(double a, double b) { return a < b ? a : b; }

int adf_design_taps(const rtsep_adf_config *config) { return 2 * config->taps; }

void adf_init(adf_learner *adf, memory_pool *pool, const rtsep_adf_config *config)
{
    const int taps = config->taps, padded = round_up(taps, MAX_LANES), past = round_up(padded + 1, HOP);
    const int size = rtsep_fft_size(2 * taps);
    const double decay = exp(-1 / config->step_span);
    float *profile = pool_floats(pool, padded + UPDATE_SLACK);
    *adf = (adf_learner){
        .config = *config,
        .kernels = selected_kernels(),
        .hop = {.taps = taps, .padded = padded, .lead = config->lead, .profile = profile, .decay = (float)decay},
        .past = past,
        .power_keep = exp(-HOP / config->power_memory),
        .gamma_keep = exp(-HOP / config->gamma_memory),
        .boost_keep = exp(-HOP / config->boost_memory),
        .time = pool_floats(pool, size),
    };
    adf->hop.last_decay = (float)pow(adf->hop.decay, taps);
    for (int i = 0; i < 2; i++) {
        adf->y[i] = pool_floats(pool, past + 2 * config->block);
        adf->v[i] = pool_floats(pool, past + config->block + UPDATE_SLACK);
        adf->hop.filter[i] = pool_floats(pool, padded + UPDATE_SLACK);
    }
    for (int k = 0; k < 3; k++)
        adf->spectrum[k] = pool_floats(pool, 2 * rtsep_fft_stride(size));
    fft_init(&adf->fft, pool, size);
    whitener_init(&adf->whitener, pool, config->whitening_order, config->block, config->spectrum_memory);
    if (pool->failed)
        return;
    for (int lag = 0; lag < taps; lag++)
        adf->step_taps += profile[padded - 1 - lag] = (float)pow(adf->hop.decay, lag);
    adf_restart(adf);
}

void adf_restart(adf_learner *adf)
{
    adf->boost = adf->config.boost;
    for (int i = 0; i < 2; i++) {
        memset(adf->hop.filter[i], 0, adf->hop.padded * sizeof(float));
        adf->gamma[i] = adf->config.gamma;
    }
}

/* A filter's spectrum, with the taps that lead at negative lags. */
static void transform(adf_learner *adf, const float *filter, float *spectrum)
{
    const int taps = adf->hop.taps, lead = adf->hop.lead, size = adf->fft.size;
    const float *now = filter + adf->hop.padded - 1 - lead;
    memset(adf->time, 0, size * sizeof(float));
    for (int lag = 0; lag < taps - lead; lag++)
        adf->time[lag] = now[-lag];
    for (int ahead = 1; ahead <= lead; ahead++)
        adf->time[size - ahead] = now[ahead];
    fft_forward(&adf->fft, adf->time, spectrum);
}

static void restore(adf_learner *adf, const float *spectrum, float *filter)
{
    const int taps = adf->hop.taps, lead = adf->hop.lead, size = adf->fft.size;
    float *now = filter + adf->hop.padded - 1 - lead;
    fft_inverse(&adf->fft, spectrum, adf->time);
    for (int lag = 0; lag < taps - lead; lag++)
        now[-lag] = adf->time[lag];
    for (int ahead = 1; ahead <= lead; ahead++)
        now[ahead] = adf->time[size - ahead];
}

static void guard(adf_learner *adf)
{
    for (int i = 0; i < 2; i++)
        transform(adf, adf->hop.filter[i], adf->spectrum[i]);
    if (adf->kernels->adf_limit(adf->spectrum[0], adf->spectrum[1], LOOP_LIMIT, adf->fft.stride))
        for (int i = 0; i < 2; i++)
            restore(adf, adf->spectrum[i], adf->hop.filter[i]);
}

/* Computes the running products afresh, so that their rounding errors never outlive a block. */
static void restart_cross(adf_learner *adf)
{
    adf_hop *hop = &adf->hop;
    for (int i = 0; i < 2; i++) {
        const float *v = hop->v[1 - i] - hop->padded;
        for (int k = 0; k < hop->padded; k++)
            adf->time[k] = hop->profile[k] * v[k];
        memset(hop->cross[i], 0, sizeof hop->cross[i]);
        adf->kernels->correlate(hop->cross[i], hop->y[1 - i] - hop->padded + 1, adf->time, hop->padded);
    }
}

/* Equations (8) and (25). Returns 1 / P. */
static double set_steps(adf_learner *adf)
{
    const rtsep_adf_config *config = &adf->config;
    adf_hop *hop = &adf->hop;
    const double fresh = (1 - adf->power_keep) / HOP, *y = adf->y_power, *v = adf->v_power;
    for (int i = 0; i < 2; i++) {
        adf->y_power[i] = adf->power_keep * y[i] + fresh * hop->y_energy[i];
        adf->v_power[i] = adf->power_keep * v[i] + fresh * hop->v_energy[i];
    }
    const double per_power = 1 / (most(y[0] + y[1], v[0] + v[1]) + SILENCE);
    adf->y_product = adf->power_keep * adf->y_product + fresh * hop->y_product;
    const bool two_signals = adf->y_product * adf->y_product < SAME_SIGNAL * y[0] * y[1];
    if (two_signals)
        adf->boost *= adf->boost_keep;
    for (int i = 0, j = 1; i < 2; i++, j--) {
        adf->mu[i] = two_signals ? 2 * config->alpha * (1 + adf->boost) * per_power / adf->step_taps : 0;
        if (config->energy_weight && config->published)
            adf->mu[i] *= v[j] * per_power;
        else if (config->energy_weight)
            adf->mu[i] *= v[j] / (v[j] + config->energy_weight * v[i] + SILENCE);
        const double window = most(hop->y_window[j] + hop->y_energy[j], hop->v_window[j] + hop->v_energy[j]);
        hop->step[i] = (float)least(adf->gamma[i] * adf->mu[i], LARGEST_STEP / (window + SILENCE));
    }
    return per_power;
}

/* Equation (26), summed over a hop, and divided by P^2 so that it does not depend on the level. */
static void adapt_gamma(adf_learner *adf, double per_power)
{
    const rtsep_adf_config *config = &adf->config;
    const double scale = config->epsilon * (per_power / adf->step_taps) * (per_power / adf->step_taps);
    const double rest = config->published ? 0 : config->gamma;
    for (int i = 0; i < 2; i++) {
        const double rise = scale * adf->mu[i] * adf->hop.slope[i] * adf->hop.v_window[1 - i];
        const double gamma = rest + adf->gamma_keep * (adf->gamma[i] - rest) + rise;
        adf->gamma[i] = least(most(gamma, 0), config->gamma_max);
    }
}

static void adapt_hop(adf_learner *adf)
{
    const rtsep_adf_config *config = &adf->config;
    adf_hop *hop = &adf->hop;
    for (int i = 0; i < 2; i++) {
        hop->y[i] = adf->y[i] + adf->past + adf->cursor;
        hop->v[i] = adf->v[i] + adf->past + adf->cursor;
    }
    if (!adf->cursor)
        restart_cross(adf);

    adf->kernels->adf_filter(hop);
    const double per_power = set_steps(adf);
    adf->kernels->adf_adapt(hop);
    adapt_gamma(adf, per_power);

    adf->cursor = hop_on(adf->cursor, config->block);
    if (config->guard_interval && (adf->unguarded += HOP) == config->guard_interval) {
        adf->unguarded = 0;
        guard(adf);
    }
}

void adf_learn(adf_learner *adf, const float *const in[2])
{
    const int block = adf->config.block, at = adf->past + block + adf->arrived;
    whitener_run(&adf->whitener, in, (float *const[]){adf->y[0] + at, adf->y[1] + at});
    for (int pass = 0; pass < adf->config.passes; pass++) /* so all passes end as the next block is complete */
        adapt_hop(adf);
    adf->arrived = hop_on(adf->arrived, block);
    if (!adf->arrived)
        for (int i = 0; i < 2; i++) {
            memmove(adf->y[i], adf->y[i] + block, (adf->past + block) * sizeof(float));
            memmove(adf->v[i], adf->v[i] + block, adf->past * sizeof(float));
        }
}

void adf_read(const adf_learner *adf, float *filters, double *gamma, double *mu)
{
    for (int i = 0; i < 2; i++) {
        for (int lag = 0; lag < adf->hop.taps; lag++)
            filters[i * adf->hop.taps + lag] = adf->hop.filter[i][adf->hop.padded - 1 - lag];
        gamma[i] = adf->gamma[i];
        mu[i] = adf->mu[i];
    }
}

/* Row i is c [1, -g_ij], with c the colouring's inverse. Cutting c short first keeps the cancellation exact. */
void adf_design(adf_learner *adf, fir_bank *bank, fir_matrix *fir, int latency)
{
    const int lead = adf->hop.lead, size = adf->fft.size, stride = adf->fft.stride;
    const int length = lead + adf->hop.taps;
    const int ahead = latency - lead < COLOUR_LEADS * lead ? latency - lead : COLOUR_LEADS * lead;
    const float share = adf->config.published ? 0 : COLOUR_SHARE;
    float *colour = adf->spectrum[2], *time = adf->time, *centred = colour;
    for (int i = 0; i < 2; i++)
        transform(adf, adf->hop.filter[i], adf->spectrum[i]);
    adf->kernels->adf_uncolour(colour, adf->spectrum[0], adf->spectrum[1], share, LOOP_LIMIT, stride);
    fft_inverse(&adf->fft, colour, centred);
    memset(time, 0, size * sizeof(float));
    memcpy(time + latency - ahead, centred + size - ahead, ahead * sizeof(float));
    memcpy(time + latency, centred, (length - latency) * sizeof(float));
    for (int i = 0; i < 2; i++)
        fir_bank_set(bank, fir, &fir->fft, i, i, time, length);

    for (int k = 0; k < length; k++)
        time[k] = -time[k];
    fft_forward(&adf->fft, time, colour);
    for (int i = 0; i < 2; i++) {
        adf->kernels->multiply(adf->spectrum[i], adf->spectrum[i], colour, stride);
        fft_inverse(&adf->fft, adf->spectrum[i], time);
        memset(time, 0, (latency - ahead - lead) * sizeof(float)); /* only rounding errors */
        fir_bank_set(bank, fir, &fir->fft, i, 1 - i, time, adf_design_taps(&adf->config));
    }
}
