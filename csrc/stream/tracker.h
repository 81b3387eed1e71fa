/* Keeps the cross filters up to date while people move.
 *
 * Each filter g_kj minimises output k's power over that output's own short-term variance, in every bin. That is the
 * likelihood of independent talkers, and it makes every pause and every gap between harmonics count. The solver is the
 * echo filter's: a partitioned frequency-domain filter with a Kalman step for each weight. It differs in three ways.
 *
 * - The error is found anew over the whole last partition, in a window, which resolves a voice's harmonics.
 * - A talker who nears their microphone shifts and scales the whole filter. Those two numbers are read from all bins at
 *   once, far sooner than each weight could learn its part.
 * - Heads return to where they were, so the weights fall back toward their mean.
 */
#ifndef RTSEP_TRACKER_H
#define RTSEP_TRACKER_H

#include "stream/cross_filter.h"
#include "stream/seats.h"

/* The filter that takes one talker out of one microphone. */
typedef struct {
    float *doubt; /* [partitions] rows: the variance of each weight's error */
    float *mean;  /* [partitions] spectra: of the weights */
    bool known;   /* whether the talker has been heard; until then the filter is zero */
    float heard;  /* blocks for which they have been */
    float level;  /* the power of their onsets here, over that at their own microphone */
    int jumped;   /* as their seat had, when last seen */
    float turned; /* likewise */
    int waited;   /* samples by which this microphone waits longer than theirs */
} tracked_path;

typedef struct {
    cross_filter *filter;
    const seating *seats;
    bool behind_matrix; /* the filters' input has been separated once already */
    float *taper, *window;
    float *profile;          /* [partitions]: each one's expected power, over the first's */
    float *wander;           /* row: the variance that a weight gains in a block, over its power */
    float *regressors[MOST]; /* each track's spectra, tapered and weighted, as cross_history lays them out */
    float *noise[MOST];      /* rows: each error's recent power */
    float *work;
    tracked_path paths[MOST][MOST]; /* [microphone][talker] */
} cross_tracker;

void tracker_init(cross_tracker *tracker, memory_pool *pool, cross_filter *filter, const seating *seats);
/* Once after each block, before anything is learned from it. */
void tracker_listen(cross_tracker *tracker);
/* Updates the filters of microphone k from the last block. */
void tracker_learn(cross_tracker *tracker, int k);
/* Fits them to where the talkers now sit, and to the microphones' waits from the next block on. */
void tracker_follow(cross_tracker *tracker, int k, const int *waits);
/* Clears them. */
void tracker_forget(cross_tracker *tracker, int k);

#endif
