/* What the suppressor's network is told about the sound that the linear filter leaves.
 *
 * Every feature is a ratio, so neither the microphone's level nor the loudspeaker's matters.
 */
#ifndef RTSEP_RESIDUE_H
#define RTSEP_RESIDUE_H

#include "dsp/band_filter.h"

/* The first seven are powers over the band's noise floor. */
enum {
    LEFT,         /* by the linear filter */
    LEFT_LATELY,  /* the same, smoothed */
    ESTIMATE,     /* of the echo */
    RINGING,      /* the same, as a room would hold it */
    MISSED,       /* the echo that the filter expects to miss */
    USUAL,        /* the share of the estimate that is usually left */
    DISTORTION,   /* the same, of the estimate in all bands */
    PLAYED,       /* the loudspeaker's power over its own peaks */
    COHERENCE,    /* how much of what is left the estimate explains, over the rest */
    NOISE_COLOUR, /* the noise floor over that of all bands */
    CANCELLATION, /* the steady filter's error over the microphone */
    LAG,          /* the steady filter's error over the quick one's */
    ECHO_FEATURES
};

/* What the linear filter says of itself after a block. */
typedef struct {
    float trust, cancellation, lag;
    float missed[MAX_BANDS]; /* of the loudspeaker's power */
} filter_report;

/* The loudspeaker's bands. */
typedef struct {
    float power[MAX_BANDS], ringing[MAX_BANDS], peak;
} played_senses;

typedef struct {
    float *left, *estimate; /* history, then the step being filled. What is left has no rumble here */
    float *spectrum;        /* of what is left */
    float *recent;          /* smoothed: the spectrum left conj(estimate), and the rows |left|^2 and |estimate|^2 */
    float power[MAX_BANDS], slow[MAX_BANDS], noise[MAX_BANDS], ringing[MAX_BANDS];
    float usual[MAX_BANDS], distortion[MAX_BANDS];
    float suspect[MAX_BANDS];                /* a generous guess at the power of the echo that is left */
    float least[MAX_BANDS], span, span_left; /* the lowest slow power in the present span of time */
    float peak;
    filter_report report;
} residue_senses;

void residue_init(residue_senses *senses, memory_pool *pool, const band_design *design);
/* After each step. `pace` is its length over 4 ms; `end` is just past the step's last sample. */
void hear_played(played_senses *played, band_design *design, const float *end, float pace);
void hear_residue(residue_senses *senses, const played_senses *played, band_design *design, int speech_bands,
                  float pace, float ratios[ECHO_FEATURES][RTSEP_BAND_SLOTS]);

#endif
