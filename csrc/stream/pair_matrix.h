/* Four FIR filters for two microphones, and what keeps them up to date: the ADF learner, which runs here, or a learner
 * on another thread, which is fed the audio and answers through the mailbox. */
#ifndef RTSEP_PAIR_MATRIX_H
#define RTSEP_PAIR_MATRIX_H

#include "adf/adf.h"
#include "dsp/ring.h"
#include "stream/mailbox.h"

typedef struct {
    fir_matrix fir;
    fir_bank banks[2]; /* the first starts as a pure delay. Only the ADF learner writes to them */
    int delay, refresh;
    adf_learner *adf; /* NULL with a learner on another thread */
    bool restarting;  /* the ADF learner, at its next refresh */
    filter_mailbox mailbox;
    rtsep_ring feed;
    float *frame; /* of the feed */
    float lead;   /* of an onset since the last frame, or NaN */
    int spell;    /* counts the times that the filters have been wanted */
    bool wanted;
    bool running; /* they are wanted, or still fading out */
} pair_matrix;

/* `adf` may be NULL. */
void matrix_init(pair_matrix *matrix, memory_pool *pool, const rtsep_engine_config *config,
                 const rtsep_adf_config *adf);
/* Takes `count` samples of both microphones from `position`, all within one hop. While the filters are running, it
 * replaces them by the outputs, which lag by the delay. */
void matrix_run(pair_matrix *matrix, int signal, uint64_t position, int count, float samples[][HOP]);
/* Ends the hop before `position`. */
void matrix_advance(pair_matrix *matrix, uint64_t position);
/* Starts a spell in which the other thread's filters are used, from none, or ends it. */
void matrix_want(pair_matrix *matrix, bool wanted);

#endif
