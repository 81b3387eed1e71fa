/* All kernels, compiled for the LANES and TARGET that a file in isa/ has defined. */
#include "kernels/adf.h"
#include "kernels/diffusion.h"
#include "kernels/echo.h"
#include "kernels/fft.h"
#include "kernels/filter.h"
#include "kernels/iva.h"
#include "kernels/matrix.h"
#include "kernels/post.h"
#include "kernels/spectrogram.h"
#include "kernels/sway.h"

const kernel_table TABLE = {
    .name = NAME,
    .lanes = LANES,
    .narrower = NARROWER,
    .fft_forward = real_forward,
    .fft_inverse = real_inverse,
    .correlate = correlate,
    .window = window,
    .multiply = multiply,
    .accumulate = accumulate,
    .adf_filter = adf_filter,
    .adf_adapt = adf_adapt,
    .adf_limit = adf_limit,
    .adf_uncolour = adf_uncolour,
    .gate_gains = gate_gains,
    .echo_predict = echo_predict,
    .echo_residual = echo_residual,
    .echo_update = echo_update,
    .dot = dot,
    .mix = mix,
    .cross = cross,
    .band_powers = band_powers,
    .iva_step = iva_step,
    .dominance = dominance,
    .reweigh = reweigh,
    .onsets = onsets,
    .gain_costs = gain_costs,
    .diffuse = diffuse,
    .combine_rows = combine_rows,
    .match_rows = match_rows,
    .sway_evidence = sway_evidence,
    .solve_bins = solve_bins,
    .sway_correction = sway_correction,
    .post_filter = post_filter,
};
