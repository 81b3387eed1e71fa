#include "echo/residue.h"

#include "echo/echo_source.h"

/* Rates are for a step of 4 ms. */
static const float RING_KEEP = 0.96f, SLOW_KEEP = 0.82f, COHERENCE_KEEP = 0.93f, PEAK_KEEP = 0.9995f;
static const float NOISE_RISE = 0.008f;
static const float FIRST_SPAN = 4, LONGEST_SPAN = 500; /* steps */
static const float SHARE_RISE = 0.02f, SHARE_RISE_IN_TALK = 1e-3f, SHARE_FALL = 0.02f;
static const float FIRST_SHARE = 0.01f, LEAST_SHARE = 1e-6f;
static const float MOSTLY_ECHO = 0.25f; /* of the microphone is left, at most, while that may be taken for residue */
static const float AUDIBLE = 30;        /* times the noise floor, from which an estimate shows its share */
static const float RANGE = 1e-8f;       /* of the peaks: nothing fainter counts */

_Static_assert((int)ECHO_FEATURES == (int)RTSEP_ECHO_FEATURES, "the interface states the count");

void residue_init(residue_senses *senses, memory_pool *pool, const band_design *design)
{
    *senses = (residue_senses){
        .left = pool_floats(pool, band_history(design) + design->step),
        .estimate = pool_floats(pool, band_history(design) + design->step),
        .spectrum = pool_floats(pool, 2 * design->fft.stride),
        .recent = pool_floats(pool, 4 * design->fft.stride),
    };
    for (int b = 0; b < MAX_BANDS; b++)
        senses->usual[b] = senses->distortion[b] = FIRST_SHARE;
}

static inline float larger(float a, float b) { return a > b ? a : b; }

/* Rises at once, and dies away as a room does. */
static inline float rung(float ringing, float power, float keep)
{
    return larger(0.8f * power, power + keep * (ringing - power));
}

void hear_played(played_senses *played, band_design *design, const float *end, float pace)
{
    const float keep = powf(RING_KEEP, pace);
    band_measure(design, end, played->power);
    played->peak *= 1 - (1 - PEAK_KEEP) * pace;
    for (int b = 0; b < design->bands; b++) {
        played->ringing[b] = rung(played->ringing[b], played->power[b], keep);
        played->peak = larger(played->peak, played->ringing[b]);
    }
}

/* With the estimate's spectrum in the design. It is spoiled. */
static void measure_coherence(residue_senses *senses, band_design *design, float keep, float *ratios)
{
    const int stride = design->fft.stride;
    const float *restrict e = senses->spectrum;
    float *restrict y = design->spectrum, *restrict cross = senses->recent;
    float *restrict left = cross + 2 * stride, *restrict estimate = cross + 3 * stride;
    follow_power(left, e, stride, keep);
    follow_power(estimate, y, stride, keep);
#pragma omp simd
    for (int f = 0; f < stride; f++) {
        const int i = stride + f;
        cross[f] += (1 - keep) * (e[f] * y[f] + e[i] * y[i] - cross[f]);
        cross[i] += (1 - keep) * (e[i] * y[f] - e[f] * y[i] - cross[i]);
        const float inverse = 1 / (estimate[f] + SILENCE);
        y[f] = cross[f] * inverse * cross[f] + cross[i] * inverse * cross[i];
    }
    for (int b = 0; b < design->bands; b++) {
        float explained = 0, all = 0;
        for (int f = design->edges[b]; f < design->edges[b + 1]; f++)
            explained += y[f], all += left[f];
        ratios[b] = (explained + 0.01f * all + SILENCE) / (larger(all - explained, 0.01f * all) + SILENCE);
    }
}

/* The floor falls at once and rises slowly, but never stays under all that a whole span has held. The first spans are
 * short, because a device may fade in. */
static void follow_noise(residue_senses *senses, int bands, float pace)
{
    const bool ended = (senses->span_left -= pace) <= 0;
    for (int b = 0; b < bands; b++) {
        const float slow = senses->slow[b], risen = senses->noise[b] * (1 + NOISE_RISE * pace);
        senses->least[b] = slow < senses->least[b] ? slow : senses->least[b];
        senses->noise[b] = larger(slow < risen ? slow : risen, ended ? senses->least[b] : 0);
        senses->least[b] = ended ? slow : senses->least[b];
    }
    if (!senses->power[0]) /* after digital silence, it starts afresh */
        senses->span = senses->span_left = 0;
    else if (ended)
        senses->span = senses->span_left = fminf(1.5f * senses->span + FIRST_SPAN, LONGEST_SPAN);
}

/* Multiplies by a small factor up or down, which settles where `rise` / (`rise` + `fall`) of the values lie below. */
static float follow_share(float share, float left, float cause, float rise, float fall)
{
    return larger(share * (left > share * cause ? 1 + rise : 1 - fall), LEAST_SHARE);
}

void hear_residue(residue_senses *senses, const played_senses *played, band_design *design, int speech_bands,
                  float pace, float ratios[ECHO_FEATURES][RTSEP_BAND_SLOTS])
{
    const filter_report *report = &senses->report;
    const int end = band_history(design) + design->step;
    float estimate[MAX_BANDS], all_ringing = 0, all_noise = 0;
    band_measure(design, senses->left + end, senses->power);
    memcpy(senses->spectrum, design->spectrum, 2 * design->fft.stride * sizeof(float));
    band_measure(design, senses->estimate + end, estimate);
    measure_coherence(senses, design, powf(COHERENCE_KEEP, pace), ratios[COHERENCE]);
    memmove(senses->left, senses->left + design->step, band_history(design) * sizeof(float));
    memmove(senses->estimate, senses->estimate + design->step, band_history(design) * sizeof(float));

    const float ring_keep = powf(RING_KEEP, pace), slow_keep = powf(SLOW_KEEP, pace);
    senses->peak *= 1 - (1 - PEAK_KEEP) * pace;
    for (int b = 0; b < design->bands; b++) {
        senses->slow[b] = senses->power[b] + slow_keep * (senses->slow[b] - senses->power[b]);
        senses->ringing[b] = rung(senses->ringing[b], estimate[b], ring_keep);
        senses->peak = larger(senses->peak, senses->slow[b] + senses->ringing[b]);
    }
    const float faintest = RANGE * senses->peak + SILENCE;
    follow_noise(senses, design->bands, pace);
    for (int b = 0; b < speech_bands; b++)
        all_ringing += senses->ringing[b], all_noise += senses->noise[b] + faintest;

    const float rise = (report->cancellation < MOSTLY_ECHO ? SHARE_RISE : SHARE_RISE_IN_TALK) * pace;
    for (int b = 0; b < design->bands; b++) {
        const float noise = senses->noise[b] + faintest, over = 1 / noise, excess = senses->slow[b] - 2 * noise;
        if (senses->ringing[b] > AUDIBLE * noise)
            senses->usual[b] = follow_share(senses->usual[b], excess, senses->ringing[b], rise, SHARE_FALL * pace);
        if (all_ringing > AUDIBLE * all_noise)
            senses->distortion[b] = follow_share(senses->distortion[b], excess, all_ringing, rise, SHARE_FALL * pace);
        const float missed = report->missed[b] * played->ringing[b], distortion = senses->distortion[b] * all_ringing;
        senses->suspect[b] = report->trust * (senses->ringing[b] + missed + distortion + 0.01f * all_ringing);
        ratios[LEFT][b] = 0.1f + senses->power[b] * over;
        ratios[LEFT_LATELY][b] = 0.1f + senses->slow[b] * over;
        ratios[ESTIMATE][b] = 1 + estimate[b] * over;
        ratios[RINGING][b] = 1 + senses->ringing[b] * over;
        ratios[MISSED][b] = 0.3f + missed * over;
        ratios[USUAL][b] = 0.3f + senses->usual[b] * senses->ringing[b] * over;
        ratios[DISTORTION][b] = 0.3f + distortion * over;
        ratios[PLAYED][b] = 1e-3f + 1e3f * played->power[b] / (played->peak + SILENCE);
        ratios[NOISE_COLOUR][b] = noise * (float)speech_bands / all_noise;
        ratios[CANCELLATION][b] = 1e-3f + 30 * report->cancellation;
        ratios[LAG][b] = report->lag * report->lag * report->lag * report->lag; /* it stays near 1 */
    }
}
