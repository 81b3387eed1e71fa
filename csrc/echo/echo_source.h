/* The loudspeaker's signal as the echo filters read it: its recent spectra, plain and decorrelated. */
#ifndef RTSEP_ECHO_SOURCE_H
#define RTSEP_ECHO_SOURCE_H

#include <math.h>
#include <string.h>

#include "dsp/fir.h"
#include "dsp/real_fft.h"

enum { MAX_REFERENCES = 2 };

typedef struct {
    const kernel_table *kernels;
    rtsep_fft fft;
    int references, block, partitions, newest;
    bool decorrelate;
    float leak, pace;                /* pace is a block's length over 16 ms, at which the constants are stated */
    float tap;                       /* the decorrelator's a */
    double lag0, lag1;               /* the running autocorrelation that it comes from */
    float *recent[MAX_REFERENCES];   /* a sample, the last block, and the one being filled */
    float *history[MAX_REFERENCES];  /* [partitions] spectra */
    float *whitened[MAX_REFERENCES]; /* the same, decorrelated */
    float *profile;
    float *ringing, *heard; /* rows: the decorrelated signal's power as the room would hold it, and its recent mean */
    float *work;            /* 6 rows */
} echo_source;

void echo_source_init(echo_source *source, memory_pool *pool, const rtsep_echo_config *config);
/* At the end of a block: before the filters learn from it, and after. */
void echo_source_take_block(echo_source *source);
void echo_source_advance(echo_source *source);
/* As if the loudspeaker had never played. */
void echo_source_silence(echo_source *source);

static inline float *echo_source_input(const echo_source *source, int reference)
{
    return source->recent[reference] + 1 + source->block;
}

static inline echo_path path_of(const echo_source *source, float *weights, float *doubt)
{
    return (echo_path){source->partitions, source->newest,    source->fft.stride, weights, doubt,
                       source->profile,    source->fft.stride};
}

static const float SILENCE = 1e-30f;
static const double BLOCK_SECONDS = 0.016; /* at a pace of 1 */

static inline float paced(const echo_source *source, float keep) { return powf(keep, source->pace); }

/* The spectrum of the last `count` samples of a transform, decorrelated; zeros come before them. */
static inline void transform_decorrelated(const echo_source *source, const float *samples, int count, float *spectrum)
{
    float *restrict frame = source->fft.frame + source->fft.size - count;
    const float tap = source->tap;
    memset(source->fft.frame, 0, (source->fft.size - count) * sizeof(float));
    for (int t = 0; t < count; t++)
        frame[t] = samples[t] - tap * samples[t - 1];
    fft_forward(&source->fft, source->fft.frame, spectrum);
}

static inline float row_mean(const float *row, int stride)
{
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int f = 0; f < stride; f++)
        sum += row[f];
    return sum / (float)stride;
}

/* A partition's taps must end with its block, or the transform wraps them round. They are left in the frame. */
static inline void cut_back(const echo_source *source, float *weights)
{
    cut_partition(&source->fft, weights, 0, source->block);
}

/* row = keep row + (1 - keep) |spectrum|^2 */
static inline void follow_power(float *restrict row, const float *restrict spectrum, int stride, float keep)
{
    for (int f = 0; f < stride; f++)
        row[f] = keep * row[f] + (1 - keep) * (spectrum[f] * spectrum[f] + spectrum[stride + f] * spectrum[stride + f]);
}

#endif
