#include "dsp/fir.h"

#include <string.h>

void fir_init(fir_matrix *fir, memory_pool *pool, int signals, int taps, int partition, int fade)
{
    const size_t spectrum = 2 * rtsep_fft_stride(2 * partition);
    *fir = (fir_matrix){
        .kernels = selected_kernels(),
        .signals = signals,
        .partition = partition,
        .tail_partitions = (taps + partition - 1) / partition,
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

/* Notes how many of a head's first taps are zero. */
static void measure_head(fir_bank *bank, int partition, int path)
{
    const float *first = bank->head + (path + 1) * partition - 1;
    int lag = 0;
    while (lag < partition && !first[-lag])
        lag++;
    bank->silent[path] = lag / MAX_LANES * MAX_LANES;
}

void fir_bank_set(fir_bank *bank, const fir_matrix *fir, const rtsep_fft *fft, int output, int input, const float *taps,
                  int count)
{
    const int partition = fir->partition, path = 2 * output + input;
    const size_t spectrum = 2 * fft->stride;
    for (int k = 0; k < partition; k++)
        bank->head[(path + 1) * partition - 1 - k] = k < count ? taps[k] : 0;
    measure_head(bank, partition, path);
    for (int p = 0; p < fir->tail_partitions; p++) {
        float *to = bank->tail + (4 * p + path) * spectrum;
        const int first = p * partition, length = count - first;
        if (length <= 0) {
            memset(to, 0, spectrum * sizeof(float));
        } else if (length >= fft->size) {
            fft_forward(fft, taps + first, to);
        } else {
            memcpy(fft->frame, taps + first, length * sizeof(float));
            memset(fft->frame + length, 0, (fft->size - length) * sizeof(float));
            fft_forward(fft, fft->frame, to);
        }
    }
}

void fir_bank_set_delay(fir_bank *bank, fir_matrix *fir, int delay)
{
    const int partition = fir->partition;
    for (int path = 0; path < 4; path += 3) {
        if (delay < partition)
            bank->head[(path + 1) * partition - 1 - delay] = 1;
        for (int p = delay / partition; p >= 0 && delay - p * partition < fir->fft.size; p--) {
            memset(fir->fft.frame, 0, fir->fft.size * sizeof(float));
            fir->fft.frame[delay - p * partition] = delay > p * partition;
            fft_forward(&fir->fft, fir->fft.frame, bank->tail + (size_t)(4 * p + path) * 2 * fir->fft.stride);
        }
    }
}

static void run_bank(const fir_matrix *fir, const fir_bank *bank, const float *tail, int signal, int offset,
                     float out[2][HOP])
{
    const int partition = fir->partition, reach = offset + HOP;
    for (int i = 0; i < 2; i++) {
        memcpy(out[i], tail + i * partition + offset, sizeof out[i]);
        for (int j = 0, path = 2 * i; j < 2; j++, path++)
            if (reach > bank->silent[path])
                fir->kernels->correlate(out[i], fir_input(fir, signal, j) - (HOP - 1),
                                        bank->head + (path + 1) * partition - reach, reach - bank->silent[path]);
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

/* What the full partitions of input add to the next one of output. */
static void run_tail(fir_matrix *fir, const fir_bank *bank, const float *spectra, float *tail)
{
    const int partition = fir->partition, stride = fir->fft.stride, unwrapped = fir->tail_partitions - fir->newest;
    const size_t spectrum = 2 * stride;
    memset(fir->sum, 0, 2 * spectrum * sizeof(float));
    fir->kernels->accumulate(fir->sum, bank->tail, spectra + fir->newest * 2 * spectrum, unwrapped, stride);
    fir->kernels->accumulate(fir->sum, bank->tail + unwrapped * 4 * spectrum, spectra, fir->newest, stride);
    for (int i = 0; i < 2; i++) {
        fft_inverse(&fir->fft, fir->sum + i * spectrum, fir->fft.frame);
        memcpy(tail + i * partition, fir->fft.frame, partition * sizeof(float));
    }
}

void fir_listen(fir_matrix *fir)
{
    const int partition = fir->partition;
    fir->newest = (fir->newest ? fir->newest : fir->tail_partitions) - 1;
    for (const fir_signal *signal = fir->signal; signal < fir->signal + fir->signals; signal++)
        for (int j = 0; j < 2; j++)
            fft_forward(&fir->fft, signal->recent + 2 * j * partition,
                        signal->spectra + (size_t)(2 * fir->newest + j) * 2 * fir->fft.stride);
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
