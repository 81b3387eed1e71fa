/* Sees to it that the cross filters never make a microphone much louder than it was.
 *
 * Filters that do so are not applied, and shrink until they stop. That is all that a knob turned down needs. If it does
 * not help they have diverged, and are cleared.
 */
#ifndef RTSEP_GUARD_H
#define RTSEP_GUARD_H

#include <math.h>

#include "stream/cross_filter.h"

typedef enum { SOUND, MUTED, HARMFUL, DIVERGED } verdict;

typedef struct {
    float heard, left; /* recent energies of the microphone, and of what the filters leave of it */
    float strikes;     /* recent blocks in which they were harmful */
    verdict verdict;
} track_guard;

static const float GUARD_SHRINK = 0.7f; /* in each harmful block */

/* At the end of a block. */
static inline void guard_judge(track_guard *guard, const cross_filter *filter, int k)
{
    const float keep = 0.7f, louder = 2, muted = 1e-6f, strike_keep = 0.97f, most_strikes = 16;
    const float *x = filter->input[k] + filter->fft.half;
    const float heard = filter->kernels->dot(x, x, filter->block);
    const float left = filter->kernels->dot(filter->error[k], filter->error[k], filter->block);
    if (isfinite(left) && heard <= muted * left) {
        guard->verdict = MUTED;
        return;
    }
    guard->heard = keep * guard->heard + heard, guard->left = keep * guard->left + left;
    const bool harmful = guard->left > louder * guard->heard;
    guard->strikes = strike_keep * guard->strikes + (left > louder * heard);
    if (!isfinite(guard->left) || guard->strikes > most_strikes)
        *guard = (track_guard){.verdict = DIVERGED};
    else
        guard->verdict = harmful ? HARMFUL : SOUND;
}

#endif
