#include "echo/suppressor.h"

#include <math.h>
#include <string.h>

/* Rates are for a step of 4 ms. */
static const float NOISE_RISE = 0.008f;
static const float SHARE_RISE = 0.04f, SHARE_RISE_IN_TALK = 3e-4f, SHARE_FALL = 0.02f;
static const float MARGIN = 25.0f;             /* over the residue, before a band counts toward near speech */
static const float NEAR = 0.5f;                /* the evidence that counts as near speech */
static const float IN_TALK = 0.6f, ALONE = 20; /* how many times over the residue is removed */
static const float NOISE_KEPT = 30;            /* a residue below this many times the noise floor is left alone */
static const float LOWEST = 0.4f;              /* of the noise floor: nothing is pushed below this */
static const double RUMBLE = 110;              /* Hz */

void suppressor_init(echo_suppressor *s, memory_pool *pool, const rtsep_echo_config *config, int step)
{
    const rtsep_suppressor_config *bands = &config->suppressor;
    *s = (echo_suppressor){
        .microphones = config->microphones,
        .speech_bands = bands->speech_bands,
        .tracks = config->signals * config->microphones,
        .pace = (float)(step / config->rate / 0.004),
        .turn = (float)(2 * M_PI * RUMBLE / config->rate),
        .ring_keep = (float)exp(-step / bands->ring_memory),
        .slow_keep = (float)exp(-step / bands->echo_memory),
        .power_keep = (float)exp(-step / bands->power_memory),
        .hold_keep = (float)exp(-step / bands->hold),
    };
    band_design_init(&s->design, pool, bands->size, bands->edges, bands->bands, bands->reach, step);
    s->history = band_history(&s->design);
    s->far = pool_floats(pool, s->history + step);
    s->track = pool_take(pool, s->tracks, sizeof *s->track);
    for (int k = 0; k < s->tracks && !pool->failed; k++)
        s->track[k].samples = pool_floats(pool, s->history + step);
    for (int m = 0; m < s->microphones; m++)
        band_taps_init(&s->channel[m].taps, pool, &s->design, 1);
}

void suppressor_run(echo_suppressor *s, int signal, int microphone, int offset, float hop[HOP])
{
    const suppressor_channel *c = &s->channel[microphone];
    suppressor_track *track = &s->track[signal * s->microphones + microphone];
    const float slope = (c->rumble - c->old_rumble) / (float)s->design.step;
    float *at = track->samples + s->history + offset, low = track->state[0], middle = track->state[1];
    for (int t = 0; t < HOP; t++) { /* a state-variable high-pass, with Butterworth damping */
        low += s->turn * middle;
        const float rumble = low + (float)M_SQRT2 * middle;
        middle += s->turn * (hop[t] - rumble);
        at[t] = hop[t] - (c->old_rumble + slope * (float)(offset + t)) * rumble;
    }
    track->next[0] = low, track->next[1] = middle;
    memset(hop, 0, HOP * sizeof(float));
    band_apply(&s->design, &c->taps, at, offset, hop);
}

void suppressor_silence(echo_suppressor *s)
{
    for (int k = 0; k < s->tracks; k++) {
        s->track[k] = (suppressor_track){.samples = s->track[k].samples};
        memset(s->track[k].samples, 0, s->history * sizeof(float));
    }
}

void suppressor_end_hop(echo_suppressor *s)
{
    for (int k = 0; k < s->tracks; k++)
        memcpy(s->track[k].state, s->track[k].next, sizeof s->track[k].state);
}

void suppressor_expect(echo_suppressor *s, int microphone, const echo_filter *filter, int bins)
{
    const float *doubt = filter->steady.total;
    s->channel[microphone].trust = filter->trust;
    s->channel[microphone].mostly_echo = filter->steady.energy < 0.4f * filter->energy;
    const int own_bins = s->design.fft.size / 2 + 1;
    for (int b = 0; b < s->design.bands; b++) {
        const int first = s->design.edges[b] * bins / own_bins, last = s->design.edges[b + 1] * bins / own_bins;
        float sum = 0;
        for (int f = first; f < last; f++)
            sum += 1 / (doubt[f] + 1e-20f);
        s->channel[microphone].missed[b] =
            0.5f * (float)(last - first) / (sum + SILENCE); /* unplayed bins must not count */
    }
}

/* Multiplies by a small factor up or down, which settles where `rise` / (`rise` + `fall`) of the values lie below. */
static float follow_quantile(float estimate, float value, float rise, float fall)
{
    return estimate > 0 ? estimate * (value > estimate ? 1 + rise : 1 - fall) : value;
}

static void decide(echo_suppressor *s, suppressor_channel *c, const float *track)
{
    float now[MAX_BANDS], residue[MAX_BANDS], gains[MAX_BANDS], squares = 0;
    band_measure(&s->design, track + s->history + s->design.step, now);
    for (int b = 0; b < s->design.bands; b++) {
        c->power[b] = now[b] + s->power_keep * (c->power[b] - now[b]);
        c->slow[b] = now[b] + s->slow_keep * (c->slow[b] - now[b]);
        c->noise[b] = c->slow[b] < c->noise[b] || !c->noise[b] ? c->slow[b] : c->noise[b] * (1 + NOISE_RISE * s->pace);
        if (s->ringing[b] * 30 * fmaxf(c->share[b], 1e-3f) > c->noise[b] + SILENCE)
            c->share[b] = follow_quantile(
                c->share[b], fmaxf(c->slow[b] - 2 * c->noise[b], 0.1f * c->noise[b]) / s->ringing[b],
                (c->near > 1 || !c->mostly_echo ? SHARE_RISE_IN_TALK : SHARE_RISE) * s->pace, SHARE_FALL * s->pace);
        residue[b] = c->trust * s->ringing[b] * fmaxf(c->share[b], c->missed[b]);
        const float ratio = c->power[b] / (MARGIN * residue[b] + 4 * c->noise[b] + SILENCE);
        if (ratio > 1 && b < s->speech_bands)
            squares += logf(ratio) * logf(ratio);
    }
    c->near = fmaxf(fminf(sqrtf(squares / (float)s->speech_bands) / NEAR - 1, 4), s->hold_keep * c->near);
    const float near = fminf(c->near, 1);
    c->old_rumble = c->rumble;
    c->rumble = c->trust * fmaxf(1 - 4 * near, 0);
    for (int b = 0; b < s->design.bands; b++) {
        const float noise = c->noise[b], kept = near * c->power[b] + NOISE_KEPT * noise + SILENCE;
        const float wiener = kept / (kept + (IN_TALK + ALONE * (1 - near)) * residue[b]);
        gains[b] = fmaxf(wiener, fminf(1, sqrtf(LOWEST * noise / (c->power[b] + SILENCE))));
    }
    band_set_gains(&s->design, &c->taps, gains);
}

void suppressor_advance(echo_suppressor *s)
{
    const int step = s->design.step;
    float played[MAX_BANDS];
    band_measure(&s->design, s->far + s->history + step, played);
    for (int b = 0; b < s->design.bands; b++)
        s->ringing[b] = fmaxf(0.8f * played[b], played[b] + s->ring_keep * (s->ringing[b] - played[b]));
    for (int m = 0; m < s->microphones; m++)
        decide(s, &s->channel[m], s->track[m].samples);
    memmove(s->far, s->far + step, s->history * sizeof(float));
    for (int k = 0; k < s->tracks; k++)
        memmove(s->track[k].samples, s->track[k].samples + step, s->history * sizeof(float));
}
