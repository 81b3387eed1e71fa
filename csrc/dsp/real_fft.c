#include "dsp/real_fft.h"

#include <math.h>
#include <string.h>

#include "dsp/denormals.h"

int rtsep_fft_size(int size)
{
    int power = 128;
    while (power < size)
        power *= 2;
    return power > 128 && power / 4 * 3 >= size ? power / 4 * 3 : power;
}

int rtsep_fft_stride(int size) { return size / 2 + MAX_LANES; }

static void set_root(float *at, int stride, double turns)
{
    at[0] = (float)cos(2 * M_PI * turns);
    at[stride] = (float)-sin(2 * M_PI * turns);
}

void fft_init(rtsep_fft *fft, memory_pool *pool, int size)
{
    const kernel_table *kernels = selected_kernels();
    const int half = size / 2;
    while (half % (kernels->lanes * kernels->lanes)) /* the transpose works on whole squares */
        kernels = kernels->narrower;
    const int lanes = kernels->lanes, vectors = half / lanes;
    const int stride = half + 5 * MAX_LANES; /* keeps real and imaginary parts out of each other's cache sets */
    *fft = (rtsep_fft){
        .kernels = kernels,
        .size = size,
        .half = half,
        .stride = rtsep_fft_stride(size),
        .work_stride = stride,
        .roots = pool_floats(pool, 2 * vectors),
        .twiddles = pool_floats(pool, 2 * stride),
        .untangle = pool_floats(pool, 2 * stride),
        .work = {pool_floats(pool, 2 * stride), pool_floats(pool, 2 * stride)},
        .frame = pool_floats(pool, size),
    };
    if (pool->failed)
        return;
    for (int k = 0; k < vectors; k++) {
        set_root(fft->roots + 2 * k, 1, (double)k / vectors);
        for (int lane = 0; lane < lanes; lane++)
            set_root(fft->twiddles + k * lanes + lane, stride, (double)k * lane / half);
    }
    for (int k = 0; k < half / 2; k++)
        set_root(fft->untangle + k, stride, (double)k / size);
}

rtsep_fft *rtsep_fft_create(int size)
{
    memory_pool pool = {0};
    rtsep_fft *fft = pool_take(&pool, 1, sizeof *fft);
    if (!fft)
        return NULL;
    fft_init(fft, &pool, size);
    return pool_hand_over(pool, &fft->pool) ? fft : NULL;
}

void rtsep_fft_destroy(rtsep_fft *fft) { pool_release(fft->pool); }

/* The part of a frame that starts at `start` and lies inside the signal. */
static void overlap(const rtsep_fft *fft, ptrdiff_t start, ptrdiff_t length, ptrdiff_t *first, ptrdiff_t *count)
{
    ptrdiff_t last = length - start < fft->size ? length - start : fft->size;
    *first = start < 0 ? -start : 0;
    *count = last - *first;
}

void rtsep_analyse(rtsep_fft *fft, const rtsep_framing *framing, const float *signal, ptrdiff_t length, float *spectra)
{
    const uint64_t mode = flush_denormals();
    for (ptrdiff_t t = 0, first, count; t < framing->frames; t++) {
        const ptrdiff_t start = framing->start + t * framing->hop;
        overlap(fft, start, length, &first, &count);
        if (count < fft->size)
            memset(fft->frame, 0, fft->size * sizeof(float));
        if (count > 0)
            fft->kernels->window(fft->frame + first, signal + start + first, framing->window + first, count, false);
        fft_forward(fft, fft->frame, spectra + t * 2 * fft->stride);
    }
    set_float_mode(mode);
}

void fft_overlap_add(const rtsep_fft *fft, const float *spectrum, const float *window, ptrdiff_t start, float *signal,
                     ptrdiff_t length)
{
    ptrdiff_t first, count;
    overlap(fft, start, length, &first, &count);
    fft_inverse(fft, spectrum, fft->frame);
    if (count > 0)
        fft->kernels->window(signal + start + first, fft->frame + first, window + first, count, true);
}

void rtsep_synthesise(rtsep_fft *fft, const rtsep_framing *framing, const float *spectra, float *signal,
                      ptrdiff_t length)
{
    const uint64_t mode = flush_denormals();
    memset(signal, 0, length * sizeof(float));
    for (ptrdiff_t t = 0; t < framing->frames; t++)
        fft_overlap_add(fft, spectra + t * 2 * fft->stride, framing->window, framing->start + t * framing->hop, signal,
                        length);
    set_float_mode(mode);
}
