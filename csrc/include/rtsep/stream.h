/* Separation of a stream. */
#pragma once

#include "rtsep/post.h"

/* ---- Adaptive decorrelation filtering ---- */

typedef struct {
    int taps;             /* N */
    int lead;             /* how many of the taps reach into the future */
    int block;            /* samples in a block, a multiple of 32 */
    int passes;           /* passes over each block */
    int guard_interval;   /* adapted samples between stability checks, a multiple of 32; 0 for no guard */
    int whitening_order;  /* 0 for no prewhitening */
    double alpha;         /* equation (8) */
    double energy_weight; /* equation (25): how much an output's own power slows its filter; 0 leaves (25) out */
    double gamma;         /* gamma(0), and the value that equation (26) relaxes to */
    double gamma_max;
    double epsilon;         /* equation (26); 0 holds gamma fixed */
    double boost;           /* the steps start 1 + boost times as large as they end */
    double boost_memory;    /* this and the following time constants are in samples */
    double gamma_memory;    /* 1 / (1 - rho) */
    double power_memory;    /* of the short-term powers */
    double spectrum_memory; /* of the whitener */
    double step_span;       /* lag at which a tap's step has fallen to 1 / e; infinity for equal steps */
} rtsep_adf_config;

/* ---- The streaming engine ---- */

typedef struct rtsep_engine rtsep_engine;

typedef struct {
    int signals;   /* two-channel signals in a frame: the microphones, then any that are only carried */
    int latency;   /* samples by which the output lags */
    int partition; /* the internal hop: a power of two, from 64 */
    int refresh;   /* samples between new filters, a multiple of the partition */
    int fade;      /* samples over which new filters fade in, a multiple of the partition */
} rtsep_engine_config;

/* What the learner has measured for one output. The arrays are by band. */
typedef struct {
    float explained[32],
        noise[32]; /* the most of `rest` that can pass for bleed, and the floor above which speech starts */
    float bleed[32], loss[32], tone[32], rest_noise[32]; /* as in rtsep_post_model */
    float threshold;
} rtsep_gate_model;

/* An engine that learns by ADF, inside rtsep_engine_process. */
rtsep_engine *rtsep_engine_create_adf(const rtsep_engine_config *config, const rtsep_adf_config *adf);
/* An engine that is sent its filters by a learner, which may be on another thread and `backlog` frames behind. */
rtsep_engine *rtsep_engine_create_guided(const rtsep_engine_config *config, const rtsep_gate_config *gate, int taps,
                                         int backlog);
void rtsep_engine_destroy(rtsep_engine *engine);
/* `in` and `out` are [frames][signals][2], and may be the same memory. */
void rtsep_engine_process(rtsep_engine *engine, const float *in, float *out, size_t frames);
/* Input samples that were NaN, infinite or absurdly large, and were taken as silence. Any thread may ask. */
uint64_t rtsep_engine_glitches(const rtsep_engine *engine);

/* ADF engines. filters is [2][taps], g12 and then g21; gamma and mu are [2] in the same order. */
void rtsep_engine_read_adf(const rtsep_engine *engine, float *filters, double *gamma, double *mu);
/* Has an ADF engine start learning again at its next refresh. Any thread may ask. */
void rtsep_engine_restart_adf(rtsep_engine *engine);

/* Guided engines, on the learner's thread. A frame of the ring is one partition: [2][partition] microphone samples,
 * then the band powers [output][wanted, rest][32]. */
rtsep_ring *rtsep_engine_feed(rtsep_engine *engine);
/* Sends [output][input][taps] filters that fade in at frame `due`, or as soon after as they arrive. `gate` is one model
 * for each output, or NULL for no post-filter. False if earlier ones are still waiting. */
bool rtsep_engine_send(rtsep_engine *engine, const float *filters, const rtsep_gate_model *gate, uint64_t due);
/* How many sets of filters took effect late. Any thread may ask. */
uint64_t rtsep_engine_late(const rtsep_engine *engine);
