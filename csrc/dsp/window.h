#ifndef RTSEP_WINDOW_H
#define RTSEP_WINDOW_H

#include <math.h>

#include "dsp/pool.h"

/* A window that is 1 between a rise and a fall of so many samples, each half a Hann window. */
static inline float *tapered_window(memory_pool *pool, int size, int rise, int fall)
{
    float *window = pool_floats(pool, size);
    for (int t = 0; t < size && window; t++) {
        const double height = sin(M_PI / 2 * fmin(1, fmin((t + 0.5) / rise, (size - t - 0.5) / fall)));
        window[t] = (float)(height * height);
    }
    return window;
}

static inline float *hann_window(memory_pool *pool, int size) { return tapered_window(pool, size, size / 2, size / 2); }

#endif
