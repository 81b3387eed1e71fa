/* Where samples enter the audio path. One NaN would spoil a filter's state for good. */
#ifndef RTSEP_INPUT_H
#define RTSEP_INPUT_H

#include <math.h>

#include "isa/kernels.h"

/* Copies every `width`th sample less an offset, with silence for any that is not sound. Returns how many were not. */
static inline int take_input(float *to, const float *in, int width, int count, float offset)
{
    const float absurd = 1e7f; /* no recording is 140 dB above full scale, and below that no power overflows */
    int glitches = 0;
    for (int t = 0; t < count; t++) {
        const bool sound = fabsf(in[t * width]) < absurd;
        to[t] = sound ? in[t * width] - offset : 0;
        glitches += !sound;
    }
    return glitches;
}

/* How many of the next `frames` lie in the hop that `position` is in. */
static inline size_t left_in_hop(uint64_t position, size_t frames)
{
    const size_t left = HOP - position % HOP;
    return left < frames ? left : frames;
}

#endif
