#include "stream/cross_filter.h"

#include <math.h>

static const float RUNAWAY = 4;       /* times a microphone's recent peak: no output should be louder */
static const float PEAK_KEEP = 0.95f; /* over a block */
enum { LATE_BINS = 1040 };            /* about 8 kHz. Above it a room's echo is short, and a moving head scrambles it */

void cross_init(cross_filter *filter, memory_pool *pool, int microphones, int signals, int block, int taps)
{
    const int partition = SPAN * block;
    *filter = (cross_filter){
        .kernels = selected_kernels(),
        .microphones = microphones,
        .signals = signals,
        .block = block,
        .taps = taps,
        .partitions = (taps + partition - 1) / partition,
        .blocks = SPAN,
        .near = pool_floats(pool, microphones * microphones * 2 * HOP),
        .response = pool_floats(pool, taps),
        .runaway = block,
        .tracks = pool_take(pool, (size_t)signals * microphones, sizeof(cross_track)),
        .pending = pool_floats(pool, (size_t)signals * microphones * HOP),
    };
    fft_init(&filter->fft, pool, 2 * partition);
    filter->late_bins = filter->fft.stride < LATE_BINS ? filter->fft.stride : LATE_BINS;
    const size_t spectrum = cross_spectrum(filter);
    for (int k = 0; k < microphones; k++) {
        filter->input[k] = pool_floats(pool, partition + block);
        filter->error[k] = pool_floats(pool, block);
        for (int j = 0; j < microphones; j++)
            if (j != k) {
                filter->weights[k][j] = pool_floats(pool, filter->partitions * spectrum);
                filter->first_taps[k][j] = pool_floats(pool, block);
                filter->head[k][j] = pool_floats(pool, block);
            }
    }
    for (int n = 0; n < signals * microphones && !pool->failed; n++)
        filter->tracks[n] = (cross_track){
            .past = pool_floats(pool, 2 * partition + block),
            .block = pool_floats(pool, block + 3 * HOP),
            .spectra = pool_floats(pool, SPAN * filter->partitions * spectrum),
            .ahead = pool_floats(pool, spectrum),
            .sum = pool_floats(pool, spectrum),
            .tail = pool_floats(pool, block),
        };
}

/* What all earlier hops take from the one at `offset`. */
static void start_hop(const cross_filter *filter, const cross_track *tracks, int offset, float *pending)
{
    for (int k = 0; k < filter->microphones; k++, pending += HOP) {
        memcpy(pending, tracks[k].tail + offset, HOP * sizeof(float));
        for (int j = 0; j < filter->microphones && offset; j++)
            if (j != k)
                filter->kernels->correlate(pending, tracks[j].block + 1,
                                           filter->head[k][j] + filter->block - (offset + HOP), offset + HOP);
    }
}

void cross_run(cross_filter *filter, int signal, int offset, int count, float samples[][HOP])
{
    const int microphones = filter->microphones, partition = SPAN * filter->block;
    const cross_track *tracks = filter->tracks + signal * microphones;
    float *pending = filter->pending + signal * microphones * HOP;
    if (offset % HOP == 0)
        start_hop(filter, tracks, offset, pending);
    for (int t = 0, at = offset; t < count; t++, at++) {
        const float faded = (float)(at + 1) / (float)filter->block;
        for (int k = 0; k < microphones && !signal; k++) {
            const float x = filter->input[k][partition + at] = samples[k][t];
            filter->error[k][at] = x - pending[k * HOP + at % HOP];
            filter->peak[k] = fabsf(x) > filter->peak[k] ? fabsf(x) : filter->peak[k];
            if (at < filter->runaway && filter->trust[k] + filter->old_trust[k] > 0 &&
                !(fabsf(filter->error[k][at]) <= RUNAWAY * filter->peak[k]))
                filter->runaway = at;
        }
        float y[MOST];
        for (int k = 0; k < microphones; k++) {
            const float trust = filter->old_trust[k] + (filter->trust[k] - filter->old_trust[k]) * faded;
            const bool taken = at < filter->runaway && trust > 0;
            y[k] = samples[k][t] -= taken ? trust * pending[k * HOP + at % HOP] : 0;
            tracks[k].past[2 * partition + at] = tracks[k].block[HOP + at] = y[k];
        }
        filter->kernels->scatter(pending, filter->near + HOP - at % HOP, y, microphones);
    }
}

void cross_prepare(cross_filter *filter, int k)
{
    const uint64_t blocks = filter->blocks + 2 - SPAN; /* a partition before the next block's end */
    for (int signal = 0; signal < filter->signals; signal++) {
        const cross_track *tracks = filter->tracks + signal * filter->microphones;
        memset(tracks[k].sum, 0, cross_spectrum(filter) * sizeof(float));
        for (int j = 0; j < filter->microphones; j++)
            if (j != k) {
                const echo_path path = cross_path(filter, k, j, blocks);
                filter->kernels->echo_predict(&path, cross_history(filter, tracks[j].spectra, blocks), 1,
                                              tracks[k].sum);
            }
    }
}

static void take_block(const cross_filter *filter, const cross_track *track)
{
    const rtsep_fft *fft = &filter->fft;
    const int block = filter->block;
    memmove(track->past, track->past + block, fft->size * sizeof(float));
    memset(track->past + fft->size, 0, block * sizeof(float));
    memset(track->block + HOP, 0, block * sizeof(float));
    fft_forward(fft, track->past, cross_newest(filter, track->spectra, filter->blocks));
    fft_forward(fft, track->past + block, track->ahead);
}

static void finish_tail(const cross_filter *filter, const cross_track *tracks, int k)
{
    const rtsep_fft *fft = &filter->fft;
    for (int j = 0; j < filter->microphones; j++)
        if (j != k) {
            const echo_path first = {1, 0, fft->stride, filter->weights[k][j], NULL, NULL, 0};
            filter->kernels->echo_predict(&first, tracks[j].ahead, 0, tracks[k].sum);
        }
    fft_inverse(fft, tracks[k].sum, fft->frame);
    memcpy(tracks[k].tail, fft->frame + fft->size - filter->block, filter->block * sizeof(float));
}

void cross_advance(cross_filter *filter, const bool *trusted)
{
    const int microphones = filter->microphones, block = filter->block;
    filter->blocks++;
    for (int n = 0; n < filter->signals * microphones; n++)
        take_block(filter, &filter->tracks[n]);
    for (int k = 0; k < microphones; k++) {
        for (int signal = 0; signal < filter->signals; signal++)
            finish_tail(filter, filter->tracks + signal * microphones, k);
        memmove(filter->input[k], filter->input[k] + block, SPAN * block * sizeof(float));
        filter->peak[k] *= PEAK_KEEP;
        filter->old_trust[k] = filter->runaway < block ? 0 : filter->trust[k];
        filter->trust[k] = trusted[k];
        for (int j = 0; j < microphones; j++)
            if (j != k) {
                float *near = filter->near + (k * microphones + j) * 2 * HOP + HOP;
                for (int lag = 0; lag < block; lag++)
                    filter->head[k][j][block - 1 - lag] = filter->first_taps[k][j][lag];
                memcpy(near, filter->first_taps[k][j], HOP * sizeof(float));
            }
    }
    filter->runaway = block;
}
