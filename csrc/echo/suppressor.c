#include "echo/suppressor.h"

#include <math.h>
#include <string.h>

/* Rates are for a step of 4 ms. */
static const float NEAR_FROM = 0.45f, NEAR_TO = 0.8f; /* the network's probabilities that count as 0 and as 1 */
static const float NEAR_KEEP = 0.985f;
static const float TALK_RISE = 0.06f, TALK_FALL = 0.005f, MOST_TALK = 6, FALSE_ALARM = 0.5f;
static const float PLAYING =
    0.1f; /* of the loudspeaker's peaks, from which a gain counts in full toward the usual one */
static const float KEPT_PACE = 0.005f, KEPT_RETURN = 1e-4f;
static const float SHALLOW = 0.7f, DEEP = 0.45f; /* usual gains at which the background starts to fall, and stops */
static const float LOWEST = 0.3f;                /* gain of the background */
static const float BACKGROUND = 30;              /* times the noise floor, up to which a band is background */
static const float FILL = 0.5f;                  /* of the background's power: no band is pushed below this */
static const float SUSPICION = 100;              /* times the suspected echo: no more is ever removed */
static const double RUMBLE = 110;                /* Hz */

void suppressor_init(echo_suppressor *s, memory_pool *pool, const rtsep_echo_config *config, int step)
{
    const rtsep_suppressor_config *bands = &config->suppressor;
    *s = (echo_suppressor){
        .microphones = config->microphones,
        .speech_bands = bands->speech_bands,
        .tracks = config->signals * config->microphones,
        .pace = (float)(step / config->rate / 0.004),
        .turn = (float)(2 * M_PI * RUMBLE / config->rate),
    };
    band_design_init(&s->design, pool, bands->size, bands->edges, bands->bands, bands->reach, step);
    s->history = band_history(&s->design);
    s->far = pool_floats(pool, s->history + step);
    s->track = pool_take(pool, s->tracks, sizeof *s->track);
    for (int k = 0; k < s->tracks && !pool->failed; k++)
        s->track[k].samples = pool_floats(pool, s->history + step);
    if (bands->network)
        s->network = *bands->network;
    const rtsep_network *net = &s->network;
    s->work = pool_floats(pool, (RTSEP_ECHO_FEATURES + net->head.inputs + net->head.outputs) * RTSEP_BAND_SLOTS +
                                    net->embedding.inputs + net->input[0].outputs + net->hidden.inputs +
                                    net->hidden.outputs + net->context.outputs);
    for (suppressor_channel *c = s->channel; c < s->channel + s->microphones; c++) {
        band_taps_init(&c->taps, pool, &s->design, 1);
        residue_init(&c->senses, pool, &s->design);
        c->memory = pool_floats(pool, 2 * net->feedback[0].inputs);
        c->kept = 1;
    }
}

void suppressor_run(echo_suppressor *s, int signal, int microphone, int offset, const float *heard, float hop[HOP])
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
        if (!signal) {
            c->senses.left[s->history + offset + t] = hop[t] - rumble;
            c->senses.estimate[s->history + offset + t] = heard[t] - hop[t];
        }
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
    const float *doubt = filter->steady.doubt;
    filter_report *report = &s->channel[microphone].senses.report;
    report->trust = filter->trust;
    report->cancellation = (filter->steady.energy + SILENCE) / (filter->energy + SILENCE);
    report->lag = (filter->steady.energy + SILENCE) / (filter->quick.energy + SILENCE);
    const int own_bins = s->design.fft.size / 2 + 1;
    for (int b = 0; b < s->design.bands; b++) {
        const int first = s->design.edges[b] * bins / own_bins, last = s->design.edges[b + 1] * bins / own_bins;
        float sum = 0;
        for (int f = first; f < last; f++)
            sum += 1 / (doubt[f] + 1e-20f);
        report->missed[b] = 0.5f * (float)(last - first) / (sum + SILENCE); /* unplayed bins must not count */
    }
}

static float share_of(float value) { return value < 0 ? 0 : value < 1 ? value : 1; }

static void follow_near(const echo_suppressor *s, suppressor_channel *c, float probability)
{
    const float speaking = share_of((probability - NEAR_FROM) / (NEAR_TO - NEAR_FROM));
    c->talk += s->pace * (TALK_RISE * speaking * (1 - c->talk / MOST_TALK) - TALK_FALL * c->talk);
    c->near = fmaxf(fmaxf(speaking, share_of(c->talk - FALSE_ALARM)), c->near * (1 - (1 - NEAR_KEEP) * s->pace));
}

/* How far the background is to be lowered, from 0 to 1. It follows what the gains do to it under the echo. */
static float follow_depth(const echo_suppressor *s, suppressor_channel *c, const float *gains)
{
    float noise = SILENCE, kept = 0, played = 0;
    for (int b = 0; b < s->speech_bands; b++) {
        const float width = (float)(s->design.edges[b + 1] - s->design.edges[b]);
        noise += width * c->senses.noise[b];
        kept += width * c->senses.noise[b] * gains[b];
        played += s->played.power[b];
    }
    const float weight = (1 - c->near) * share_of(played / (PLAYING * s->played.peak + SILENCE));
    c->kept += s->pace * (KEPT_PACE * weight * (kept / noise - c->kept) + KEPT_RETURN * (1 - c->kept));
    return c->senses.report.trust * share_of((SHALLOW - c->kept) / (SHALLOW - DEEP));
}

static void decide(echo_suppressor *s, suppressor_channel *c)
{
    float (*ratios)[RTSEP_BAND_SLOTS] = (float (*)[RTSEP_BAND_SLOTS])s->work;
    const residue_senses *senses = &c->senses;
    const int bands = s->design.bands;
    hear_residue(&c->senses, &s->played, &s->design, s->speech_bands, s->pace, ratios);
    for (int feature = 0; feature < ECHO_FEATURES; feature++) /* at a low rate, the top band stands in for the rest */
        for (int b = bands; b < RTSEP_BAND_SLOTS; b++)
            ratios[feature][b] = ratios[feature][bands - 1];
    echo_judgement judgement = {s->work, c->memory, s->work + s->network.head.inputs * RTSEP_BAND_SLOTS, {0}};
    const float near = s->design.kernels->echo_judge(&s->network, &judgement);
    for (int feature = 0; feature < ECHO_FEATURES && s->notes && c == s->channel; feature++) {
        memcpy(s->notes, ratios[feature], RTSEP_ECHO_BANDS * sizeof(float));
        s->notes += RTSEP_ECHO_BANDS;
    }
    if (!s->network.directions)
        return;

    float *gains = judgement.gains;
    follow_near(s, c, near);
    const float depth = follow_depth(s, c, gains), background = 1 - depth * (1 - LOWEST), alone = 1 - c->near;
    c->old_rumble = c->rumble;
    c->rumble = share_of(2 * depth) * alone;
    for (int b = 0; b < bands; b++) {
        const float power = senses->power[b] + SILENCE, slow = senses->slow[b] + SILENCE, noise = senses->noise[b];
        /* Whatever the network thinks, what no echo could explain stays. */
        const float gain = fmaxf(gains[b], 1 - SUSPICION * senses->suspect[b] / power);
        const float most = 1 - (1 - background) * alone * share_of(BACKGROUND * noise / slow);
        gains[b] = fminf(fmaxf(gain, background * sqrtf(FILL * noise / fmaxf(power, slow))), most);
    }
    gains[0] = fmaxf(gains[0], c->near); /* the network does not hear this band whole */
    band_set_gains(&s->design, &c->taps, gains);
}

void suppressor_advance(echo_suppressor *s)
{
    const int step = s->design.step;
    hear_played(&s->played, &s->design, s->far + s->history + step, s->pace);
    for (int m = 0; m < s->microphones; m++)
        decide(s, &s->channel[m]);
    memmove(s->far, s->far + step, s->history * sizeof(float));
    for (int k = 0; k < s->tracks; k++)
        memmove(s->track[k].samples, s->track[k].samples + step, s->history * sizeof(float));
}
