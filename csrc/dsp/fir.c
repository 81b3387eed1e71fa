#include "dsp/fir.h"

#include <string.h>

void fir_init(fir_matrix *fir, memory_pool *pool, int signals, int taps, int partition, int fade)
{
    const size_t spectrum = 2 * rtsep_fft_stride(2 * partition);
    *fir = (fir_matrix){
        .kernels = selected_kernels(),
        .signals = signals,
        .partition = partition,
        .tail_partitions = taps > partition ? (taps - 1) / partition : 1,
        .fade = fade,
        .signal = pool_take(pool, signals, sizeof(fir_signal)),
        .sum = pool_floats(pool, 2 * spectrum),
    };
    fft_init(&fir->fft, pool, 2 * partition);
    for (int s = 0; s < signals && !pool->failed; s++)
        fir->signal[s] = (fir_signal){
            .recent = pool_floats(pool, 4 * partition),
            .spectra = pool_floats(pool, fir->tail_partitions * 2 * spectrum),
            .tail = pool_floats(pool, 4 * partition),
        };
}

void fir_bank_init(fir_bank *bank, memory_pool *pool, const fir_matrix *fir)
{
    bank->head = pool_floats(pool, 4 * fir->partition);
    bank->tail = pool_floats(pool, (size_t)fir->tail_partitions * 8 * fir->fft.stride);
}

void fir_bank_set(fir_bank *bank, const fir_matrix *fir, const rtsep_fft *fft, int output, int input, const float *taps,
                  int count)
{
    const int partition = fir->partition, path = 2 * output + input;
    const size_t spectrum = 2 * fft->stride;
    for (int k = 0; k < partition; k++)
        bank->head[(path + 1) * partition - 1 - k] = k < count ? taps[k] : 0;
    for (int p = 0; p < fir->tail_partitions; p++) {
        float *to = bank->tail + (4 * p + path) * spectrum;
        int first = (p + 1) * partition, length = count - first < partition ? count - first : partition;
        if (length <= 0) {
            memset(to, 0, spectrum * sizeof(float));
            continue;
        }
        memcpy(fft->frame, taps + first, length * sizeof(float));
        memset(fft->frame + length, 0, (2 * partition - length) * sizeof(float));
        fft_forward(fft, fft->frame, to);
    }
}

void fir_bank_set_delay(fir_bank *bank, fir_matrix *fir, int delay)
{
    const int partition = fir->partition, p = delay / partition - 1;
    memset(fir->fft.frame, 0, 2 * partition * sizeof(float));
    fir->fft.frame[delay % partition] = 1;
    for (int path = 0; path < 4; path += 3)
        if (p < 0)
            bank->head[(path + 1) * partition - 1 - delay] = 1;
        else
            fft_forward(&fir->fft, fir->fft.frame, bank->tail + (size_t)(4 * p + path) * 2 * fir->fft.stride);
}

static void run_bank(const fir_matrix *fir, const fir_bank *bank, const float *tail, int signal, int offset,
                     float out[2][HOP])
{
    const int partition = fir->partition;
    for (int i = 0; i < 2; i++) {
        memcpy(out[i], tail + i * partition + offset, sizeof out[i]);
        for (int j = 0; j < 2; j++)
            fir->kernels->correlate(out[i], fir_input(fir, signal, j) + offset - (partition - 1),
                                    bank->head + (2 * i + j) * partition, partition);
    }
}

void fir_run(const fir_matrix *fir, int signal, int offset, float out[2][HOP])
{
    const float *tail = fir->signal[signal].tail;
    run_bank(fir, fir->current, tail, signal, offset, out);
    if (!fir->previous)
        return;
    float old[2][HOP];
    run_bank(fir, fir->previous, tail + 2 * fir->partition, signal, offset, old);
    const float slope = 1.0f / (float)fir->fade;
    for (int i = 0; i < 2; i++)
        for (int t = 0; t < HOP; t++)
            out[i][t] = old[i][t] + (out[i][t] - old[i][t]) * ((float)(fir->faded + offset + t + 1) * slope);
}

/* What the tail partitions add to the next partition of output. */
static void run_tail(fir_matrix *fir, const fir_bank *bank, const float *spectra, float *tail)
{
    const int partition = fir->partition, stride = fir->fft.stride, unwrapped = fir->tail_partitions - fir->newest;
    const size_t spectrum = 2 * stride;
    memset(fir->sum, 0, 2 * spectrum * sizeof(float));
    fir->kernels->accumulate(fir->sum, bank->tail, spectra + fir->newest * 2 * spectrum, unwrapped, stride);
    fir->kernels->accumulate(fir->sum, bank->tail + unwrapped * 4 * spectrum, spectra, fir->newest, stride);
    for (int i = 0; i < 2; i++) {
        fft_inverse(&fir->fft, fir->sum + i * spectrum, fir->fft.frame);
        memcpy(tail + i * partition, fir->fft.frame + partition, partition * sizeof(float));
    }
}

void fir_listen(fir_matrix *fir)
{
    const int partition = fir->partition;
    fir->newest = (fir->newest ? fir->newest : fir->tail_partitions) - 1;
    for (const fir_signal *signal = fir->signal; signal < fir->signal + fir->signals; signal++)
        for (int j = 0; j < 2; j++) {
            float *recent = signal->recent + 2 * j * partition;
            fft_forward(&fir->fft, recent, signal->spectra + (size_t)(2 * fir->newest + j) * 2 * fir->fft.stride);
            memcpy(recent, recent + partition, partition * sizeof(float));
        }
}

void fir_advance(fir_matrix *fir, const fir_bank *next)
{
    if (fir_fading(fir))
        fir->faded += fir->partition;
    else
        fir->previous = NULL;
    if (next)
        fir->previous = fir->current, fir->current = next, fir->faded = 0;
    fir_listen(fir);
    for (const fir_signal *signal = fir->signal; signal < fir->signal + fir->signals; signal++) {
        run_tail(fir, fir->current, signal->spectra, signal->tail);
        if (fir->previous)
            run_tail(fir, fir->previous, signal->spectra, signal->tail + 2 * fir->partition);
    }
}
