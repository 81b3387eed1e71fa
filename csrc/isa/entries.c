/* The kernels that are called directly: each runs the selected instruction set, with denormals flushed. */
#include "dsp/denormals.h"
#include "isa/kernels.h"

#define RUN(kernel, ...)                                                                                               \
    const uint64_t mode = flush_denormals();                                                                           \
    selected_kernels()->spectral->kernel(__VA_ARGS__);                                                                 \
    set_float_mode(mode)

void rtsep_mix(rtsep_shape shape, const float *const *parts, const float *gains, int count, float *out)
{
    RUN(mix, shape, parts, gains, count, out);
}

void rtsep_cross(rtsep_shape shape, const float *a, const float *b, const float *weights, float *out)
{
    RUN(cross, shape, a, b, weights, out);
}

void rtsep_phase_transform(rtsep_shape shape, const float *a, const float *b, float floor, float *out)
{
    RUN(phase_transform, shape, a, b, floor, out);
}

void rtsep_band_powers(rtsep_shape shape, const float *a, const int32_t *edges, int bands, float *out)
{
    RUN(band_powers, shape, a, edges, bands, out);
}

void rtsep_combine_rows(const float *amounts, int count, const float *rows, int terms, int length, float *out)
{
    RUN(combine_rows, amounts, count, rows, terms, length, out);
}

void rtsep_match_rows(const float *a, int a_count, const float *b, int b_count, int length, float *out)
{
    RUN(match_rows, a, a_count, b, b_count, length, out);
}

void rtsep_iva_step(rtsep_shape shape, const float *x1, const float *x2, const float *floors, int radius,
                    int speech_cells, float *work, float *demixing)
{
    RUN(iva_step, shape, x1, x2, floors, radius, speech_cells, work, demixing);
}

void rtsep_dominance(rtsep_shape shape, const float *y1, const float *y2, const float *floor, float *out)
{
    RUN(dominance, shape, y1, y2, floor, out);
}

void rtsep_reweigh(rtsep_shape shape, float *y, float *change, float step, const float *rivals, const float *levels,
                   float *work, float *weights)
{
    RUN(reweigh, shape, y, change, step, rivals, levels, work, weights);
}

void rtsep_sway_clean(rtsep_shape shape, const rtsep_sway *sway, int k, float *out)
{
    RUN(sway_clean, shape, sway, k, out);
}

void rtsep_sway_evidence(rtsep_shape shape, const int32_t *frames, const float *own, const float *other,
                         const float *share, const float *presence, const float *floor, float *weighted, float *weights)
{
    RUN(sway_evidence, shape, frames, own, other, share, presence, floor, weighted, weights);
}

void rtsep_sway_follow(rtsep_shape shape, const float *weighted, const float *weights, const float *taps,
                       const float *ridge, float *work, float *share)
{
    RUN(sway_follow, shape, weighted, weights, taps, ridge, work, share);
}

void rtsep_solve_bins(int size, int stride, const float *matrix, const float *right, const float *ridge,
                      float *solution, float *determined)
{
    RUN(solve_bins, size, stride, matrix, right, ridge, solution, determined);
}

void rtsep_sway_restore(rtsep_shape shape, const rtsep_sway *sway, int k, const float *paths, const float *absence,
                        float *out)
{
    RUN(sway_restore, shape, sway, k, paths, absence, out);
}

void rtsep_diffuse(const rtsep_diffusion *run) { RUN(diffuse, run); }
