/* The paper's input model, estimated as the signal arrives, and the decorrelator's tap that follows from it. */
#ifndef RTSEP_HMM_H
#define RTSEP_HMM_H

#include "rtsep/kernels.h"

/* What a step of expectation gathers, for each state. */
typedef struct {
    double visits[2], leaves[2], squares[2];
    double products; /* of neighbouring samples */
} hmm_counts;

typedef struct {
    rtsep_hmm model;
    hmm_counts counts;
    double belief[2]; /* the forward probabilities */
    double tap;
} hmm_follower;

/* Hears `count` samples, which one more precedes, and keeps this share of what it had counted before. */
void hmm_follow(hmm_follower *follower, const float *signal, int count, double keep);

#endif
