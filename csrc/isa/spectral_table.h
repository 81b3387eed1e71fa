/* Fills the table of spectral.h for one instruction set. */
#include "kernels/diffusion.h"
#include "kernels/iva.h"
#include "kernels/matrix.h"
#include "kernels/network.h"
#include "kernels/shaping.h"
#include "kernels/spectrogram.h"
#include "kernels/sway.h"

static const spectral_table SPECTRAL = {
    .mix = mix,
    .cross = cross,
    .phase_transform = phase_transform,
    .band_powers = band_powers,
    .combine_rows = combine_rows,
    .match_rows = match_rows,
    .iva_step = iva_step,
    .dominance = dominance,
    .reweigh = reweigh,
    .sway_clean = sway_clean,
    .sway_evidence = sway_evidence,
    .sway_follow = sway_follow,
    .solve_bins = solve_bins,
    .sway_restore = sway_restore,
    .diffuse = diffuse,
    .sum_bands = sum_bands,
    .describe_bands = describe_bands,
    .run_network = run_network,
    .bin_gains = bin_gains,
    .shape_spectrum = shape_spectrum,
    .add_room_tone = add_room_tone,
};
