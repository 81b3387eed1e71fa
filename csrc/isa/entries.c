/* The kernels that are called directly: each runs the selected instruction set, with denormals flushed. */
#include "dsp/denormals.h"
#include "isa/kernels.h"

#define RUN(kernel, ...)                                                                                               \
    const uint64_t mode = flush_denormals();                                                                           \
    selected_kernels()->spectral->kernel(__VA_ARGS__);                                                                 \
    set_float_mode(mode)

void rtsep_mix(rtsep_shape shape, const float *a, const float *a_gain, const float *b, const float *b_gain, float *out)
{
    RUN(mix, shape, a, a_gain, b, b_gain, out);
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

void rtsep_iva_step(rtsep_shape shape, const float *x1, const float *x2, const float *floors, int radius,
                    int speech_cells, float *work, float *demixing)
{
    RUN(iva_step, shape, x1, x2, floors, radius, speech_cells, work, demixing);
}

void rtsep_dominance(rtsep_shape shape, const float *y1, const float *y2, const float *floor, float *out)
{
    RUN(dominance, shape, y1, y2, floor, out);
}

void rtsep_reweigh(rtsep_shape shape, float *y, float *change, float step, const float *other, const float *levels,
                   float *work, float *weights)
{
    RUN(reweigh, shape, y, change, step, other, levels, work, weights);
}

void rtsep_onsets(rtsep_shape shape, const float *x1, const float *x2, const float *y1, const float *y2,
                  const float *floor, float *work, float *sums)
{
    RUN(onsets, shape, x1, x2, y1, y2, floor, work, sums);
}

void rtsep_gain_costs(rtsep_shape shape, const float *x1, const float *x2, const float *demixing, const float *floors,
                      int bins, const float *gains, int count, float *work, float *costs)
{
    RUN(gain_costs, shape, x1, x2, demixing, floors, bins, gains, count, work, costs);
}

void rtsep_combine_rows(const float *amounts, int count, const float *rows, int terms, int length, float *out)
{
    RUN(combine_rows, amounts, count, rows, terms, length, out);
}

void rtsep_match_rows(const float *a, int a_count, const float *b, int b_count, int length, float *out)
{
    RUN(match_rows, a, a_count, b, b_count, length, out);
}

void rtsep_sway_evidence(rtsep_shape shape, const rtsep_swayed *pair, const float *frame_weights, const float *floor,
                         float *weighted, float *weights)
{
    RUN(sway_evidence, shape, pair, frame_weights, floor, weighted, weights);
}

void rtsep_solve_bins(int size, int stride, const float *matrix, const float *right, const float *ridge,
                      float *solution, float *determined)
{
    RUN(solve_bins, size, stride, matrix, right, ridge, solution, determined);
}

void rtsep_sway_correction(rtsep_shape shape, const rtsep_swayed *pair, const float *across, float *out)
{
    RUN(sway_correction, shape, pair, across, out);
}

void rtsep_diffuse(const rtsep_diffusion *run) { RUN(diffuse, run); }
