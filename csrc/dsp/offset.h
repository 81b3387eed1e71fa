/* Finds a microphone's DC offset. A signal without an evident one is left exactly as it is, which no high-pass does. */
#ifndef RTSEP_OFFSET_H
#define RTSEP_OFFSET_H

#include <stdbool.h>

typedef struct {
    double mean, power;
    int partitions; /* seen so far, up to the memory */
    bool evident;
    float offset; /* to subtract from the next partition */
} offset_tracker;

/* Takes a partition, of some 8 ms, from which the offset has been subtracted. */
static inline void offset_follow(offset_tracker *tracker, const float *samples, int count)
{
    enum { MEMORY = 512 }; /* partitions */
    float sum = 0, squares = 0;
#pragma omp simd reduction(+ : sum, squares)
    for (int t = 0; t < count; t++)
        sum += samples[t], squares += samples[t] * samples[t];
    tracker->partitions += tracker->partitions < MEMORY;
    tracker->mean += (tracker->offset + (double)sum / count - tracker->mean) / tracker->partitions;
    tracker->power += ((double)squares / count - tracker->power) / tracker->partitions;
    /* The offset's share of the power must be large while a slow wave could still explain it. */
    const double evident_share = 0.003 + 60.0 / (tracker->partitions * tracker->partitions);
    tracker->evident |= tracker->mean * tracker->mean > evident_share * tracker->power;
    if (tracker->evident)
        tracker->offset += 0.25f * ((float)tracker->mean - tracker->offset);
}

#endif
