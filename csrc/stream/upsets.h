/* Notices when a wireless microphone's lag jumps, or a knob is turned. The filters then still hold but for one number,
 * so they are moved or scaled, which is much quicker than learning them again.
 *
 * The test is whether the bleed, as the mean filter would have it, is in the microphone: at its old time and size, at
 * the delay that the onsets now show, or at another size. The room's echo must match too, so a reflection, a codec or
 * another voice does not pass.
 */
#ifndef RTSEP_UPSETS_H
#define RTSEP_UPSETS_H

#include "stream/tracker.h"

typedef struct {
    float jump, turn; /* the evidence for each, as cumulative sums */
    float gain;       /* dB by which the bleed has lately been louder than expected */
    int presumed;     /* blocks of speech for which this path has only followed the opposite one */
} upset_watch;

/* For each talker who is speaking. Tells the seats of what it finds. */
void upsets_watch(upset_watch watches[][MOST], const cross_tracker *tracker, seating *seats);

#endif
