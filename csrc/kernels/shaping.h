/* Applies the post-filter's decisions to a spectrum, and draws the room tone that they took away. */
#pragma once

#include "kernels/features.h"

/* Uniform noise of variance 1 / 3 that depends on the seed and the bin alone. */
INLINE vec hashed_noise(uint32_t seed, int f)
{
    bits hash = ((bits){EACH_LANE(LANE_NUMBER)} + (uint32_t)f) * 0x9e3779b1u + seed * 0x632be5abu;
    hash = (hash ^ hash >> 16) * 0x85ebca6bu;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35u;
    return __builtin_convertvector((mask)hash, vec) * 0x1p-31f;
}

/* A bin's gains lie between those of the two knots on either side of its ratio of Y to R. */
KERNEL void bin_gains(const post_shaping *shaping, const float *microphone, const float *linear)
{
    const float decibels = 4.3429448f; /* in a neper of power */
    const rtsep_post_frames *frames = shaping->frames;
    const ptrdiff_t stride = rtsep_fft_stride(frames->size);
    const int knots = shaping->knots;
    for (int row = 0; row <= 2 * knots; row++)
        for (int band = 0; band < frames->bands; band++)
            for (int f = frames->edges[band]; f < frames->edges[band + 1]; f += LANES)
                store(shaping->by_bin + row * stride + f, splat(shaping->decisions[row * RTSEP_BAND_SLOTS + band]));
    for (int f = 0; f < stride; f += LANES) {
        const cvec y = cload(linear + f, stride), r = csub(cload(microphone + f, stride), y);
        const vec ratio = decibels * rough_log((cpower(y) + NOTHING) / (cpower(r) + NOTHING));
        const vec place = (ratio - (float)RTSEP_FIRST_KNOT) / (float)RTSEP_KNOT_STEP;
        for (int part = 0; part < 2; part++) {
            const float *at = shaping->by_bin + part * knots * stride + f;
            vec gain = load(at);
            for (int knot = 1; knot < knots; knot++, at += stride)
                gain += clamp(place - (float)(knot - 1), 0, 1) * (load(at + stride) - load(at));
            store(shaping->gains + part * stride + f, gain);
        }
    }
}

/* Replaces Y with g1 Y + g2 R. */
KERNEL void shape_spectrum(const post_shaping *shaping, const float *microphone, float *linear)
{
    const ptrdiff_t stride = rtsep_fft_stride(shaping->frames->size);
    for (int f = 0; f < stride; f += LANES) {
        const cvec y = cload(linear + f, stride), r = csub(cload(microphone + f, stride), y);
        cstore(linear + f, stride,
               cadd(cscale(y, load(shaping->gains + f)), cscale(r, load(shaping->gains + stride + f))));
    }
}

/* Adds noise for overlap-add under sine windows. `window_energy` is that of the analysis. */
KERNEL void add_room_tone(const post_shaping *shaping, float window_energy, uint32_t seed, float *spectrum)
{
    const float kept = 0.82f; /* the gains also let a little bleed through, beneath the room's noise */
    const int size = shaping->frames->size;
    const ptrdiff_t stride = rtsep_fft_stride(size);
    const float scale = 1.5f * kept * (float)size / window_energy,
                *tone = shaping->by_bin + 2 * shaping->knots * stride;
    for (int f = 0; f < size / 2; f += LANES) {
        const vec gain = load(shaping->gains + f);
        const vec missing = square_root(scale * larger(1 - gain * gain, (vec){0}) * load(tone + f));
        add_to(spectrum + f, missing * hashed_noise(2 * seed, f));
        add_to(spectrum + stride + f, missing * hashed_noise(2 * seed + 1, f));
    }
}
