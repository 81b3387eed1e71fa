/* Mixes the tracks into an output's channels, at once or at the pace of the output's own clock. */
#ifndef RTSEP_PLAYBACK_H
#define RTSEP_PLAYBACK_H

#include "dsp/delay_line.h"
#include "rtsep.h"

typedef struct {
    rtsep_live_output output;
    int tracks;
    double rate;
    delay_line lines[RTSEP_MOST_MICROPHONES]; /* only with a margin */
    double position;                          /* in the lines, of the next frame to play */
    double reserve;                           /* frames that are left after a callback, on average */
    uint64_t sounded;                         /* frames played so far, less the silence of waiting */
    bool flowing;
} playback;

void playback_init(playback *playing, memory_pool *pool, const rtsep_live_output *output, int tracks, double rate);
/* On the thread that makes the [count][tracks]. Without a margin they are mixed into `out`; with one, they are kept. */
void playback_put(playback *playing, const float *tracks, int count, float *out);
/* On the output's own thread. False if the audio broke off, because one of the threads was held up. */
bool playback_get(playback *playing, float *out, int count);

#endif
