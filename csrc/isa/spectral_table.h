/* Fills the table of spectral.h for one instruction set. */
#include "kernels/diffusion.h"
#include "kernels/iva.h"
#include "kernels/matrix.h"
#include "kernels/post.h"
#include "kernels/spectrogram.h"
#include "kernels/sway.h"

static const spectral_table SPECTRAL = {
    .mix = mix,
    .cross = cross,
    .phase_transform = phase_transform,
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
