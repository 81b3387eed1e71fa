/* The echo path by a Kalman filter on partitioned blocks in frequency, with a variance for each weight and none between
 * them. The paper's decorrelator and a fixed leak are applied to it. */
#ifndef RTSEP_ECHO_KALMAN_H
#define RTSEP_ECHO_KALMAN_H

#include "echo/echo_source.h"

typedef struct {
    float *doubt[MAX_REFERENCES]; /* [partitions] rows: the variance of each weight's error */
    float *noise, *recent_error;  /* rows: the error's power, with a short and a longer memory */
    int turn;                     /* the partition whose turn it is to be cut back to its length */
} kalman_filter;

typedef struct {
    const float *error;        /* a block, which one more sample precedes */
    const float *recent_power; /* row: of the microphone */
    float wander;              /* variance that a weight gains, over its power */
    float least, most;         /* doubt, over the gain that would explain the error, and the microphone */
} kalman_lesson;

void kalman_init(kalman_filter *filter, memory_pool *pool, const echo_source *source);
void kalman_restart(kalman_filter *filter, const echo_source *source);
void kalman_take_over(kalman_filter *to, const kalman_filter *from, const echo_source *source, float inherited_doubt);
/* Moves each reference's weights, and leaves the sum of their doubts in the row `total`. */
void kalman_update(kalman_filter *filter, const echo_source *source, const kalman_lesson *lesson, float *const *weights,
                   float *total);

#endif
