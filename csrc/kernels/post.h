/* The post-filter, for whole recordings and for streams. */
#pragma once

#include "kernels/spectrogram.h"

typedef struct {
    vec power, echo; /* of this moment, and with what still rings in the room */
} presence;

/* Wiener gains for the output and for the rest of its microphone. The first removes the other talker's bleed, and
 * closes while this talker is silent. The second returns what the filters took from this talker: a talker who speaks
 * alone gets their own microphone back. So does a sound that is neither talker's. */
INLINE void wiener_gains(presence wanted, presence rest, vec bleed, vec loss, vec tone, vec rest_noise, float activity,
                         float other_activity, vec gain[2])
{
    const float closed = 60 * (1 - activity);
    const vec other = larger(rest.echo - 2 * rest_noise, (vec){0});
    const vec kept = activity * wanted.power + tone + TINY,
              returned = activity * loss * wanted.echo + rest_noise + TINY;
    gain[0] = kept / (kept + other_activity * (1 + closed) * bleed * other);
    gain[1] = returned / (returned + other_activity * (rest.power + closed * other));
}

KERNEL void gate_gains(const rtsep_gate_model *model, const float *power, const float *echo, float activity,
                       float other_activity, float gains[2][MAX_BANDS])
{
    for (int b = 0; b < MAX_BANDS; b += LANES) {
        const presence wanted = {load(power + b), load(echo + b)};
        const presence rest = {load(power + MAX_BANDS + b), load(echo + MAX_BANDS + b)};
        vec gain[2];
        wiener_gains(wanted, rest, load(model->bleed + b), load(model->loss + b), load(model->tone + b),
                     load(model->rest_noise + b), activity, other_activity, gain);
        store(gains[0] + b, gain[0]), store(gains[1] + b, gain[1]);
    }
}
