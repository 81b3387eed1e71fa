#include "stream/seats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const float SAME_PLACE = 0.3f;  /* ms between the delays of one place's onsets */
static const float APART = 0.25f;      /* ms between two talkers' delays, at least */
static const float COMPACT = 0.7f;     /* ms: sound crosses 24 cm, or goes round a head */
static const float SPACED = 2.2f;      /* ms: the widest pair */
static const float COINCIDENT = 0.04f; /* ms: so it is at an XY pair, or from a mixer. Only level tells the side */
static const float TRADE = 0.012f;     /* ms that a dB then stands for */
/* These memories count onsets, of which speech has some 20 a second. */
static const float WEIGHT_KEEP = 0.999f, SHARE_KEEP = 0.85f, DELAY_KEEP = 0.9f, VOTE_KEEP = 0.97f;
static const float FLOOR = 0.5f;  /* the share at which a place holds the floor */
static const float STRAY = 0.12f; /* of the onsets: so many may come from places where nobody is */
static const float LEVEL_BINS = 2000, GAIN_BINS = 8000; /* memories: about 2 and 4 s of speech */
static const float MEASURED = 300;                      /* bins from which a level is believed */
static const float SURPRISE = 12;                       /* dB by which one place's onsets hardly ever differ */
enum { SURPRISES = 4 };                                 /* in a row */
static const float EQUAL_GAINS = 20;                    /* bins that this first guess is worth */
/* In dB of nearness. */
static const float HINT = 0.4f;    /* for being the louder, or the earlier, as the microphones stand */
static const float ORDER = 3;      /* for being earlier than a place that it takes turns with, which no lag can fake */
static const float NEAR = 1;       /* from which a sound is surely on one side */
static const float DISTANT = 2.3f; /* up to which it is hardly nearer one microphone than the other */
static const float RIVAL = 0.35f;  /* of a seat's nearness, which a place needs to replace it */
static const float PLAIN = 4;      /* from which a talker is learned from before their seat is found */
static const float BLEND = 0.5f;   /* the say of an onset that has no one delay, as between far microphones */
enum { LATELY = 30 };              /* blocks */
static const float PRESENCE_KEEP = 0.95f; /* over a block */

void seats_init(seating *seats, int microphones, int rate)
{
    memset(seats, 0, sizeof *seats);
    seats->microphones = microphones;
    seats->millisecond = (float)rate / 1000;
}

static float within_one(float value) { return fmaxf(-1, fminf(value, 1)); }

/* The mean dB, had the microphones been aligned. */
static float level_of(level_sum sum, float delay) { return (sum.level - sum.slope * delay) / sum.bins; }

static void add_to_mean(float *mean, float *bins, float surprise, float new_bins, float memory)
{
    *mean += surprise * new_bins / (*bins + new_bins);
    *bins = fminf(*bins + new_bins, memory);
}

/* A place that is suddenly far louder or quieter shows that a gain has changed, as with a knob or a noise gate. */
static void add_onset(microphone_pair *pair, place *where, level_sum onset)
{
    const float surprise = level_of(onset, where->delay) - where->level;
    if (where->bins < MEASURED || fabsf(surprise) < SURPRISE) {
        add_to_mean(&where->level, &where->bins, surprise, onset.bins, LEVEL_BINS);
        pair->surprises = 0;
    } else if (abs(pair->surprises += surprise > 0 ? 1 : -1) == SURPRISES) {
        for (int n = 0; n < PLACES; n++)
            pair->places[n].level += surprise;
        pair->gain += surprise, pair->surprises = 0;
    }
}

static void add_decay(microphone_pair *pair, level_sum decay)
{
    const float surprise = level_of(decay, pair->places[pair->present].delay) - pair->gain;
    const float limit = pair->bins < MEASURED ? INFINITY : SURPRISE;
    pair->bins = fmaxf(pair->bins, EQUAL_GAINS);
    add_to_mean(&pair->gain, &pair->bins, fmaxf(-limit, fminf(surprise, limit)), decay.bins, GAIN_BINS);
}

/* The place with this delay. A new one takes the room of the least heard. */
static int place_at(microphone_pair *pair, float delay, float tolerance)
{
    int best = -1, weakest = 0;
    for (int n = 0; n < PLACES; n++) {
        const place *where = &pair->places[n];
        if (fabsf(where->delay - delay) < tolerance && where->weight > (best < 0 ? 0 : pair->places[best].weight))
            best = n;
        if (where->weight + where->share < pair->places[weakest].weight + pair->places[weakest].share)
            weakest = n;
    }
    if (best < 0)
        pair->places[best = weakest] = (place){.delay = delay};
    return best;
}

static float nearness_of(const microphone_pair *pair, const place *where, float millisecond)
{
    float order = 0;
    for (const place *other = pair->places; other < pair->places + PLACES; other++)
        if (other->found && where->found && other->heard > where->found && where->heard > other->found &&
            fabsf(where->delay - other->delay) > APART * millisecond)
            order += copysignf(fminf(1, other->weight / (STRAY * 2 * where->weight)), where->delay - other->delay);
    return where->level - pair->gain + ORDER * within_one(order) +
           HINT * (within_one(where->level) + within_one(where->delay / millisecond));
}

static void hear(microphone_pair *pair, const pair_view *view, uint64_t frame, float millisecond)
{
    place *where = &pair->places[pair->present = place_at(pair, view->delay, SAME_PLACE * millisecond)];
    for (int n = 0; n < PLACES; n++)
        pair->places[n].weight *= WEIGHT_KEEP, pair->places[n].share *= SHARE_KEEP;
    where->weight += 1, where->share += 1 - SHARE_KEEP;
    where->delay += fmaxf(1 - DELAY_KEEP, 1 / where->weight) * (view->delay - where->delay);
    add_onset(pair, where, view->onset);
    if (where->share > FLOOR) {
        where->heard = frame;
        where->found = where->found ? where->found : frame;
    }
    const bool coincident = fabsf(view->delay) < COINCIDENT * millisecond;
    pair->bearing = view->delay + (coincident ? TRADE * millisecond * level_of(view->onset, 0) : 0);
    pair->nearness = nearness_of(pair, where, millisecond);
}

/* 1 if `talker` is the first microphone of their pair with `other`, else -1. */
static float side(int talker, int other) { return talker < other ? 1 : -1; }

static microphone_pair *pair_of(seating *seats, int a, int b) { return &seats->pairs[a < b ? a : b][a < b ? b : a]; }

/* Whether most of a talker's recent onsets came from the present place. An echo off a wall does not get so many, nor
 * does a codec that makes both channels alike for a moment. */
static bool wins_vote(microphone_pair *pair, int ballot)
{
    float votes = 0;
    pair->places[pair->present].votes[ballot] += 1;
    for (int n = 0; n < PLACES; n++)
        votes += pair->places[n].votes[ballot] *= VOTE_KEEP;
    return pair->places[pair->present].votes[ballot] > votes / 2;
}

/* The present sound is this talker's, and has just begun at microphone k too. */
static void take_seat(seating *seats, int talker, int k, uint64_t frame)
{
    microphone_pair *pair = pair_of(seats, talker, k);
    const place *where = &pair->places[pair->present];
    bleed_path *path = &seats->paths[k][talker], *back = &seats->paths[talker][k];
    const float sign = side(talker, k), nearness = sign * pair->nearness, delay = sign * where->delay;
    const float moved = fabsf(delay - path->delay) / seats->millisecond;
    if (!wins_vote(pair, talker < k) || where->heard != frame) {
        if (!path->placed && nearness > PLAIN)
            *path = (bleed_path){.known = true, .level = -sign * where->level};
        return;
    }
    if (path->placed && moved > SAME_PLACE && nearness < RIVAL * path->nearness) { /* a voice with no microphone */
        path->nearness *= WEIGHT_KEEP;
        return;
    }
    if (back->placed && fabsf(delay + back->delay) < APART * seats->millisecond)
        *back = (bleed_path){0}; /* it had been taken for the other talker's */
    if (path->placed && moved > SAME_PLACE)
        path->stepped = delay - path->delay;
    path->known = path->placed = true;
    path->delay = delay, path->level = -sign * where->level, path->nearness = nearness;
}

/* Whether a place looks as it would to a pair of microphones that are nobody's own. Close together, they hear it at
 * nearly the same time; a lag can do that too, but seldom so that it fits the nearness. Further apart, there must be a
 * talker on the other side who is hardly quieter. */
static bool fits_pair(const seating *seats, const place *where)
{
    const microphone_pair *pair = &seats->pairs[0][1];
    const float delay = fabsf(where->delay) / seats->millisecond;
    const float nearness = copysignf(1, where->delay) * (where->level - pair->gain); /* to the earlier microphone */
    if (delay < COMPACT)
        return where->bins < MEASURED || nearness > -1.4f * NEAR || delay < COINCIDENT;
    for (const place *other = pair->places; other < pair->places + PLACES && delay < SPACED; other++)
        if (other->found && other->delay * where->delay < 0 && fabsf(other->delay) < SPACED * seats->millisecond &&
            fminf(where->bins, other->bins) > MEASURED &&
            fabsf(where->level - other->level) < (seats->paired ? 2.5f : 1.6f) * DISTANT)
            return true;
    return false;
}

/* A place that is near one microphone is no reflection, and soon outweighs the others. */
static void judge_spacing(seating *seats)
{
    const microphone_pair *pair = &seats->pairs[0][1];
    float fitting = 0, unfit = 0;
    for (const place *where = pair->places; where < pair->places + PLACES; where++) {
        const float nearness = where->bins > MEASURED ? where->level - pair->gain : 0;
        if (where->found && fits_pair(seats, where))
            fitting += where->weight;
        else if (where->found)
            unfit += where->weight * (1 + powf(nearness / DISTANT, 4));
    }
    seats->paired = unfit < (seats->paired ? 2 * STRAY : STRAY) * fitting;
}

static void follow_pair(microphone_pair *pair, const pair_view *view, uint64_t frame, float millisecond)
{
    if (view->decay.bins > 0)
        add_decay(pair, view->decay);
    pair->begun = view->clear;
    if (view->onset.bins < FEWEST_BINS)
        return;
    pair->heard = frame;
    if (view->clear)
        hear(pair, view, frame, millisecond);
    else
        pair->nearness += BLEND * (level_of(view->onset, 0) - pair->gain - pair->nearness);
}

/* From 0 to 1: whether the sound is on this talker's side of every pair that has heard it. One may be muted. */
static float wins_all_pairs(seating *seats, int talker, uint64_t last_onset)
{
    float least = INFINITY;
    for (int k = 0; k < seats->microphones; k++) {
        const microphone_pair *pair = pair_of(seats, talker, k);
        if (k != talker && pair->places[pair->present].weight > 0 && pair->heard + LATELY > last_onset)
            least = fminf(least, side(talker, k) * pair->nearness);
    }
    return least < INFINITY ? fmaxf(within_one(least / NEAR), 0) : 0;
}

void seats_follow(seating *seats, const onset_analyser *onsets)
{
    const int microphones = seats->microphones;
    uint64_t last_onset = 0;
    for (int a = 0; a < microphones; a++)
        for (int b = a + 1; b < microphones; b++) {
            const pair_view view = onsets_view(onsets, a, b);
            follow_pair(&seats->pairs[a][b], &view, onsets->frames, seats->millisecond);
            last_onset = seats->pairs[a][b].heard > last_onset ? seats->pairs[a][b].heard : last_onset;
        }
    for (int talker = 0; talker < microphones; talker++) {
        const float now = wins_all_pairs(seats, talker, last_onset);
        seats->presence[talker] = fmaxf(PRESENCE_KEEP * seats->presence[talker], now);
        for (int k = 0; k < microphones && now > 0.5f; k++)
            if (k != talker && pair_of(seats, talker, k)->begun)
                take_seat(seats, talker, k, onsets->frames);
    }
    if (microphones == 2)
        judge_spacing(seats);
}

float seats_moved(const seating *seats, int k, int talker)
{
    const microphone_pair *pair = &seats->pairs[k < talker ? k : talker][k < talker ? talker : k];
    const float sign = side(talker, k);
    const place *where = &pair->places[pair->present];
    const bool theirs = where->share > FLOOR && sign * nearness_of(pair, where, seats->millisecond) > 0;
    return theirs ? sign * where->delay - seats->paths[k][talker].delay : 0;
}

static void upset(bleed_path *path, int samples, float gain)
{
    if (path->placed) {
        path->delay += (float)samples, path->jumped += samples;
        path->level += gain, path->turned += gain;
    }
}

void seats_upset(seating *seats, int k, int talker, int samples, float gain, bool both)
{
    upset(&seats->paths[k][talker], samples, gain);
    bleed_path *back = &seats->paths[talker][k];
    const bool seen = samples && fabsf(back->stepped + (float)samples) < 2 * SAME_PLACE * seats->millisecond;
    back->stepped = 0;
    if (!both || seen)
        return;
    upset(back, -samples, -gain);
    microphone_pair *pair = pair_of(seats, talker, k);
    for (int n = 0; n < PLACES; n++)
        if (n != pair->present)
            pair->places[n].delay += side(talker, k) * (float)samples;
}

bool seats_hearing(const seating *seats, int k)
{
    bool hearing = false;
    for (int j = 0; j < seats->microphones; j++)
        hearing |= seats->pairs[j][k].begun || seats->pairs[k][j].begun;
    return hearing;
}
