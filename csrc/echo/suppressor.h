/* Removes the echo that the linear filter leaves, down to the room's noise and no further.
 *
 * The residue in each band is a share of what the loudspeaker has lately played. While the microphone holds more than
 * that explains, someone near is speaking, and only the residue's own Wiener share is taken. While nobody is,
 * rumble goes too: the bands are too wide to single it out, and a fixed high-pass would bend the talkers' phase.
 */
#ifndef RTSEP_SUPPRESSOR_H
#define RTSEP_SUPPRESSOR_H

#include "dsp/band_filter.h"
#include "echo/echo_filter.h"

typedef struct {
    band_taps taps;
    float power[MAX_BANDS], slow[MAX_BANDS], noise[MAX_BANDS];
    float share[MAX_BANDS];   /* of the loudspeaker's power that is usually left */
    float missed[MAX_BANDS];  /* the share that the filter says it misses */
    float near;               /* above 1 while someone near speaks */
    float rumble, old_rumble; /* how much of the rumble is taken out, fading over a step */
    float trust;              /* the filter's */
    bool mostly_echo;         /* the filter removes most of the sound, so what is left may be taken for residue */
} suppressor_channel;

typedef struct {
    float *samples;          /* history, then the step being filled */
    float state[2], next[2]; /* of the rumble filter, at the hop's start and end */
} suppressor_track;

typedef struct {
    band_design design;
    int microphones, speech_bands, history, tracks;
    float pace; /* a step's length over 4 ms, at which the constants are stated */
    float ring_keep, power_keep, slow_keep, hold_keep;
    float turn;              /* the rumble filter's cut-off, in radians a sample */
    float *far;              /* laid out like a track's samples */
    suppressor_track *track; /* for each signal and microphone */
    float ringing[MAX_BANDS];
    suppressor_channel channel[RTSEP_MOST_MICROPHONES];
} echo_suppressor;

void suppressor_init(echo_suppressor *s, memory_pool *pool, const rtsep_echo_config *config, int step);
/* Filters, in place, the hop of one track that starts `offset` samples into the step. */
void suppressor_run(echo_suppressor *s, int signal, int microphone, int offset, float hop[HOP]);
void suppressor_silence(echo_suppressor *s);
void suppressor_end_hop(echo_suppressor *s);
/* Takes what a microphone's filter says of itself after a block. Its rows have `bins`. */
void suppressor_expect(echo_suppressor *s, int microphone, const echo_filter *filter, int bins);
/* Ends a full step. */
void suppressor_advance(echo_suppressor *s);

#endif
