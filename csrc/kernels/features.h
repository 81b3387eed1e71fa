/* The post-filter's features. Each is a ratio, so that level changes nothing. */
#pragma once

#include "kernels/spectrogram.h"
#include "post/senses.h"

enum { REMOVED }; /* the feature that is the share of the microphone's power which the linear stage took */

#define NOTHING 1e-30f /* added to a power before dividing by it */
#define NEPER 0.2f     /* of power, in a feature: 1 is 22 dB */

INLINE vec approach(float *average, vec value, float pace)
{
    const vec moved = load(average) + pace * (value - load(average));
    store(average, moved);
    return moved;
}

INLINE void write_terms(track_senses *track, float pace, const float *totals, ptrdiff_t stride, float *terms)
{
    const float leak = 0.05f; /* of R's power: about the most that a working linear stage leaves in Y */
    for (int f = 0; f < stride; f += LANES) {
        const cvec x = cload(track->microphone + f, stride), y = cload(track->linear + f, stride), r = csub(x, y);
        const cvec others = csub(cload(totals + f, stride), x), product = cmul_conj(y, r);
        const vec y_power = cpower(y), r_power = cpower(r);
        const vec re = approach(track->recent + f, product.re, pace);
        const vec im = approach(track->recent + stride + f, product.im, pace);
        const vec inverse = 1 / (approach(track->recent + 3 * stride + f, r_power, pace) + NOTHING);
        const vec standing = y_power / (y_power + leak * r_power + NOTHING);
        const vec unusual = y_power / (y_power + load(track->recent + 4 * stride + f) * r_power + NOTHING);
        const vec found[BAND_SUMS] = {
            [X_POWER] = cpower(x),
            [Y_POWER] = y_power,
            [R_POWER] = r_power,
            [Y_TIMES_R] = product.re,
            [RECENT_Y] = approach(track->recent + 2 * stride + f, y_power, pace),
            [COHERENT_Y] = re * inverse * re + im * inverse * im,
            [Y_OVER_R] = standing * y_power,
            [R_UNDER_Y] = standing * r_power,
            [Y_OVER_USUAL] = unusual * y_power,
            [R_UNDER_USUAL] = unusual * r_power,
            [Y_OVER_ALL] = y_power / (load(totals + 2 * stride + f) + NOTHING) * y_power,
            [X_TIMES_O] = cmul_conj(x, others).re,
            [O_POWER] = cpower(others),
        };
        UNROLL
        for (int term = 0; term < BAND_SUMS; term++)
            store(terms + term * stride + f, found[term]);
    }
}

/* For each bin, the share of R's power that Y seldom exceeds while only the others speak. */
INLINE void spread_usual_leak(const rtsep_post_frames *frames, const track_senses *track, float *leaks)
{
    const float margin = 4;
    float by_band[RTSEP_BAND_SLOTS];
    for (int b = 0; b < RTSEP_BAND_SLOTS; b += LANES)
        store(by_band + b, margin * exponential(-load(track->usual_removal + b) / NEPER));
    for (int band = 0; band < frames->bands; band++)
        for (int f = frames->edges[band]; f < frames->edges[band + 1]; f += LANES)
            store(leaks + f, splat(by_band[band]));
}

/* Slots above the last band repeat it, so that a low sample rate still gives the network all its bands. */
KERNEL void sum_bands(const rtsep_post_frames *frames, const listener_pace *pace, track_senses *tracks, float *totals,
                      float *terms)
{
    const ptrdiff_t stride = rtsep_fft_stride(frames->size);
    memset(totals, 0, 3 * stride * sizeof(float));
    for (track_senses *track = tracks; track < tracks + frames->microphones; track++)
        for (int f = 0; f < stride; f += LANES) {
            cstore(totals + f, stride, cadd(cload(totals + f, stride), cload(track->microphone + f, stride)));
            add_to(totals + 2 * stride + f, cpower(cload(track->linear + f, stride)));
        }
    for (track_senses *track = tracks; track < tracks + frames->microphones; track++) {
        spread_usual_leak(frames, track, track->recent + 4 * stride);
        write_terms(track, pace->coherence, totals, stride, terms);
        for (int band = 0; band < frames->bands; band++) {
            const int first = frames->edges[band], last = frames->edges[band + 1];
            vec sums[BAND_SUMS] = {{0}};
            for (int f = first; f < last; f += LANES) {
                const mask inside = (mask){EACH_LANE(LANE_NUMBER)} < last - f;
                UNROLL
                for (int term = 0; term < BAND_SUMS; term++)
                    sums[term] += choose(inside, load(terms + term * stride + f), (vec){0});
            }
            const float share = 1 / (float)(last - first);
            UNROLL
            for (int term = 0; term < BAND_SUMS; term++)
                track->sums[term][band] = total(sums[term]) * share;
        }
        for (int term = 0; term < BAND_SUMS; term++)
            for (int band = frames->bands; band < RTSEP_BAND_SLOTS; band++)
                track->sums[term][band] = track->sums[term][frames->bands - 1];
    }
}

INLINE void follow_floor(noise_floor *noise, const float *power, const track_senses *track, const listener_pace *pace)
{
    const int64_t span = track->counted / pace->span;
    const int spans = span < FLOOR_SPANS ? (int)span + 1 : FLOOR_SPANS;
    float *least = noise->least[span % FLOOR_SPANS];
    for (int b = 0; b < RTSEP_BAND_SLOTS; b += LANES) {
        const vec now =
            approach(noise->smoothed + b, load(power + b), fmaxf(pace->smoothing, 1 / (float)track->unbroken));
        vec floor = now;
        if (track->unbroken == pace->settling) {
            store(least + b, track->counted % pace->span ? smaller(load(least + b), now) : now);
            for (int s = 0; s < spans; s++)
                floor = smaller(floor, load(noise->least[s] + b));
            approach(noise->dwell + b, floor / (now + NOTHING), fmaxf(pace->level, 1 / (float)(track->counted + 1)));
        } else if (track->counted) {
            floor = load(noise->floor + b);
        }
        store(noise->floor + b, floor);
    }
}

INLINE float speech_power(const track_senses *track, int term)
{
    float sum = 0;
    for (int b = 0; b < RTSEP_SPEECH_BANDS; b++)
        sum += track->sums[term][b];
    return sum / RTSEP_SPEECH_BANDS;
}

/* Digital silence says nothing about the room, and nor do the frames that reach into it. */
INLINE void follow_levels(track_senses *track, const listener_pace *pace)
{
    const float silence = 1e-10f; /* of the long-term power */
    const float power = speech_power(track, X_POWER);
    if (power <= silence * track->level) {
        track->unbroken = 0;
        return;
    }
    track->level += fmaxf(pace->level, 1 / (float)++track->sounding) * (power - track->level);
    track->unbroken += track->unbroken < pace->settling;
    follow_floor(&track->microphone_noise, track->sums[X_POWER], track, pace);
    follow_floor(&track->linear_noise, track->sums[Y_POWER], track, pace);
    track->counted += track->unbroken == pace->settling;
}

INLINE vec log_ratio(vec over, vec under) { return clamp(NEPER * rough_log(over / under), -3, 3); }
INLINE vec correlation(vec product, vec power, vec other) { return product / square_root(power) / square_root(other); }

/* The mean of log R / Y where R outweighs both Y and the noise: how well the linear stage does against the others. */
INLINE vec follow_removal(track_senses *track, int b, vec y, vec r, vec floor, float memory)
{
    const vec weight = r / (r + 4 * y + 100 * floor), heard = load(track->removals + b) + weight;
    const vec usual = load(track->usual_removal + b);
    store(track->usual_removal + b, usual + weight / (heard + 1) * (log_ratio(r, y) - usual));
    store(track->removals + b, smaller(heard, splat(memory)));
    return usual;
}

KERNEL void describe_bands(const rtsep_post_frames *frames, const listener_pace *pace, track_senses *tracks,
                           float *features, float *floors)
{
    const float faintest = 1e-8f; /* of a microphone's long-term power: bands that hold nothing all look alike */
    for (int k = 0; k < frames->microphones; k++)
        follow_levels(&tracks[k], pace);
    for (int k = 0; k < frames->microphones; k++, features += RTSEP_FEATURES * RTSEP_BAND_SLOTS)
        for (int b = 0; b < RTSEP_BAND_SLOTS; b += LANES) {
            const track_senses *own = &tracks[k];
            vec other_x = {0}, other_y = {0}, other_floor = {0}, sums[BAND_SUMS];
            for (const track_senses *other = tracks; other < tracks + frames->microphones; other++)
                if (other != own) {
                    const float least = faintest * other->level + NOTHING;
                    other_x += load(other->sums[X_POWER] + b) + least;
                    other_y += load(other->sums[Y_POWER] + b) + least;
                    other_floor += load(other->linear_noise.floor + b) + least;
                }
            UNROLL
            for (int term = 0; term < BAND_SUMS; term++)
                sums[term] = load(own->sums[term] + b);
            const float least = faintest * own->level + NOTHING;
            const vec x = sums[X_POWER] + least, y = sums[Y_POWER] + least, r = sums[R_POWER] + least;
            const vec floor = load(own->linear_noise.floor + b),
                      microphone_floor = load(own->microphone_noise.floor + b);
            const vec usual_removal = follow_removal(&tracks[k], b, y, r, floor, pace->removals);
            const vec found[RTSEP_FEATURES] = {
                [REMOVED] = log_ratio(splat(speech_power(own, R_POWER)), splat(speech_power(own, X_POWER) + NOTHING)),
                log_ratio(x, y),
                log_ratio(r, y),
                log_ratio(y, other_y),
                log_ratio(x, other_x),
                log_ratio(other_x, other_y),
                log_ratio(y, floor + least) - 1,
                log_ratio(other_y, other_floor) - 1,
                log_ratio(y, splat(0.01f * own->level + NOTHING)),
                log_ratio(microphone_floor + least, floor + least),
                correlation(sums[Y_TIMES_R], y, r),
                correlation(sums[X_TIMES_O], x, sums[O_POWER] + least),
                2 * sums[COHERENT_Y] / (sums[RECENT_Y] + least) - 1,
                sums[Y_OVER_R] / y + sums[R_UNDER_Y] / r - 1,
                sums[Y_OVER_USUAL] / y + sums[R_UNDER_USUAL] / r - 1,
                2 * usual_removal - 1,
                2 * sums[Y_OVER_ALL] / y - 1,
                2 * log_ratio(load(own->linear_noise.dwell + b), splat(1)) + 1.5f,
                2 * log_ratio(load(own->microphone_noise.dwell + b), splat(1)) + 1.5f,
            };
            UNROLL
            for (int feature = 0; feature < RTSEP_FEATURES; feature++)
                store(features + feature * RTSEP_BAND_SLOTS + b, found[feature]);
            store(floors + k * RTSEP_BAND_SLOTS + b, microphone_floor);
        }
}
