/* Hands filters from a learner's thread to the audio thread, which never waits for it. */
#ifndef RTSEP_MAILBOX_H
#define RTSEP_MAILBOX_H

#include <stdatomic.h>

#include "dsp/fir.h"

typedef struct {
    fir_bank bank;
    int spell;
    uint64_t due;
} filter_update;

/* The audio thread uses the last two updates that it took, one fading into the other. Two more may wait. */
enum { MAILBOX_IN_USE = 2, MAILBOX_SLOTS = 4 };

typedef struct {
    filter_update slot[MAILBOX_SLOTS];
    _Atomic uint64_t sent, taken, late;
    int taps;
    rtsep_fft fft; /* the sender's */
} filter_mailbox;

void mailbox_init(filter_mailbox *mailbox, memory_pool *pool, const fir_matrix *fir, int taps);
bool mailbox_send(filter_mailbox *mailbox, const fir_matrix *fir, const float *filters, int spell, uint64_t due);
/* The oldest waiting update, if it is due. */
const filter_update *mailbox_take(filter_mailbox *mailbox, uint64_t now);

/* The update that was taken last. */
static inline const filter_update *mailbox_newest(const filter_mailbox *mailbox)
{
    return &mailbox->slot[(mailbox->taken - 1) % MAILBOX_SLOTS];
}

#endif
