#include "stream/tracker.h"

#include <math.h>

#include "dsp/window.h"

/* Rates are for a block, and doubts are over the path's level. */
static const float FIRST_DOUBT = 1, LEAST_DOUBT = 0.015f, MOST_DOUBT = 1;
static const float EARLY_SHARE = 0.12f, DECAY = 0.3f; /* a partition's power over the last: the second's, the others' */
static const float WANDER = 0.001f;                   /* at 1 kHz. A shorter wave minds a movement more */
static const float WANDER_FLOOR = 0.1f, WANDER_TOP = 4; /* in kHz: what is added to the frequency, and its limit */
static const float STEP = 2;                            /* above 1, because the window hides part of the error */
static const float CERTAINTY = 0.25f;                   /* of the doubt that a whole step removes; frames overlap */
static const float NOISE_KEEP = 0.35f, NOISE_WEIGHT = 10;
static const float LEAKAGE = 0.004f; /* of the mean power, added to each bin's: strong bins leak into weak ones */
static const float ABSENT = 0.1f;    /* the weight of a track whose talker seems silent: they may be drowned out */
static const float GONE = 0.002f;    /* the presence under which a talker's filters rest: after about 2 s */
static const float GAIN_WANDER = 2e-4f, DELAY_WANDER = 4e-4f; /* variances; a delay is in radians at 1 kHz */
static const float WINDOWED = 0.3f;                           /* the share of a change that the error's window shows */
static const float RETURN = 0.004f;                           /* toward the mean */
static const float MEAN_MEMORY = 800;                         /* blocks of speech */
static const float SEPARATED = 0.3f;                          /* the power of the bleed that a pair's filters leave */
static const float STALE = 0.3f; /* the power by which the weights may differ from their mean, over their own */
static const float STALE_KEEP = 0.985f;
static const float MARGIN = 0.3f; /* ms that an arrival spreads either way */
static const float SILENCE = 1e-30f;
static const float TAPER_RISE = 0.4f, TAPER_FALL = 0.33f, WINDOW_FALL = 0.3f; /* of a partition */
enum { BINS_IN_KHZ = 64 };                                                    /* about: a frame is two partitions */

void tracker_init(cross_tracker *tracker, memory_pool *pool, cross_filter *filter, const seating *seats)
{
    const int stride = filter->fft.stride, partition = filter->fft.half;
    const size_t partitions = filter->partitions;
    *tracker = (cross_tracker){
        .filter = filter,
        .seats = seats,
        .taper = tapered_window(pool, 2 * partition, TAPER_RISE * partition, TAPER_FALL * partition),
        .window = tapered_window(pool, partition, (1 - WINDOW_FALL) * partition, WINDOW_FALL * partition),
        .profile = pool_floats(pool, partitions),
        .wander = pool_floats(pool, stride),
        .work = pool_floats(pool, 8 * stride),
    };
    for (int k = 0; k < filter->microphones; k++) {
        tracker->regressors[k] = pool_floats(pool, SPAN * partitions * 2 * stride);
        tracker->noise[k] = pool_floats(pool, stride);
        for (int j = 0; j < filter->microphones; j++)
            if (j != k)
                tracker->paths[k][j] = (tracked_path){
                    .doubt = pool_floats(pool, partitions * stride),
                    .mean = pool_floats(pool, partitions * 2 * stride),
                };
    }
    for (size_t p = 0; p < partitions && !pool->failed; p++)
        tracker->profile[p] = p ? EARLY_SHARE * powf(DECAY, (float)p - 1) : 1;
    for (int f = 0; f < stride && !pool->failed; f++)
        tracker->wander[f] = WANDER * (WANDER_FLOOR + fminf((float)f / BINS_IN_KHZ, WANDER_TOP));
}

/* A track holds some of the other voices too. Were those cancelled with it, they would go from their own tracks. */
void tracker_listen(cross_tracker *tracker)
{
    const cross_filter *filter = tracker->filter;
    const rtsep_fft *fft = &filter->fft;
    for (int j = 0; j < filter->microphones; j++) {
        const float weight = ABSENT + (1 - ABSENT) * tracker->seats->presence[j];
        for (int t = 0; t < fft->size; t++)
            fft->frame[t] = weight * tracker->taper[t] * filter->tracks[j].past[t];
        fft_forward(fft, fft->frame, cross_newest(filter, tracker->regressors[j], filter->blocks));
    }
}

static echo_path path_of(const cross_tracker *tracker, int k, int j)
{
    echo_path path = cross_path(tracker->filter, k, j, tracker->filter->blocks);
    path.doubt = tracker->paths[k][j].doubt, path.profile = tracker->profile;
    return path;
}

static const float *regressors_of(const cross_tracker *tracker, int j)
{
    return cross_history(tracker->filter, tracker->regressors[j], tracker->filter->blocks);
}

/* The blocks that this one's step stands for; 0 if there is none. The work grows with the square of the microphones,
 * and at a large table most are silent. A rest is odd, so that each partition still gets its turn to be cut back. */
static int pace_of(const cross_tracker *tracker, int k, int j)
{
    if (!tracker->paths[k][j].known)
        return 0;
    static const int rests[MOST + 1] = {1, 1, 1, 1, 1, 3, 3, 5, 5}; /* by the number of microphones */
    const int rest = tracker->seats->presence[j] > GONE ? 1 : rests[tracker->filter->microphones];
    return (tracker->filter->blocks + j) % rest ? 0 : rest;
}

/* The spectrum of what the weights, as they now stand, leave of the microphone's last partition. */
static void find_error(const cross_tracker *tracker, int k, float *error)
{
    const cross_filter *filter = tracker->filter;
    const rtsep_fft *fft = &filter->fft;
    memset(error, 0, cross_spectrum(filter) * sizeof(float));
    for (int j = 0; j < filter->microphones; j++)
        if (tracker->paths[k][j].known) {
            const echo_path path = path_of(tracker, k, j);
            const float *history = cross_history(filter, filter->tracks[j].spectra, filter->blocks);
            filter->kernels->echo_predict(&path, history, 0, error);
        }
    fft_inverse(fft, error, fft->frame);
    float *estimate = fft->frame + fft->half;
    memset(fft->frame, 0, fft->half * sizeof(float));
    for (int t = 0; t < fft->half; t++)
        estimate[t] = tracker->window[t] * (filter->input[k][t] - estimate[t]);
    fft_forward(fft, fft->frame, error);
}

/* Turns the error into the Kalman gain. `inverse` is 1 over the error's expected power: the track's own talker, and
 * the bleed that the weights miss. */
static void weigh_error(const cross_tracker *tracker, int k, float *restrict error, float *restrict inverse)
{
    const cross_filter *filter = tracker->filter;
    const int stride = filter->fft.stride;
    float *restrict noise = tracker->noise[k], sum = 0;
    for (int f = 0; f < stride; f++)
        inverse[f] = error[f] * error[f] + error[stride + f] * error[stride + f];
    noise[0] = NOISE_KEEP * noise[0] + (1 - NOISE_KEEP) * inverse[0];
    for (int f = 1; f < stride - 1; f++)
        noise[f] = NOISE_KEEP * noise[f] + (1 - NOISE_KEEP) / 3 * (inverse[f - 1] + inverse[f] + inverse[f + 1]);
    for (int f = 0; f < stride; f++)
        inverse[f] = NOISE_WEIGHT * noise[f];
    for (int j = 0; j < filter->microphones; j++)
        if (pace_of(tracker, k, j)) {
            const echo_path path = path_of(tracker, k, j);
            filter->kernels->echo_residual(&path, regressors_of(tracker, j), inverse);
        }
#pragma omp simd reduction(+ : sum)
    for (int f = 0; f < stride; f++)
        sum += inverse[f];
    const float floor = LEAKAGE * sum / (16 * BINS_IN_KHZ) + SILENCE;
    for (int f = 0; f < stride; f++) {
        inverse[f] = 1 / (inverse[f] + floor);
        error[f] *= STEP * inverse[f], error[stride + f] *= STEP * inverse[f];
    }
}

/* Whether the weights have left their mean for good. Sway alone changes little between 200 and 800 Hz. */
static bool mean_is_stale(const float *weights, const float *mean, int stride)
{
    float away = 0, size = 0;
    for (int part = 0; part < 2; part++)
        for (int f = part * stride + BINS_IN_KHZ / 5; f < part * stride + 4 * BINS_IN_KHZ / 5; f++)
            away += (weights[f] - mean[f]) * (weights[f] - mean[f]), size += weights[f] * weights[f];
    return away > STALE * size;
}

/* Scales and shifts a whole filter by what best explains the error, and lets it fall back toward its mean. */
static void sway(cross_tracker *tracker, int k, int j, const float *restrict gain, const float *restrict inverse)
{
    const cross_filter *filter = tracker->filter;
    const int stride = filter->fft.stride;
    const echo_path path = path_of(tracker, k, j);
    tracked_path *tracked = &tracker->paths[k][j];
    float *restrict bleed = tracker->work + 6 * stride;
    memset(bleed, 0, cross_spectrum(filter) * sizeof(float));
    filter->kernels->echo_predict(&path, regressors_of(tracker, j), 0, bleed);
    const sway_sums sums = filter->kernels->echo_sway_sums(bleed, gain, inverse, 1.0f / BINS_IN_KHZ, stride);

    const float presence = tracker->seats->presence[j];
    tracked->heard = fminf(tracked->heard + presence / 2, MEAN_MEMORY); /* halved: the first weights are the worst */
    if (mean_is_stale(path.weights, tracked->mean, stride))
        tracked->heard *= STALE_KEEP;
    const sway_step step = {
        .scale = sums.in_phase / STEP / (1 / GAIN_WANDER + WINDOWED * sums.power),
        .turn = sums.quadrature / STEP / (1 / DELAY_WANDER + WINDOWED * sums.turning_power) / BINS_IN_KHZ,
        .mean_rate = presence / (1 + tracked->heard),
        .return_rate = RETURN * (float)pace_of(tracker, k, j),
    };
    filter->kernels->echo_sway(&path, &step, tracked->mean);
}

void tracker_learn(cross_tracker *tracker, int k)
{
    const cross_filter *filter = tracker->filter;
    const int stride = filter->fft.stride;
    float *gain = tracker->work, *inverse = gain + 2 * stride, *least = inverse + stride, *most = least + stride;
    float *total = most + stride;
    find_error(tracker, k, gain);
    weigh_error(tracker, k, gain, inverse);
    for (int j = 0; j < filter->microphones; j++) {
        const int pace = pace_of(tracker, k, j);
        if (!pace)
            continue;
        const float level = tracker->paths[k][j].level;
        for (int f = 0; f < stride; f++)
            least[f] = LEAST_DOUBT * level, most[f] = MOST_DOUBT * level, total[f] = 0;
        const echo_path path = path_of(tracker, k, j);
        const echo_step step = {gain, inverse, least, most, tracker->wander, CERTAINTY, 0, (float)pace};
        sway(tracker, k, j, gain, inverse);
        filter->kernels->echo_update(&path, regressors_of(tracker, j), &step, total);
    }
}

static void forget_path(cross_tracker *tracker, int k, int j)
{
    const cross_filter *filter = tracker->filter;
    tracked_path *path = &tracker->paths[k][j];
    if (!path->known)
        return;
    cross_clear(filter, k, j);
    memset(path->mean, 0, filter->partitions * cross_spectrum(filter) * sizeof(float));
    path->known = false, path->heard = 0;
}

void tracker_forget(cross_tracker *tracker, int k)
{
    for (int j = 0; j < tracker->filter->microphones; j++)
        forget_path(tracker, k, j);
    memset(tracker->noise[k], 0, tracker->filter->fft.stride * sizeof(float));
}

/* Where this microphone is late, the first taps would meet its own talker in the other track. They stay unused. */
static int first_tap(const cross_tracker *tracker, int k, int j)
{
    const bleed_path *seat = &tracker->seats->paths[k][j], *back = &tracker->seats->paths[j][k];
    const float margin = MARGIN * tracker->seats->millisecond;
    if (!back->placed || tracker->behind_matrix)
        return 1;
    const float arrival = seat->placed ? seat->delay - margin : INFINITY;
    return (int)fmaxf(1, (float)tracker->paths[k][j].waited + fminf(margin - back->delay, arrival));
}

static void move_path(const cross_tracker *tracker, int k, int j, int waited, int jumped, float turned)
{
    const cross_filter *filter = tracker->filter;
    const tracked_path *path = &tracker->paths[k][j];
    const float factor = powf(10, turned / 20);
    for (size_t n = 0; (jumped || turned) && n < filter->partitions * cross_spectrum(filter); n++)
        filter->weights[k][j][n] = path->mean[n] *= factor; /* since the upset, the weights have only been spoiled */
    if (waited + jumped) {
        cross_shift(filter, filter->weights[k][j], waited + jumped);
        cross_shift(filter, path->mean, waited + jumped);
    }
}

void tracker_follow(cross_tracker *tracker, int k, const int *waits)
{
    const cross_filter *filter = tracker->filter;
    for (int j = 0; j < filter->microphones; j++) {
        const bleed_path *seat = &tracker->seats->paths[k][j];
        tracked_path *path = &tracker->paths[k][j];
        if (!seat->known) {
            forget_path(tracker, k, j);
            continue;
        }
        const bool settled = path->known && !pace_of(tracker, k, j) && path->waited == waits[k] - waits[j] &&
                             path->jumped == seat->jumped && path->turned == seat->turned;
        if (settled)
            continue;
        path->level = powf(10, seat->level / 10) * (tracker->behind_matrix ? SEPARATED : 1);
        if (!path->known)
            for (int n = 0; n < filter->partitions * filter->fft.stride; n++)
                path->doubt[n] = FIRST_DOUBT * path->level * tracker->profile[n / filter->fft.stride];
        else if (!tracker->behind_matrix)
            move_path(tracker, k, j, waits[k] - waits[j] - path->waited, seat->jumped - path->jumped,
                      seat->turned - path->turned);
        path->known = true, path->jumped = seat->jumped, path->turned = seat->turned,
        path->waited = waits[k] - waits[j];
        cross_settle(filter, k, j, first_tap(tracker, k, j));
    }
}
