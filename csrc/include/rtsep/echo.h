/* The echo stage. */
#pragma once

#include "rtsep/post.h"

typedef struct rtsep_echo rtsep_echo;

enum {
    RTSEP_MOST_NODES = 4,
    RTSEP_ECHO_BANDS = 14,    /* the lowest bands, which the body of the suppressor's network hears */
    RTSEP_ECHO_FEATURES = 12, /* of each band */
};

/* The suppressor: a gain for each band, applied by a short linear-phase filter. */
typedef struct {
    int reach;            /* samples of the latency that the filter takes */
    int size;             /* of the analysis frame */
    int bands;            /* at most 32 */
    int speech_bands;     /* the first so many decide who speaks */
    const int32_t *edges; /* [bands + 1], in bins */
    /* Its weights are not copied, and must outlive the stage. For training it is NULL, and nothing is suppressed. */
    const rtsep_network *network;
} rtsep_suppressor_config;

typedef struct {
    int microphones, references; /* up to RTSEP_MOST_MICROPHONES, and one or two */
    int signals;                 /* as for the engine */
    int block, partitions;       /* the filter has `partitions` blocks of taps; a block is half a transform */
    int longest_delay, backlog;  /* in samples: of the reference, and of whoever reads the feed */
    int nodes;                   /* of the diffusion method, up to RTSEP_MOST_NODES; 0 selects the Kalman filter */
    bool decorrelate;
    double leak; /* for diffusion, the most that the optimised leak may be */
    double rate;
    rtsep_suppressor_config suppressor; /* with a reach of 0, there is none */
} rtsep_echo_config;

rtsep_echo *rtsep_echo_create(const rtsep_echo_config *config);
void rtsep_echo_destroy(rtsep_echo *echo);
int rtsep_echo_latency(const rtsep_echo *echo);
/* `in` and `out` are [frames][signals][microphones], and may be the same memory; `far` is [frames][references].
 * Only the first signal holds echo. The others pass through the same delay and suppressor. */
void rtsep_echo_process(rtsep_echo *echo, const float *in, const float *far, float *out, size_t frames);
/* Before a stream's first frame: the reference's first frames, so that it can be steered to a delay below 0. `far` then
 * runs that much ahead of `in`, which counts toward the longest delay. */
void rtsep_echo_read_ahead(rtsep_echo *echo, const float *far, int frames);
/* Starts a new stream with the filters that the last one taught. No other thread may be using the stage. */
void rtsep_echo_rewind(rtsep_echo *echo);
/* For training: from now on, each step of the suppressor adds the first microphone's features to `notes`, as
 * [RTSEP_ECHO_FEATURES][RTSEP_ECHO_BANDS]. Returns the samples in a step. */
int rtsep_echo_take_notes(rtsep_echo *echo, float *notes);
uint64_t rtsep_echo_glitches(const rtsep_echo *echo);
/* These two are for one other thread. A frame of the feed is the first microphone, the references' sum as the filter
 * gets it, and the samples by which that has been delayed. Steering fails while the last one is still waiting. */
rtsep_ring *rtsep_echo_feed(rtsep_echo *echo);
bool rtsep_echo_steer(rtsep_echo *echo, const rtsep_steering *steering);
