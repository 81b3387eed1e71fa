/* Sees to it that the cross filters never make a microphone much louder than it was.
 *
 * Filters that do so are not applied, and shrink until they stop. If they would drown the microphone, it may be muted,
 * so they are kept for its return. But if it still hears the room, they have diverged, and are cleared.
 */
#ifndef RTSEP_GUARD_H
#define RTSEP_GUARD_H

#include <math.h>

#include "stream/cross_filter.h"

typedef enum { SOUND, MUTED, HARMFUL, DIVERGED } verdict;

typedef struct {
    float heard, left; /* recent energies of the microphone, and of what the filters leave of it */
    float strikes;     /* recent blocks that suggest divergence */
    verdict verdict;
} track_guard;

static const float GUARD_SHRINK = 0.7f; /* in each harmful block */

/* At the end of a block. `hearing` says that the microphone has just heard an onset that another one did. */
static inline void guard_judge(track_guard *guard, const cross_filter *filter, int k, bool hearing)
{
    const float keep = 0.7f, louder = 2, drowned = 30; /* of energies */
    const float strike_keep = 0.99f, most_strikes = 12;
    const float *x = filter->input[k] + filter->fft.half;
    const float heard = filter->kernels->dot(x, x, filter->block);
    const float left = filter->kernels->dot(filter->error[k], filter->error[k], filter->block);
    if (left > drowned * heard) {
        guard->verdict = MUTED;
    } else {
        guard->heard = keep * guard->heard + heard, guard->left = keep * guard->left + left;
        guard->verdict = guard->left > louder * guard->heard ? HARMFUL : SOUND;
    }
    guard->strikes = strike_keep * guard->strikes + (guard->verdict != SOUND && hearing);
    if (!isfinite(left) || guard->strikes > most_strikes)
        *guard = (track_guard){.verdict = DIVERGED};
}

#endif
