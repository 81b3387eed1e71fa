/* What each two microphones show of the sound that has just begun, before the room has answered it.
 *
 * At an onset the nearer microphone is the earlier and the louder. Neither can be taken as it is, because one may be
 * late, and their gains are unknown. But a decay fills the room evenly, so it shows the gains alone.
 */
#ifndef RTSEP_ONSETS_H
#define RTSEP_ONSETS_H

#include "dsp/real_fft.h"

enum { ONSET_BINS = 256 /* up to about 4 kHz */, ONSET_PAST = 5 /* frames of levels that are kept */ };
enum { FEWEST_BINS = 12 }; /* that make an onset */

/* Levels, in dB at the first microphone over the second, summed over some bins. */
typedef struct {
    float bins, level;
    float slope; /* dB a sample: a delay between the microphones adds so much to the level */
} level_sum;

typedef struct {
    level_sum onset, decay;
    bool clear;  /* the onset has one delay */
    float delay; /* samples by which the second microphone is later */
} pair_view;

typedef struct {
    float *past;                         /* a frame, and then the block being filled */
    float spectra[2][2 * ONSET_BINS];    /* of the last two frames */
    float level[ONSET_PAST][ONSET_BINS]; /* dB */
    float smooth[ONSET_BINS], lowest[2][ONSET_BINS];
    float audible[ONSET_BINS]; /* 1 where the level is well above the noise, else 0 */
} onset_microphone;

typedef struct {
    const kernel_table *kernels;
    rtsep_fft fft, lag_fft;
    int microphones, block;
    uint64_t frames;
    bool one_signal; /* all microphones held the same sound in the last block, as with music that is edited in */
    float *window, *spectrum, *cross;
    float peak[ONSET_BINS], rising[ONSET_BINS], falling[ONSET_BINS]; /* of all microphones together */
    onset_microphone *microphone;
} onset_analyser;

void onsets_init(onset_analyser *onsets, memory_pool *pool, int microphones, int block);

static inline float *onsets_input(const onset_analyser *onsets, int k)
{
    return onsets->microphone[k].past + onsets->fft.size;
}

/* Ends a full block. */
void onsets_advance(onset_analyser *onsets);
/* Once after each block, before the pairs are viewed. */
void onsets_analyse(onset_analyser *onsets);
pair_view onsets_view(const onset_analyser *onsets, int first, int second);

#endif
