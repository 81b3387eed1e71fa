/* The state that the post-filter's kernels work on. */
#pragma once

#include "rtsep/post.h"

/* Means over a band's bins. O is the other tracks' microphones, added as waves. */
enum {
    X_POWER,
    Y_POWER,
    R_POWER,
    Y_TIMES_R,
    RECENT_Y,     /* power over the last moments */
    COHERENT_Y,   /* as much of that as R predicts */
    Y_OVER_R,     /* Y's power in the bins where it stands out of what R may leave */
    R_UNDER_Y,    /* R's power in those */
    Y_OVER_USUAL, /* the same two, by what R has been leaving */
    R_UNDER_USUAL,
    Y_OVER_ALL, /* Y's power in the bins where it is the loudest track */
    X_TIMES_O,
    O_POWER,
    BAND_SUMS
};

enum { FLOOR_SPANS = 8 };

/* Minimum statistics (R. Martin, 2001). The network corrects their bias. */
typedef struct {
    float smoothed[RTSEP_BAND_SLOTS], floor[RTSEP_BAND_SLOTS];
    float dwell[RTSEP_BAND_SLOTS]; /* the mean of the floor over the power: noise stays near it, and a decay does not */
    float least[FLOOR_SPANS][RTSEP_BAND_SLOTS]; /* in each of the last spans of time */
} noise_floor;

typedef struct {
    float *microphone, *linear; /* this frame's spectra */
    float *recent; /* smoothed: the spectrum Y conj(R), and the rows |Y|^2 and |R|^2; then the usual leak */
    float sums[BAND_SUMS][RTSEP_BAND_SLOTS];
    float usual_removal[RTSEP_BAND_SLOTS], removals[RTSEP_BAND_SLOTS]; /* a mean, and the frames in it */
    noise_floor microphone_noise, linear_noise;
    float level;      /* the microphone's long-term power */
    int64_t sounding; /* frames that were not digital silence */
    int64_t counted;  /* frames that the floors have taken */
    int unbroken;     /* frames since digital silence, until the floors trust them */
} track_senses;

typedef struct {
    float coherence, smoothing, level; /* how far each frame moves these averages */
    float removals;                    /* frames that the usual removal remembers */
    int span, settling;                /* frames */
} listener_pace;

/* What the network carries from frame to frame. */
typedef struct {
    float *output, *cell; /* [tracks][LSTM size] */
    float *tone;          /* [tracks][RTSEP_BAND_SLOTS] the logarithm of the room tone's power */
    float tone_pace;      /* how far each frame moves that */
    int64_t frames;       /* so far */
    float *embedded, *remembered, *gates, *hidden, *context, *head; /* work space */
} network_state;

enum { FRAMES_AT_ONCE = 16 }; /* that go through a layer together */

/* One frame's decisions, applied to spectra. */
typedef struct {
    const rtsep_post_frames *frames;
    const float *decisions;
    int knots;
    float *by_bin; /* work space: a row for each decision, and one more */
    float *gains;  /* out: the rows g1 and g2 */
} post_shaping;
