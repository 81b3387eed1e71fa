#include "stream/tracker.h"

#include <math.h>

#include "dsp/window.h"

static const float SILENCE = 1e-30f;

void tracker_init(cross_tracker *tracker, memory_pool *pool, cross_filter *filter, int taps, int rate)
{
    const size_t stride = filter->fft.stride, partitions = filter->partitions;
    const int partition = SPAN * filter->block;
    *tracker = (cross_tracker){
        .filter = filter,
        .taps = taps,
        .millisecond = (float)rate / 1000,
        .taper = tapered_window(pool, 2 * partition, partition * 0.25f, partition * 0.25f),
        .window = tapered_window(pool, partition, partition * (1 - 0.35f), partition * 0.35f),
        .profile = pool_floats(pool, partitions),
        .work = pool_floats(pool, 32 * stride),
        .shape = pool_floats(pool, partition),
        .response = pool_floats(pool, partitions * partition),
    };
    for (int k = 0; k < filter->microphones; k++) {
        tracker->rows[k] = (tracked_row){
            .spectrum = pool_floats(pool, 2 * stride),
            .power = pool_floats(pool, stride),
            .regressors = pool_floats(pool, SPAN * partitions * 2 * stride),
            .noise = pool_floats(pool, stride),
        };
        for (int j = 0; j < filter->microphones; j++)
            if (j != k) {
                tracker->paths[k][j].doubt = pool_floats(pool, partitions * stride);
            }
    }
    for (size_t p = 0; p < partitions && !pool->failed; p++)
        tracker->profile[p] = powf(0.3f, (float)p) * (p ? 0.4f : 1);
}

static void clear_row(cross_tracker *tracker, int k)
{
    const cross_filter *filter = tracker->filter;
    for (int j = 0; j < filter->microphones; j++)
        if (j != k) {
            memset(filter->weights[k][j], 0, filter->partitions * cross_spectrum(filter) * sizeof(float));
            memset(filter->first_taps[k][j], 0, filter->block * sizeof(float));
            tracker->paths[k][j].known = false;
        }
    tracker->rows[k].strikes = tracker->rows[k].left = 0;
}

void tracker_restart(cross_tracker *tracker)
{
    for (int k = 0; k < tracker->filter->microphones; k++)
        clear_row(tracker, k);
}

static float from_decibels(float level) { return powf(10, level / 10); }

void tracker_listen(cross_tracker *tracker, const seating *seats)
{
    const cross_filter *filter = tracker->filter;
    const rtsep_fft *fft = &filter->fft;
    const int stride = fft->stride;
    const float keep = 0.3f;
    for (int j = 0; j < filter->microphones; j++) {
        const tracked_row *row = &tracker->rows[j];
        filter->kernels->window(fft->frame, filter->tracks[j].past, tracker->taper, fft->size, false);
        fft_forward(fft, fft->frame, row->spectrum);
        for (int f = 0; f < stride; f++)
            row->power[f] = keep * row->power[f] + (1 - keep) * (row->spectrum[f] * row->spectrum[f] +
                                                                 row->spectrum[stride + f] * row->spectrum[stride + f]);
    }
    for (int j = 0; j < filter->microphones; j++) {
        const tracked_row *row = &tracker->rows[j];
        float *restrict all = tracker->work, *restrict to = cross_newest(filter, row->regressors, filter->blocks);
        memcpy(all, row->power, stride * sizeof(float));
        for (int i = 0; i < filter->microphones; i++) {
            const float bleed = 3.0f * tracker->paths[j][i].level;
            for (int f = 0; f < stride && tracker->paths[j][i].known; f++)
                all[f] += bleed * tracker->rows[i].power[f];
        }
        const float presence = 0.1f + (1 - 0.1f) * powf(seats->presence[j], 1.0f);
        for (int f = 0; f < stride; f++) {
            const float own = presence * row->power[f] / (all[f] + SILENCE);
            to[f] = own * row->spectrum[f], to[stride + f] = own * row->spectrum[stride + f];
        }
    }
}

/* Leaves a partition's taps in the frame. */
static void cut_back(const cross_tracker *tracker, int k, int j, int p)
{
    const cross_filter *filter = tracker->filter;
    const rtsep_fft *fft = &filter->fft;
    float *weights = filter->weights[k][j] + p * cross_spectrum(filter);
    const int left = tracker->taps - p * fft->half, end = left < fft->half ? left : fft->half;
    fft_inverse(fft, weights, fft->frame);
    memset(fft->frame + end, 0, (fft->size - end) * sizeof(float));
    if (!p) {
        memset(fft->frame, 0, tracker->paths[k][j].first * sizeof(float));
        memcpy(filter->first_taps[k][j], fft->frame, filter->block * sizeof(float));
    }
    fft_forward(fft, fft->frame, weights);
}

static void shift(const cross_tracker *tracker, int k, int j, int samples)
{
    const cross_filter *filter = tracker->filter;
    const rtsep_fft *fft = &filter->fft;
    for (int p = 0; p < filter->partitions; p++) {
        fft_inverse(fft, filter->weights[k][j] + p * cross_spectrum(filter), fft->frame);
        memcpy(tracker->response + p * fft->half, fft->frame, fft->half * sizeof(float));
    }
    for (int p = 0; p < filter->partitions; p++) {
        for (int t = 0, from = p * fft->half - samples; t < fft->size; t++, from++)
            fft->frame[t] = t < fft->half && from >= 0 && from < tracker->taps ? tracker->response[from] : 0;
        fft_forward(fft, fft->frame, filter->weights[k][j] + p * cross_spectrum(filter));
    }
}

static void follow_seat(cross_tracker *tracker, const seating *seats, const int *waits, int k, int j)
{
    const cross_filter *filter = tracker->filter;
    const bleed_path *seat = &seats->paths[k][j], *back = &seats->paths[j][k];
    tracked_path *path = &tracker->paths[k][j];
    const int waited = waits[k] - waits[j], stride = filter->fft.stride;
    if (!seat->known) {
        if (path->known) {
            memset(filter->weights[k][j], 0, filter->partitions * cross_spectrum(filter) * sizeof(float));
            memset(filter->first_taps[k][j], 0, filter->block * sizeof(float));
        }
        path->known = false;
        return;
    }
    path->level = from_decibels(seat->level) * (tracker->behind_matrix ? 0.05f : 1);
    if (!path->known) {
        for (int n = 0; n < filter->partitions * stride; n++)
            path->doubt[n] = 0.6f * path->level * tracker->profile[n / stride];
    } else {
        const float moved = seat->delay - path->delay;
        const bool jumped = fabsf(moved) > 0.8f * tracker->millisecond && !tracker->behind_matrix &&
                            tracker->rows[k].left > 0.6f * tracker->rows[k].heard;
        const int samples = waited - path->waited + (jumped ? (int)lroundf(moved) : 0);
        if (samples)
            shift(tracker, k, j, samples);
    }
    path->known = true, path->delay = seat->delay, path->waited = waited;
    const float own = back->known ? (float)waited - back->delay + 0.3f * tracker->millisecond : 0;
    const float direct = (float)waited + seat->delay - 0.3f * tracker->millisecond;
    path->first = tracker->behind_matrix ? 1 : (int)fmaxf(1, fminf(fminf(own, direct), (float)filter->fft.half));
}

static echo_path path_of(const cross_tracker *tracker, int k, int j)
{
    echo_path path = cross_path(tracker->filter, k, j, tracker->filter->blocks);
    path.doubt = tracker->paths[k][j].doubt, path.profile = tracker->profile;
    return path;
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
            filter->kernels->echo_predict(&path, cross_history(filter, filter->tracks[j].spectra, filter->blocks), 0,
                                          error);
        }
    fft_inverse(fft, error, fft->frame);
    float *restrict frame = fft->frame;
    for (int t = 0; t < fft->half; t++)
        frame[t] = 0, frame[fft->half + t] = tracker->window[t] * (filter->input[k][t] - frame[fft->half + t]);
    fft_forward(fft, frame, error);
}

static void update(cross_tracker *tracker, int k)
{
    const cross_filter *filter = tracker->filter;
    const int stride = filter->fft.stride;
    float *restrict gain = tracker->work, *restrict inverse = gain + 2 * stride,
                    *restrict noise = tracker->rows[k].noise;
    float *least = gain + 3 * stride, *most = gain + 4 * stride, *total = gain + 5 * stride;
    find_error(tracker, k, gain);
    memset(inverse, 0, stride * sizeof(float));
    for (int j = 0; j < filter->microphones; j++)
        if (tracker->paths[k][j].known) {
            const echo_path path = path_of(tracker, k, j);
            filter->kernels->echo_residual(&path, cross_history(filter, tracker->rows[j].regressors, filter->blocks),
                                           inverse);
        }
    const float keep = 0.35f, weight = 4.0f, stepsize = 1.3f, sp = 0.25f;
    for (int f = 0; f < stride; f++)
        total[f] = gain[f] * gain[f] + gain[stride + f] * gain[stride + f];
    for (int f = 1; f < stride - 1; f++)
        noise[f] = keep * noise[f] + (1 - keep) * ((1 - 2 * sp) * total[f] + sp * (total[f - 1] + total[f + 1]));
    noise[0] = total[0] + noise[1];
    for (int f = 0; f < stride; f++)
        inverse[f] = 1 / (inverse[f] + weight * noise[f] + SILENCE);
    for (int f = 0; f < stride; f++) {
        gain[f] *= stepsize * inverse[f], gain[stride + f] *= stepsize * inverse[f];
    }
    for (int j = 0; j < filter->microphones; j++)
        if (tracker->paths[k][j].known) {
            const echo_path path = path_of(tracker, k, j);
            const float level = tracker->paths[k][j].level, certainty = 0.25f, wander = 0.001f;
            const float *history = cross_history(filter, tracker->rows[j].regressors, filter->blocks);
            const float base = 0.05f * level, top = 1.0f * level, f0 = 64.0f, lowf = 0.1f, ex = 1.0f;
            if (!tracker->shape[1])
                for (int f = 0; f < filter->fft.half; f++)
                    tracker->shape[f] = lowf + powf(fminf(f / f0, 2.0f), ex);
            memcpy(least, tracker->shape, filter->fft.half * sizeof(float));
            for (int p = 0; p < path.count; p++) {
                const float *restrict z = history + (path.newest + p) % path.count * 2 * stride,
                                      share = path.profile[p];
                float *restrict w = path.weights + 2 * p * stride, *restrict d = path.doubt + p * stride;
#pragma omp simd
                for (int f = 0; f < stride; f++) {
                    const float re = z[f], im = z[stride + f], doubt = d[f];
                    const float taken = doubt * (re * re + im * im) * inverse[f];
                    w[f] += doubt * (gain[f] * re + gain[stride + f] * im);
                    w[stride + f] += doubt * (gain[stride + f] * re - gain[f] * im);
                    const float next = doubt * (1 - certainty * taken) +
                                       wander * least[f] * (w[f] * w[f] + w[stride + f] * w[stride + f] + base * share);
                    d[f] = next < top * share ? next : top * share;
                }
            }
            (void)most;
        }
}

void tracker_learn(cross_tracker *tracker, const seating *seats, const int *waits, int k)
{
    const cross_filter *filter = tracker->filter;
    tracked_row *row = &tracker->rows[k];
    if (row->strikes > 4) {
        clear_row(tracker, k);
        tracker->resets++;
    }
    if (!row->muted)
        update(tracker, k);
    for (int j = 0; j < filter->microphones; j++) {
        if (j != k)
            follow_seat(tracker, seats, waits, k, j);
        if (!tracker->paths[k][j].known)
            continue;
        for (size_t n = 0; row->failing && !row->muted && n < filter->partitions * cross_spectrum(filter); n++)
            filter->weights[k][j][n] *= 0.7f;
        cut_back(tracker, k, j, 0);
        if (0.0f)
            for (int p = 1; p < filter->partitions; p++)
                cut_back(tracker, k, j, p);
        else if (filter->partitions > 1)
            cut_back(tracker, k, j, 1 + (int)(filter->blocks % (filter->partitions - 1)));
    }
}

void tracker_guard(cross_tracker *tracker)
{
    cross_filter *filter = tracker->filter;
    const int block = filter->block;
    for (int k = 0; k < filter->microphones; k++) {
        tracked_row *row = &tracker->rows[k];
        const float *x = filter->input[k] + SPAN * block;
        const float heard = filter->kernels->dot(x, x, block);
        const float left = filter->kernels->dot(filter->error[k], filter->error[k], block);
        row->heard = 0.7f * row->heard + heard, row->left = 0.7f * row->left + left;
        row->muted = !(heard > 1e-6f * left) && isfinite(left);
        row->failing = !(row->left <= 4.0f * row->heard);
        row->strikes = 0.9f * row->strikes + (row->failing && !row->muted) * (isfinite(left) ? 0.5f : 10);
        filter->old_trust[k] = filter->runaway < block ? 0 : filter->trust[k];
        filter->trust[k] = !row->failing && !row->muted;
    }
}

void tracker_read(const cross_tracker *tracker, int k, int j, float *taps)
{
    const cross_filter *filter = tracker->filter;
    const rtsep_fft *fft = &filter->fft;
    for (int first = 0; first < tracker->taps; first += fft->half) {
        fft_inverse(fft, filter->weights[k][j] + first / fft->half * cross_spectrum(filter), fft->frame);
        memcpy(taps + first, fft->frame, fmin(fft->half, tracker->taps - first) * sizeof(float));
    }
}
