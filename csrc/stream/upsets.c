#include "stream/upsets.h"

#include <math.h>
#include <stdlib.h>

enum { LOWEST_BIN = 20, HIGHEST_BIN = 192 };  /* about 150 to 1500 Hz, where sway matters little */
enum { PRESUMED = 60 };                       /* blocks of speech in which a wrong guess shows itself */
static const float SETTLED = 30;              /* blocks in a mean that can be tested */
static const float JUMP = 0.6f;               /* ms: more than a lean moves a seat */
static const float TURN = 7;                  /* dB: more than a lean or an automatic gain changes */
static const float LONGEST_TURN = 20;         /* dB: more is a mute or a noise gate */
static const float CHANCE = 0.15f;            /* a correlation, or a gain in one, that means nothing */
static const float MATCH = 0.6f;              /* the correlation from which a gain can be read */
static const float PROOF = 3, TURN_PROOF = 2; /* sums of correlations past those two */
static const float GAIN_KEEP = 0.8f;

/* The mean filter's estimate over the last partition, in the second half of the transform's frame. */
static const float *expect(const cross_tracker *tracker, int k, int j)
{
    const cross_filter *filter = tracker->filter;
    const int stride = filter->fft.stride;
    echo_path path = cross_path(filter, k, j, filter->blocks);
    float *spectrum = memset(tracker->work, 0, cross_spectrum(filter) * sizeof(float));
    path.weights = tracker->paths[k][j].mean;
    filter->kernels->echo_predict(&path, cross_history(filter, filter->tracks[j].spectra, filter->blocks), 0, spectrum);
    for (float *part = spectrum; part <= spectrum + stride; part += stride) {
        memset(part, 0, LOWEST_BIN * sizeof(float));
        memset(part + HIGHEST_BIN, 0, (stride - HIGHEST_BIN) * sizeof(float));
    }
    fft_inverse(&filter->fft, spectrum, filter->fft.frame);
    return filter->fft.frame + filter->fft.half;
}

/* The correlation with the microphone `late` samples later, and the dB by which that holds the estimate more strongly.
 */
static float compare(const cross_filter *filter, const float *x, const float *estimate, int late, float *gain)
{
    const int count = (filter->fft.half - abs(late)) / MAX_LANES * MAX_LANES;
    x += late > 0 ? late : 0, estimate += late < 0 ? -late : 0;
    const double both = filter->kernels->dot(x, estimate, count),
                 size = filter->kernels->dot(estimate, estimate, count);
    if (!(size > 0 && both != 0))
        return 0;
    if (gain)
        *gain = (float)(20 * log10(fabs(both) / size));
    return (float)(both / sqrt(size * filter->kernels->dot(x, x, count) + 1e-60));
}

static void watch_path(upset_watch watches[][MOST], const cross_tracker *tracker, seating *seats, int k, int j)
{
    const cross_filter *filter = tracker->filter;
    upset_watch *watch = &watches[k][j];
    const float *estimate = expect(tracker, k, j), moved = seats_moved(seats, k, j);
    const int late = (int)lroundf(moved);
    float gain = 0;
    const float match = compare(filter, filter->input[k], estimate, 0, &gain);
    watch->presumed -= watch->presumed > 0;

    if (fabsf(moved) > JUMP * seats->millisecond && abs(late) < filter->fft.half / 2)
        watch->jump += compare(filter, filter->input[k], estimate, late, NULL) - fmaxf(match, CHANCE);
    watch->jump = fmaxf(watch->jump - CHANCE, 0);
    if (match > MATCH && fabsf(gain) < LONGEST_TURN) {
        watch->gain += (1 - GAIN_KEEP) * (gain - watch->gain);
        watch->turn = fminf(fabsf(gain), fabsf(watch->gain)) > TURN ? watch->turn + match - MATCH : 0;
    }
    if (watch->jump < PROOF && watch->turn < TURN_PROOF)
        return;

    /* It is taken for the microphone's doing, and so the opposite path follows. If it was the talker's, that path comes
     * back alone. */
    const bool jumped = watch->jump >= PROOF, both = !watch->presumed;
    seats_upset(seats, k, j, jumped ? late : 0, jumped ? 0 : watch->gain, both);
    *watch = (upset_watch){0};
    if (both)
        watches[j][k] = (upset_watch){.presumed = PRESUMED};
}

void upsets_watch(upset_watch watches[][MOST], const cross_tracker *tracker, seating *seats)
{
    for (int j = 0; j < seats->microphones && !tracker->behind_matrix; j++)
        for (int k = 0; k < seats->microphones && seats->presence[j] > 0.5f; k++) {
            const bleed_path *seat = &seats->paths[k][j];
            const tracked_path *path = &tracker->paths[k][j];
            const bool whole = seat->delay + (float)path->waited > 0; /* else the filter lacks the direct sound */
            if (seat->placed && whole && path->heard > SETTLED)
                watch_path(watches, tracker, seats, k, j);
        }
}
