/* The learned post-filter. docs/post-filter.md describes it.
 *
 * For each track it hears the microphone X, the linear stage's output Y, and the rest R = X - Y. In each band of each
 * frame, a network chooses the gains of g1 Y + g2 R, says how loud the room tone is, and whether the talker speaks.
 */
#pragma once

#include "rtsep/common.h"

enum {
    RTSEP_BAND_SLOTS = 32,   /* floats in a row of values for each band */
    RTSEP_SPEECH_BANDS = 24, /* the lowest bands, which the network's body hears; each band above follows the last */
    RTSEP_FEATURES = 19,     /* of each band */
    RTSEP_FIRST_KNOT = -30,  /* with several knots, gains are given where a bin's Y is this many dB over its R, */
    RTSEP_KNOT_STEP = 12,    /* and at these steps from there */
};

typedef struct {
    int inputs, outputs;
    const float *weights, *bias;
} rtsep_layer;

/* The body's weights are [inputs][outputs], with outputs in multiples of 16. The head, which all bands share, has
 * [outputs][inputs]. */
typedef struct {
    int directions;                    /* 1 looks only back, 2 both ways */
    rtsep_layer embedding;             /* from the features */
    rtsep_layer input[2], feedback[2]; /* an LSTM for each direction, with the gates in the order i, f, g, o */
    rtsep_layer hidden;                /* from the embedding and then the LSTMs */
    rtsep_layer context;               /* to [value][speech band], and then 16 of which the first is speech */
    rtsep_layer head, decision;        /* from a band's features and context to its g1s, its g2s and its tone */
} rtsep_network;

/* How the audio is cut up. Frame t ends just before sample (t + 1) * hop. */
typedef struct {
    int microphones, size, hop, bands;
    const float *window;  /* [size] */
    const int32_t *edges; /* [bands + 1], in bins */
    double rate;
} rtsep_post_frames;

/* ---- For a stream. The gains become short filters, which fade in over a hop. ---- */

typedef struct rtsep_post rtsep_post;

typedef struct {
    rtsep_post_frames frames; /* the hop is a multiple of 32 */
    rtsep_network network;    /* with one knot. Its weights are not copied, and must outlive the stage */
    int signals;              /* in a frame: the first steers and gets the room tone, and the others are carried */
    int latency;              /* samples by which the output lags the microphones */
    int longest_delay;        /* of the linear stage. With `linear`, the latency at most */
    bool linear;              /* only listen, and let Y through */
    float remainder;          /* the share of what was removed that is given back */
} rtsep_post_config;

rtsep_post *rtsep_post_create(const rtsep_post_config *config);
void rtsep_post_destroy(rtsep_post *post);
/* Samples by which a track's linear stage lags its microphone from now on; at first 0. The filters guess whatever it
 * has yet to give, which beyond the latency is all of it. */
void rtsep_post_set_delay(rtsep_post *post, int track, int delay);
/* All are [frames][signals][microphones], and finite. `out` may be the same memory as either input. */
void rtsep_post_process(rtsep_post *post, const float *microphones, const float *linear, float *out, size_t frames);
/* For each track, the probability that its talker is speaking. Any thread may ask. */
void rtsep_post_speaking(const rtsep_post *post, float *speaking);

/* ---- For a stretch of a recording. Signals are [microphones][length]. These return false if memory runs out. ---- */

/* `features` is [count][microphones][RTSEP_FEATURES][RTSEP_BAND_SLOTS], and `floors`, X's noise floors, has one row in
 * place of the features. Without `causal`, all frames are first heard backward, so that the floors are known from the
 * start, and hold to the end. */
bool rtsep_post_listen(const rtsep_post_frames *frames, const float *microphones, const float *linear, ptrdiff_t length,
                       int count, bool causal, float *features, float *floors);
/* `decisions` is [count][microphones][decision.outputs][RTSEP_BAND_SLOTS]: gains, and last the room tone's power.
 * `speaking` is [count][microphones]. */
bool rtsep_post_decide(const rtsep_post_frames *frames, const rtsep_network *network, int count, const float *features,
                       const float *floors, float *decisions, float *speaking);

/* One track's signals, each [length]. */
typedef struct {
    const float *microphone, *linear;
    float *out;
} rtsep_post_signal;

/* Filters a track's signals alike, by overlap-add. `seed` draws the room tone, which the first signal gets. */
bool rtsep_post_render(const rtsep_post_frames *frames, const float *decisions, int knots, int track,
                       const rtsep_post_signal *signals, int signal_count, ptrdiff_t length, uint32_t seed);
