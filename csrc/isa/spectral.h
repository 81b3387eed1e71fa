/* The inner loops on spectrograms and of the post-filter, as a table that spectral_table.h fills. */
#pragma once

#include "rtsep/kernels.h"

typedef struct {
    /* As in rtsep/kernels.h. */
    __typeof__(rtsep_mix) *mix;
    __typeof__(rtsep_cross) *cross;
    __typeof__(rtsep_phase_transform) *phase_transform;
    __typeof__(rtsep_band_powers) *band_powers;
    __typeof__(rtsep_iva_step) *iva_step;
    __typeof__(rtsep_dominance) *dominance;
    __typeof__(rtsep_reweigh) *reweigh;
    __typeof__(rtsep_onsets) *onsets;
    __typeof__(rtsep_gain_costs) *gain_costs;
    __typeof__(rtsep_diffuse) *diffuse;
    __typeof__(rtsep_combine_rows) *combine_rows;
    __typeof__(rtsep_match_rows) *match_rows;
    __typeof__(rtsep_sway_evidence) *sway_evidence;
    __typeof__(rtsep_solve_bins) *solve_bins;
    __typeof__(rtsep_sway_correction) *sway_correction;
    __typeof__(rtsep_post_filter) *post_filter;
} spectral_table;
