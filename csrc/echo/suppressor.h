/* Removes the echo that the linear filter leaves, chiefly what a loudspeaker's distortion adds.
 *
 * A small network chooses each band's gain, and says whether someone near is speaking. Where the residue buries the
 * room's noise, those gains take the noise too, and it would pump. So on such a device the background is held evenly
 * lower while nobody near speaks. Rumble then goes too: the bands are too wide to single it out, and a fixed high-pass
 * would bend the talkers' phase.
 */
#ifndef RTSEP_SUPPRESSOR_H
#define RTSEP_SUPPRESSOR_H

#include "echo/echo_filter.h"
#include "echo/residue.h"

typedef struct {
    band_taps taps;
    residue_senses senses;
    float *memory;            /* the network's */
    float near;               /* up to 1 while someone near speaks, and for a moment after */
    float talk;               /* grows as they go on, so that their pauses are bridged, and a false alarm is brief */
    float kept;               /* the usual gain while the loudspeaker plays alone */
    float rumble, old_rumble; /* how much of the rumble is taken out, fading over a step */
} suppressor_channel;

typedef struct {
    float *samples;          /* history, then the step being filled */
    float state[2], next[2]; /* of the rumble filter, at the hop's start and end */
} suppressor_track;

typedef struct {
    band_design design;
    rtsep_network network; /* with no directions, there is none */
    float *work;           /* the network's */
    float *notes;          /* where the first microphone's next features go, or NULL */
    int microphones, speech_bands, history, tracks;
    float pace;              /* a step's length over 4 ms, at which the constants are stated */
    float turn;              /* the rumble filter's cut-off, in radians a sample */
    float *far;              /* laid out like a track's samples */
    suppressor_track *track; /* for each signal and microphone */
    played_senses played;
    suppressor_channel channel[RTSEP_MOST_MICROPHONES];
} echo_suppressor;

void suppressor_init(echo_suppressor *s, memory_pool *pool, const rtsep_echo_config *config, int step);
/* Filters, in place, the hop of one track that starts `offset` samples into the step. `heard` is that hop before the
 * linear filter. */
void suppressor_run(echo_suppressor *s, int signal, int microphone, int offset, const float *heard, float hop[HOP]);
void suppressor_silence(echo_suppressor *s);
void suppressor_end_hop(echo_suppressor *s);
/* Takes what a microphone's filter says of itself after a block. Its rows have `bins`. */
void suppressor_expect(echo_suppressor *s, int microphone, const echo_filter *filter, int bins);
/* Ends a full step. */
void suppressor_advance(echo_suppressor *s);

#endif
