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
    bool published;         /* (25) is over P, (26) relaxes to 0, and the outputs keep their colouring */
} rtsep_adf_config;

/* ---- The streaming engine ---- */

typedef struct rtsep_engine rtsep_engine;

/* The four FIR filters that serve the ADF methods, and a pair of microphones that are nobody's own. */
typedef struct {
    int taps;      /* unless the ADF learner writes them */
    int delay;     /* the taps that reach into the future: at most the longest wait */
    int partition; /* the internal hop: a power of two, from 64 */
    int refresh;   /* samples between new filters, a multiple of the partition */
    int fade;      /* samples over which new filters fade in, a multiple of the partition */
} rtsep_pair_config;

typedef struct {
    int rate, microphones;
    int signals;      /* in a frame: the microphones, then any that are only carried */
    int taps;         /* of each cross filter */
    int longest_wait; /* samples, for a late microphone: the post-filter's longest delay */
    rtsep_pair_config pair;
} rtsep_engine_config;

typedef struct {
    uint64_t glitches;     /* input samples that were NaN, infinite or absurdly large, and were taken as silence */
    uint64_t resets;       /* times that a microphone's cross filters diverged and were cleared */
    uint64_t late_updates; /* sets of a pair's filters that were sent too late */
    int wanted_wait;       /* the longest wait that would serve every late microphone */
} rtsep_engine_status;

/* `adf` is NULL for the default method; with it there must be two microphones. `post` is the engine's last stage, and
 * must outlive it. */
rtsep_engine *rtsep_engine_create(const rtsep_engine_config *config, const rtsep_adf_config *adf, rtsep_post *post);
void rtsep_engine_destroy(rtsep_engine *engine);
/* `in` and `out` are [frames][signals][microphones], and may be the same memory. */
void rtsep_engine_process(rtsep_engine *engine, const float *in, float *out, size_t frames);
/* Any thread may call these three. */
rtsep_engine_status rtsep_engine_report(const rtsep_engine *engine);
void rtsep_engine_restart(rtsep_engine *engine);
/* ADF needs no post-filter, and costs far less than one, so its audio passes `post` by until this is called. The next
 * rtsep_engine_process, even of no frames, then starts by letting `post` hear the last second. */
void rtsep_engine_listen(rtsep_engine *engine);

/* ADF engines. filters is [2][taps], g12 and then g21; gamma and mu are [2] in the same order. */
void rtsep_engine_read_adf(const rtsep_engine *engine, float *filters, double *gamma, double *mu);
/* The default method, on the thread that processes. Writes the cross filters off the diagonal of
 * [microphone][talker][taps], and the samples by which each microphone waits before them. */
void rtsep_engine_read_cross(const rtsep_engine *engine, float *filters, int *waits);

/* The default method with two microphones, on the thread of a pair's learner. A frame of the ring is [2][partition]
 * samples, a spell and a lead. The spell is 0 while no filters are wanted, and a new number each time that they come to
 * be. The lead is NaN, or the samples by which an onset of some 64 ms ago reached the first microphone sooner. */
rtsep_ring *rtsep_engine_feed(rtsep_engine *engine);
/* Sends [output][input][taps] filters that fade in at frame `due`, or as soon after as they arrive, if their spell
 * still lasts. False if earlier ones are still waiting. */
bool rtsep_engine_send(rtsep_engine *engine, const float *filters, int spell, uint64_t due);
