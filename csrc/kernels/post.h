/* The post-filter, for whole recordings and for streams. */
#pragma once

#include "kernels/spectrogram.h"

/* Uniform noise of variance 1 / 3 that depends on the seed and the bin alone. */
INLINE vec hashed_noise(uint32_t seed, int f)
{
    bits hash = ((bits){EACH_LANE(LANE_NUMBER)} + (uint32_t)f) * 0x9e3779b1u + seed * 0x632be5abu;
    hash = (hash ^ hash >> 16) * 0x85ebca6bu;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35u;
    return __builtin_convertvector((mask)hash, vec) * 0x1p-31f;
}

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

KERNEL void post_filter(rtsep_shape shape, int signals, float *wanted, const float *rest, const rtsep_post_model *model,
                        float *work)
{
    const float ring = 0.6f; /* from one frame to the next */
    const float audible = 7; /* times the room tone: a talker's track is not cut below this, which would leave holes */
    const ptrdiff_t stride = shape.stride, size = 2 * stride * shape.frames;
    float *echo = work + 4 * stride;
    memset(echo, 0, 2 * stride * sizeof(float));
    for (ptrdiff_t t = 0; t < shape.frames; t++) {
        const float *power[2] = {power_row(work, wanted + 2 * t * stride, shape.stride),
                                 power_row(work + 2 * stride, rest + 2 * t * stride, shape.stride)};
        const float activity = model->activity[t];
        const uint32_t seed = model->seed + 2 * (uint32_t)t;
        for (int f = 0; f < stride; f += LANES) {
            presence heard[2];
            UNROLL
            for (int k = 0; k < 2; k++) {
                const float *now = power[k] + f;
                const vec near = mean_of_three(now), past = ring * load(echo + k * stride + f) + (1 - ring) * near;
                store(echo + k * stride + f, past);
                heard[k].echo = 1.4f * load(now) + 2.4f * past;
                heard[k].power = 2 * (mean_of_three(now - 3) + near + mean_of_three(now + 3));
            }
            const vec tone = load(model->tone + f);
            vec gain[2];
            wiener_gains(heard[0], heard[1], load(model->bleed + f), load(model->loss + f), tone,
                         load(model->rest_noise + f), activity, model->other_activity[t], gain);
            const vec spared = activity * audible * tone / (load(power[0] + f) + audible * tone + TINY);
            gain[0] = square_root(gain[0] * gain[0] + (1 - gain[0] * gain[0]) * spared);
            const ptrdiff_t here = 2 * t * stride + f;
            for (ptrdiff_t at = here; at < signals * size; at += size)
                cstore(wanted + at, stride,
                       cadd(cscale(cload(wanted + at, stride), gain[0]), cscale(cload(rest + at, stride), gain[1])));
            if (activity < 1) { /* overlap-add halves the power of frames that do not agree, hence 3 and not 3 / 2 */
                const vec missing = square_root(3 * (1 - activity) * larger(1 - gain[0] * gain[0], (vec){0}) * tone);
                add_to(wanted + here, missing * hashed_noise(seed, f));
                add_to(wanted + here + stride, missing * hashed_noise(seed + 1, f));
            }
        }
    }
}
