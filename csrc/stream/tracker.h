#ifndef RTSEP_TRACKER_H
#define RTSEP_TRACKER_H

#include "stream/cross_filter.h"
#include "stream/seats.h"

typedef struct {
    float *doubt; /* [partitions] rows: the variance of each weight's error */
    bool known;   /* whether the talker has been heard; until then the filter is zero */
    float level;  /* the power of their direct sound here, over that at their own microphone */
    float delay;  /* of their seat, as last seen */
    int waited;   /* samples by which this microphone waits longer than theirs */
    int first;    /* the first tap that is used */
} tracked_path;

typedef struct {
    float *spectrum;   /* of the track's last two partitions, tapered */
    float *power;      /* row: its recent power */
    float *regressors; /* those spectra where the track holds its own talker, as cross_history lays them out */
    float *noise;      /* row: the error's recent power */
    float heard, left; /* recent energies of the microphone, and of the output with full trust */
    float strikes;     /* recent blocks in which the output ran away */
    bool failing, muted;
} tracked_row;

typedef struct {
    cross_filter *filter;
    int taps;
    float millisecond;
    float *taper, *window, *profile, *work, *response, *shape;
    tracked_row rows[MOST];
    tracked_path paths[MOST][MOST];
    bool behind_matrix;
    _Atomic uint64_t resets;
} cross_tracker;

void tracker_init(cross_tracker *tracker, memory_pool *pool, cross_filter *filter, int taps, int rate);
void tracker_restart(cross_tracker *tracker);
void tracker_listen(cross_tracker *tracker, const seating *seats);
void tracker_learn(cross_tracker *tracker, const seating *seats, const int *waits, int k);
void tracker_guard(cross_tracker *tracker);
void tracker_read(const cross_tracker *tracker, int k, int j, float *taps);

#endif
