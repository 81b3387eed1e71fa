/* The inner loops on spectrograms and of the post-filter, as a table that spectral_table.h fills. */
#pragma once

#include "post/senses.h"
#include "rtsep/kernels.h"

typedef struct {
    /* As in rtsep/kernels.h. */
    __typeof__(rtsep_mix) *mix;
    __typeof__(rtsep_cross) *cross;
    __typeof__(rtsep_phase_transform) *phase_transform;
    __typeof__(rtsep_band_powers) *band_powers;
    __typeof__(rtsep_combine_rows) *combine_rows;
    __typeof__(rtsep_match_rows) *match_rows;
    __typeof__(rtsep_iva_step) *iva_step;
    __typeof__(rtsep_dominance) *dominance;
    __typeof__(rtsep_reweigh) *reweigh;
    __typeof__(rtsep_sway_clean) *sway_clean;
    __typeof__(rtsep_sway_evidence) *sway_evidence;
    __typeof__(rtsep_sway_follow) *sway_follow;
    __typeof__(rtsep_solve_bins) *solve_bins;
    __typeof__(rtsep_sway_restore) *sway_restore;
    __typeof__(rtsep_diffuse) *diffuse;

    /* The post-filter, in the order of its work. `totals` and `terms` are work space. */
    void (*sum_bands)(const rtsep_post_frames *frames, const listener_pace *pace, track_senses *tracks, float *totals,
                      float *terms);
    void (*describe_bands)(const rtsep_post_frames *frames, const listener_pace *pace, track_senses *tracks,
                           float *features, float *floors);
    void (*run_network)(const rtsep_network *net, network_state *state, int frames, int tracks, const float *features,
                        const float *floors, float *decisions, float *speaking);
    void (*bin_gains)(const post_shaping *shaping, const float *microphone, const float *linear);
    void (*shape_spectrum)(const post_shaping *shaping, const float *microphone, float *linear);
    void (*add_room_tone)(const post_shaping *shaping, float window_energy, uint32_t seed, float *spectrum);
} spectral_table;
