/* A delay that another thread steers: it jumps and drifts as told, from exactly the frame that it is told to. */
#ifndef RTSEP_STEERING_H
#define RTSEP_STEERING_H

#include <stdatomic.h>

#include "rtsep.h"

typedef struct {
    double delay, drift; /* in samples, at frame `since` */
    uint64_t since;
    rtsep_steering next;
    _Atomic bool waiting;
} steered_delay;

static inline double delay_at(const steered_delay *steered, uint64_t frame)
{
    return steered->delay + steered->drift * (double)(frame - steered->since);
}

/* On the steering thread. */
static inline bool steering_send(steered_delay *steered, const rtsep_steering *steering)
{
    if (steered->waiting)
        return false;
    steered->next = *steering;
    steered->waiting = true;
    return true;
}

/* On the audio thread. True if a change took effect that asks for a fresh start. */
static inline bool steering_take(steered_delay *steered, uint64_t frame)
{
    if (!steered->waiting || steered->next.due > frame)
        return false;
    const rtsep_steering next = steered->next;
    steered->delay = delay_at(steered, frame) + next.jump;
    steered->drift = next.drift;
    steered->since = frame;
    steered->waiting = false;
    return next.afresh;
}

#endif
