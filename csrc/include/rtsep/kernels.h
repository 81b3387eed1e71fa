/* The inner loops that Python calls on whole arrays. None of this is needed to run a stream. */
#pragma once

#include "rtsep/common.h"

/* ---- Real FFT ----
 *
 * A spectrum is two rows of rtsep_fft_stride(size) floats, real parts and then imaginary parts. Each row holds
 * size / 2 + 1 bins and then zeros, so that vector loops need no remainder.
 */
typedef struct rtsep_fft rtsep_fft;

/* The smallest supported size that is at least `size`: 2^k or 3 * 2^k, from 128. */
int rtsep_fft_size(int size);
int rtsep_fft_stride(int size);
rtsep_fft *rtsep_fft_create(int size);
void rtsep_fft_destroy(rtsep_fft *fft);

/* Frame t starts at sample start + t * hop. The signal is zero outside its length. */
typedef struct {
    const float *window; /* [size] */
    ptrdiff_t start, hop, frames;
} rtsep_framing;

void rtsep_analyse(rtsep_fft *fft, const rtsep_framing *framing, const float *signal, ptrdiff_t length, float *spectra);
/* Inverse transforms, windowed and overlap-added. */
void rtsep_synthesise(rtsep_fft *fft, const rtsep_framing *framing, const float *spectra, float *signal,
                      ptrdiff_t length);

/* ---- Spectrograms: `frames` spectra in a row. Real values for each bin are rows of `stride` floats. ---- */

typedef struct {
    int frames, stride;
} rtsep_shape;

/* out[t] is the sum over k < count of parts[k][t] gains[k], where the gains are spectra. */
void rtsep_mix(rtsep_shape shape, const float *const *parts, const float *gains, int count, float *out);
/* The spectrum that is the sum over t of a[t] conj(b[t]) weights[t]. weights may be NULL. */
void rtsep_cross(rtsep_shape shape, const float *a, const float *b, const float *weights, float *out);
/* The PHAT weighting of generalised cross-correlation: out = a conj(b) / (|a conj(b)| + floor). `out` may be a or b. */
void rtsep_phase_transform(rtsep_shape shape, const float *a, const float *b, float floor, float *out);
/* out[t][band] is the mean power of bins edges[band] to edges[band + 1]. */
void rtsep_band_powers(rtsep_shape shape, const float *a, const int32_t *edges, int bands, float *out);
/* out[i] is the sum over t < terms of amounts[i][t] rows[t], for i < count. A row has `length` floats, 16 at a time. */
void rtsep_combine_rows(const float *amounts, int count, const float *rows, int terms, int length, float *out);
/* out[i][j] is the inner product of rows a[i] and b[j]. */
void rtsep_match_rows(const float *a, int a_count, const float *b, int b_count, int length, float *out);

/* ---- Independent vector analysis. A cell is 16 neighbouring bins. ---- */

/* One step on `demixing`, [output][input] spectra. A talker's variance is the mean of their power over `radius` cells
 * on either side, or over the first `speech_cells` alone if radius is negative, plus floors[output][cell].
 * `work` is 10 rows. */
void rtsep_iva_step(rtsep_shape shape, const float *x1, const float *x2, const float *floors, int radius,
                    int speech_cells, float *work, float *demixing);
/* How far y1 outweighs y2, from -1 to 1, as [frames][stride]. `floor` is added to the total power. */
void rtsep_dominance(rtsep_shape shape, const float *y1, const float *y2, const float *floor, float *out);
/* The signs s that maximise the sum of votes[f] s[f] + links[f] s[f] s[f + 1]. They replace the votes. */
void rtsep_best_signs(float *votes, const float *links, int count);
/* Subtracts step * change from y, writes the weight of each point of y, and replaces change with weights * y.
 * `rivals` is the other outputs' power at each point, and `levels` y's typical power in each bin. `work` is 2 rows. */
void rtsep_reweigh(rtsep_shape shape, float *y, float *change, float step, const float *rivals, const float *levels,
                   float *work, float *weights);
/* The path through [frames][count] costs that is cheapest when each change of state costs `penalty`. Spoils the costs.
 */
void rtsep_best_path(float *costs, int frames, int count, float penalty, int32_t *path);

/* ---- Sway ---- */

enum {
    RTSEP_POSE_SIZE = 8,  /* the most numbers in a pose */
    RTSEP_SWAY_BAND = 64, /* bins that share a variance: with fewer, the fit chases the talker's harmonics */
    RTSEP_SWAY_REACH = 7, /* bins on either side that a fit within one frame looks at */
};

/* shares[k][j] is the share of output j that output k still holds, or NULL. It has a spectrum for each frame in which
 * talker j speaks: rows[j][t] says which, and is -1 for the other frames. */
typedef struct {
    int microphones;
    const float *outputs[RTSEP_MOST_MICROPHONES], *shares[RTSEP_MOST_MICROPHONES][RTSEP_MOST_MICROPHONES];
    const int32_t *rows[RTSEP_MOST_MICROPHONES];
} rtsep_sway;

/* Output k, less its shares of the others. */
void rtsep_sway_clean(rtsep_shape shape, const rtsep_sway *sway, int k, float *out);
/* For the share of one cleaned output in another, in these `frames` of them: the weight of each point in a fit, and
 * that times the share which the point suggests. `presence` scales each frame; the row `floor` adds to the variance. */
void rtsep_sway_evidence(rtsep_shape shape, const int32_t *frames, const float *own, const float *other,
                         const float *share, const float *presence, const float *floor, float *weighted,
                         float *weights);
/* Moves a share toward its evidence, smoothed over bins by `taps`: their real parts, imaginary parts and sizes. `ridge`
 * is a row, and `work` three rows with 16 floats more on either side. */
void rtsep_sway_follow(rtsep_shape shape, const float *weighted, const float *weights, const float *taps,
                       const float *ridge, float *work, float *share);
/* Solves (matrix + diag(ridge)) solution = right in each bin. `matrix` is the rows of its upper triangle, `right` and
 * `solution` are `size` spectra, and the rest `size` rows. `determined` is 1 where the ridge had no say, down to 0. */
void rtsep_solve_bins(int size, int stride, const float *matrix, const float *right, const float *ridge,
                      float *solution, float *determined);
/* From cleaned outputs, talker k as their microphone heard them. `paths` is row k of the mixing matrix, and `absence`
 * [output][frame][band] how much of each other output is given back. */
void rtsep_sway_restore(rtsep_shape shape, const rtsep_sway *sway, int k, const float *paths, const float *absence,
                        float *out);

/* ---- Diffusion leaky LMS, sample by sample. Equation numbers are those of Zayyani and others; see docs/echo.md. ----
 */

typedef enum { RTSEP_LEAK_FIXED, RTSEP_LEAK_VARIABLE, RTSEP_LEAK_EXACT, RTSEP_LEAK_PRINTED } rtsep_leak;

typedef struct {
    int nodes, taps, samples;
    int padded; /* taps, rounded up to a multiple of 16 */
    rtsep_leak leak;
    bool normalised;
    float mu, gamma, gamma_max, eta;
    const float *data_weights, *combination_weights; /* [node][neighbour]: a_lk and c_lk */
    const float *inputs;                             /* [node][padded + samples]: silence, then the input */
    const float *desired;                            /* [node][1 + samples]: likewise */
    const float *decorrelator;                       /* [node][samples]: the tap a */
    const float *truth;                              /* [padded], oldest lag first, as are the weights */
    float *weights;                                  /* [node][padded] */
    float *deviation, *leaks;                        /* [samples]: means over the nodes of |w - truth|^2 and of gamma */
    float *work;                                     /* zeros: [nodes][2 * padded + 36 * (nodes + 2)] */
} rtsep_diffusion;

void rtsep_diffuse(const rtsep_diffusion *run);

typedef struct {
    double leave[2]; /* the probability of leaving each state */
    double sigma[2], r;
} rtsep_hmm;

/* The source. `uniform` holds count + 1 numbers from 0 to 1, and `correlated` count unit normal ones. */
void rtsep_hmm_emit(const rtsep_hmm *hmm, const double *uniform, const double *correlated, double *out, size_t count);
/* One step of expectation-maximisation. `work` is [count][2]. */
void rtsep_hmm_improve(rtsep_hmm *hmm, const double *signal, size_t count, double *work);
