/* A bounded queue of frames between one writing thread and one reading thread. Neither ever waits. */
#ifndef RTSEP_RING_H
#define RTSEP_RING_H

#include <stdatomic.h>

#include "dsp/pool.h"
#include "rtsep.h"

struct rtsep_ring {
    float *data;
    size_t width, capacity; /* floats in a frame, and frames */
    _Atomic uint64_t written, read, lost;
};

void ring_init(rtsep_ring *ring, memory_pool *pool, size_t width, size_t capacity);
/* All of the frames or, if they do not fit, none. */
bool ring_write(rtsep_ring *ring, const float *from, size_t frames);

#endif
