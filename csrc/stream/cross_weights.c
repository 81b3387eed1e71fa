/* The cross filters' weights, seen as taps. */
#include "stream/cross_filter.h"

#include "dsp/fir.h"

static int taps_in(const cross_filter *filter, int partition)
{
    const int left = filter->taps - partition * filter->fft.half;
    return left < filter->fft.half ? left : filter->fft.half;
}

void cross_read(const cross_filter *filter, const float *weights, float *taps)
{
    const rtsep_fft *fft = &filter->fft;
    for (int p = 0; p < filter->partitions; p++) {
        fft_inverse(fft, weights + p * cross_spectrum(filter), fft->frame);
        memcpy(taps + p * fft->half, fft->frame, taps_in(filter, p) * sizeof(float));
    }
}

void cross_shift(const cross_filter *filter, float *weights, int samples)
{
    const rtsep_fft *fft = &filter->fft;
    cross_read(filter, weights, filter->response);
    for (int p = 0; p < filter->partitions; p++) {
        memset(fft->frame, 0, fft->size * sizeof(float));
        for (int t = 0, from = p * fft->half - samples; t < taps_in(filter, p); t++, from++)
            fft->frame[t] = from >= 0 && from < filter->taps ? filter->response[from] : 0;
        fft_forward(fft, fft->frame, weights + p * cross_spectrum(filter));
    }
}

void cross_scale(const cross_filter *filter, int k, float factor)
{
    const size_t count = filter->partitions * cross_spectrum(filter);
    for (int j = 0; j < filter->microphones; j++)
        for (size_t n = 0; n < count && j != k; n++)
            filter->weights[k][j][n] *= factor;
}

void cross_clear(const cross_filter *filter, int k, int j)
{
    memset(filter->weights[k][j], 0, filter->partitions * cross_spectrum(filter) * sizeof(float));
    memset(filter->first_taps[k][j], 0, filter->block * sizeof(float));
}

/* Learning spreads a partition's taps past its end, where the transform wraps them round. That is slow, so the
 * partitions after the first take turns to be cut back. */
void cross_settle(const cross_filter *filter, int k, int j, int first)
{
    const rtsep_fft *fft = &filter->fft;
    if (filter->partitions > 1) {
        const int p = 1 + (int)(filter->blocks % (filter->partitions - 1));
        cut_partition(fft, filter->weights[k][j] + p * cross_spectrum(filter), 0, taps_in(filter, p));
    }
    cut_partition(fft, filter->weights[k][j], first < fft->half ? first : fft->half, taps_in(filter, 0));
    memcpy(filter->first_taps[k][j], fft->frame, filter->block * sizeof(float));
}
