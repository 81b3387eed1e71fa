#include "stream/onsets.h"

#include <math.h>
#include <string.h>

#include "dsp/window.h"

/* Levels are in dB, and rates are for a block. */
enum { FRAME = 4 /* blocks */, LOWEST_BIN = 12 /* about 190 Hz */, LAGS = 4 * ONSET_BINS };
enum { NOISE_SPAN = 90 };              /* blocks in which the noise shows itself at least once */
static const float AUDIBLE = 12;       /* over the lowest level */
static const float PEAK_FALL = 0.7f;   /* slower than any room's decay */
static const float RISE = 6, FALL = 2; /* over three blocks */
static const float DECAYED = 8;        /* under the peak */
static const double SAME = 0.999;      /* squared correlation from which two channels are one signal */
static const double PANNED = 1.4;      /* power ratio from which that is a talker's, through a mixer */
static const float KNEE = 128;   /* the bin, about 1.5 kHz, above which phases count less: codecs make them alike */
static const float CLEAR = 3.2f; /* a correlation's peak, over what random phases would add up to */

void onsets_init(onset_analyser *onsets, memory_pool *pool, int microphones, int block)
{
    const int size = FRAME * block;
    *onsets = (onset_analyser){
        .kernels = selected_kernels(),
        .microphones = microphones,
        .block = block,
        .window = hann_window(pool, size),
        .spectrum = pool_floats(pool, 2 * rtsep_fft_stride(size)),
        .cross = pool_floats(pool, 2 * rtsep_fft_stride(LAGS)),
        .microphone = pool_take(pool, microphones, sizeof(onset_microphone)),
    };
    fft_init(&onsets->fft, pool, size);
    fft_init(&onsets->lag_fft, pool, LAGS);
    for (int k = 0; k < microphones && !pool->failed; k++)
        onsets->microphone[k].past = pool_floats(pool, size + block);
}

/* Compares slopes, in which a shared rumble has no say. */
static bool same_signal(const onset_analyser *onsets, int k)
{
    const int block = onsets->block;
    float *slopes = onsets->fft.frame;
    for (int i = 0; i < 2; i++) {
        const float *x = onsets_input(onsets, k - i);
        for (int t = 0; t < block; t++)
            slopes[i * block + t] = x[t] - x[t - 1];
    }
    const double product = onsets->kernels->dot(slopes, slopes + block, block);
    const double first = onsets->kernels->dot(slopes, slopes, block);
    const double second = onsets->kernels->dot(slopes + block, slopes + block, block);
    const bool panned = product > 0 && fmax(first, second) >= PANNED * fmin(first, second);
    return product * product > SAME * first * second && !panned;
}

void onsets_advance(onset_analyser *onsets)
{
    onsets->one_signal = true;
    for (int k = 1; k < onsets->microphones && onsets->one_signal; k++)
        onsets->one_signal = same_signal(onsets, k);
    onsets->frames++;
    for (int k = 0; k < onsets->microphones; k++)
        memmove(onsets->microphone[k].past, onsets->microphone[k].past + onsets->block,
                onsets->fft.size * sizeof(float));
}

/* Age 1 is the frame that is judged, so that the slope at it is known. */
static float *levels(const onset_analyser *onsets, int k, int age)
{
    return onsets->microphone[k].level[(onsets->frames + ONSET_PAST - age) % ONSET_PAST];
}

static void measure(onset_analyser *onsets, int k)
{
    onset_microphone *microphone = &onsets->microphone[k];
    const rtsep_fft *fft = &onsets->fft;
    onsets->kernels->window(fft->frame, microphone->past, onsets->window, fft->size, false);
    fft_forward(fft, fft->frame, onsets->spectrum);
    float *spectrum = microphone->spectra[onsets->frames % 2], *level = levels(onsets, k, 0);
    memcpy(spectrum, onsets->spectrum, ONSET_BINS * sizeof(float));
    memcpy(spectrum + ONSET_BINS, onsets->spectrum + fft->stride, ONSET_BINS * sizeof(float));
    onsets->kernels->decibels(level, spectrum, ONSET_BINS);

    const bool first = onsets->frames <= FRAME, new_span = first || onsets->frames % NOISE_SPAN == 0;
    float *lowest = microphone->lowest[onsets->frames / NOISE_SPAN % 2];
    const float *judged = levels(onsets, k, 1);
    for (int f = 0; f < ONSET_BINS; f++) {
        const float smooth = microphone->smooth[f] = first ? level[f] : 0.7f * microphone->smooth[f] + 0.3f * level[f];
        lowest[f] = new_span || smooth < lowest[f] ? smooth : lowest[f];
    }
    if (first)
        memcpy(microphone->lowest[1], lowest, sizeof microphone->lowest[1]);
    for (int f = LOWEST_BIN; f < ONSET_BINS; f++)
        microphone->audible[f] =
            (judged[f] > microphone->lowest[0][f] + AUDIBLE) | (judged[f] > microphone->lowest[1][f] + AUDIBLE);
}

void onsets_analyse(onset_analyser *onsets)
{
    float now[ONSET_BINS] = {0}, before[ONSET_BINS] = {0};
    const float share = 1 / (float)onsets->microphones;
    for (int k = 0; k < onsets->microphones; k++) {
        measure(onsets, k);
        const float *judged = levels(onsets, k, 1), *oldest = levels(onsets, k, ONSET_PAST - 1);
        for (int f = 0; f < ONSET_BINS; f++)
            now[f] += share * judged[f], before[f] += share * oldest[f];
    }
    const bool ready = onsets->frames > ONSET_PAST;
    for (int f = 0; f < ONSET_BINS; f++) {
        const float peak = ready ? onsets->peak[f] - PEAK_FALL : now[f];
        onsets->rising[f] = ready & (now[f] >= peak) & (now[f] > before[f] + RISE);
        onsets->falling[f] = ready & (now[f] < peak - DECAYED) & (now[f] < before[f] - FALL);
        onsets->peak[f] = now[f] > peak ? now[f] : peak;
    }
}

/* Also writes 1 for each bin that was summed, else 0. */
static level_sum sum_levels(const onset_analyser *onsets, int a, int b, const float *wanted, float *chosen)
{
    const float *audible[] = {onsets->microphone[a].audible, onsets->microphone[b].audible};
    for (int f = 0; f < ONSET_BINS; f++)
        chosen[f] = wanted[f] * audible[0][f] * audible[1][f];
    float sums[2][3];
    for (int age = 0; age < 3; age++) {
        sums[0][age] = onsets->kernels->dot(chosen, levels(onsets, a, age), ONSET_BINS);
        sums[1][age] = onsets->kernels->dot(chosen, levels(onsets, b, age), ONSET_BINS);
    }
    const float slope = (sums[0][0] - sums[0][2] + sums[1][0] - sums[1][2]) / (float)(4 * onsets->block);
    return (level_sum){onsets->kernels->dot(chosen, chosen, ONSET_BINS), sums[0][1] - sums[1][1], slope};
}

pair_view onsets_view(const onset_analyser *onsets, int first, int second)
{
    float chosen[ONSET_BINS], phases[2 * ONSET_BINS];
    pair_view view = {.decay = sum_levels(onsets, first, second, onsets->falling, chosen)};
    view.onset = sum_levels(onsets, first, second, onsets->rising, chosen);
    if (view.onset.bins < FEWEST_BINS)
        return view;

    const rtsep_fft *fft = &onsets->lag_fft;
    const int judged = (onsets->frames + 1) % 2;
    onsets->kernels->spectral->phase_transform((rtsep_shape){.frames = 1, .stride = ONSET_BINS},
                                               onsets->microphone[second].spectra[judged],
                                               onsets->microphone[first].spectra[judged], 1e-30f, phases);
    for (int f = 0; f < ONSET_BINS; f++)
        chosen[f] /= 1 + (float)(f * f) / (KNEE * KNEE);
    for (int part = 0; part < 2; part++)
        onsets->kernels->window(onsets->cross + part * fft->stride, phases + part * ONSET_BINS, chosen, ONSET_BINS,
                                false);
    fft_inverse(fft, onsets->cross, fft->frame);
    int best = 0;
    float height = 0;
    for (int lag = 0; lag < LAGS; lag++)
        if (fabsf(fft->frame[lag]) > height) /* of either sign, for either polarity */
            height = fabsf(fft->frame[best = lag]);
    view.clear = height * (LAGS / 2) > CLEAR * sqrtf(onsets->kernels->dot(chosen, chosen, ONSET_BINS));
    const float before = fft->frame[(best + LAGS - 1) % LAGS], after = fft->frame[(best + 1) % LAGS];
    const float between = view.clear ? (after - before) / (4 * fft->frame[best] - 2 * (before + after) + 1e-30f) : 0;
    view.delay = ((float)(best < LAGS / 2 ? best : best - LAGS) + between) * (float)onsets->fft.size / LAGS;
    return view;
}
