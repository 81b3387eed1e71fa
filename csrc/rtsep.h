/* The C core's public interface. cffi reads this file too, so it holds declarations only.
 *
 * A create function returns NULL when memory runs out. Nothing else on the audio path allocates, locks or
 * prints. An object belongs to one thread at a time unless its comment says otherwise.
 */
#ifndef RTSEP_H
#define RTSEP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ---- Instruction sets ---- */

/* The sets that this processor runs, best first; NULL past the last. */
const char *rtsep_isa_available(int index);
/* The set that objects created from now on use. */
const char *rtsep_isa(void);
bool rtsep_isa_select(const char *name);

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

/* out[t] = a[t] a_gain + b[t] b_gain, where the gains are spectra. b may be NULL. */
void rtsep_mix(rtsep_shape shape, const float *a, const float *a_gain, const float *b, const float *b_gain, float *out);
/* The spectrum that is the sum over t of a[t] conj(b[t]) weights[t]. weights may be NULL. */
void rtsep_cross(rtsep_shape shape, const float *a, const float *b, const float *weights, float *out);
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
 * `levels` is y's typical power in each bin; `work` is 2 rows. */
void rtsep_reweigh(rtsep_shape shape, float *y, float *change, float step, const float *other, const float *levels,
                   float *work, float *weights);
/* For each output: sums over the onsets in which it dominates of the microphones' phase difference (2 rows), their
 * level difference in nepers, and 1. `floor` is the power that an onset must pass; `work` is 5 rows. */
void rtsep_onsets(rtsep_shape shape, const float *x1, const float *x2, const float *y1, const float *y2,
                  const float *floor, float *work, float *sums);

/* costs[t][g]: how badly `demixing` cancels in frame t, below `bins`, once microphone 2 is multiplied by gains[g].
 * `floors` is a row for each output, `bins` a multiple of 16, and `work` 6 rows. */
void rtsep_gain_costs(rtsep_shape shape, const float *x1, const float *x2, const float *demixing, const float *floors,
                      int bins, const float *gains, int count, float *work, float *costs);
/* The path through [frames][count] costs that is cheapest when each step sideways costs `penalty`. Spoils the costs. */
void rtsep_best_path(float *costs, int frames, int count, float penalty, int32_t *path);

/* ---- Sway ---- */

enum { RTSEP_POSE_SIZE = 8 }; /* the most numbers in a pose */

/* Spectrograms: this output and then the other, and for each the share of its opposite that it still holds. */
typedef struct {
    const float *output[2], *share[2];
} rtsep_swayed;

/* The weight of each point of this output in a fit of its share, and that times the share which the point suggests.
 * `frame_weights` scales each frame, and `floor` is a row that is added to the variance. */
void rtsep_sway_evidence(rtsep_shape shape, const rtsep_swayed *pair, const float *frame_weights, const float *floor,
                         float *weighted, float *weights);
/* Solves (matrix + diag(ridge)) solution = right in each bin. `matrix` is the rows of its upper triangle, `right` and
 * `solution` are `size` spectra, and the rest `size` rows. `determined` is 1 where the ridge had no say, down to 0. */
void rtsep_solve_bins(int size, int stride, const float *matrix, const float *right, const float *ridge,
                      float *solution, float *determined);
/* What to add to this output: less the other's bleed, plus its own bleed into the other times the spectrum `across`. */
void rtsep_sway_correction(rtsep_shape shape, const rtsep_swayed *pair, const float *across, float *out);

/* ---- One output's last stage. `wanted` is the output and `rest` is what its microphone hears besides. Both are
 * [signals] spectrograms: the first decides, and all are filtered alike, in place. ---- */

typedef struct {
    const float *activity, *other_activity; /* [frames], from 0 to 1 */
    const float *bleed, *loss;              /* rows: the share of `rest` that is in `wanted`, and the reverse */
    const float *tone, *rest_noise;         /* rows: the room's noise power in the output, and in `rest` */
    uint32_t seed;                          /* of the room tone */
} rtsep_post_model;

/* Leaves the post-filtered output in `wanted`. `work` is 6 rows. */
void rtsep_post_filter(rtsep_shape shape, int signals, float *wanted, const float *rest, const rtsep_post_model *model,
                       float *work);

/* ---- Adaptive decorrelation filtering ---- */

typedef struct {
    int taps;             /* N */
    int lead;             /* how many of the taps reach into the future */
    int block;            /* samples in a block, a multiple of 32 */
    int passes;           /* passes over each block */
    int guard_interval;   /* adapted samples between stability checks, a multiple of 32; 0 for no guard */
    int whitening_order;  /* 0 for no prewhitening */
    double alpha;         /* equation (8) */
    double energy_weight; /* equation (25): how much an output's own power slows its filter; 0 leaves (25) out */
    double gamma;         /* gamma(0), and the value that equation (26) relaxes to */
    double gamma_max;
    double epsilon;         /* equation (26); 0 holds gamma fixed */
    double boost;           /* the steps start 1 + boost times as large as they end */
    double boost_memory;    /* this and the following time constants are in samples */
    double gamma_memory;    /* 1 / (1 - rho) */
    double power_memory;    /* of the short-term powers */
    double spectrum_memory; /* of the whitener */
    double step_span;       /* lag at which a tap's step has fallen to 1 / e; infinity for equal steps */
} rtsep_adf_config;

/* ---- A lock-free ring of frames, for one writing thread and one reading thread ---- */

typedef struct rtsep_ring rtsep_ring;

size_t rtsep_ring_available(const rtsep_ring *ring);
/* Returns how many frames there were, up to `frames`. */
size_t rtsep_ring_read(rtsep_ring *ring, float *to, size_t frames);
/* Frames that found the ring full. */
uint64_t rtsep_ring_lost(const rtsep_ring *ring);

/* ---- The streaming engine ---- */

typedef struct rtsep_engine rtsep_engine;

typedef struct {
    int signals;   /* two-channel signals in a frame: the microphones, then any that are only carried */
    int latency;   /* samples by which the output lags */
    int partition; /* the internal hop: a power of two, from 64 */
    int refresh;   /* samples between new filters, a multiple of the partition */
    int fade;      /* samples over which new filters fade in, a multiple of the partition */
} rtsep_engine_config;

/* The post-filter of a stream: a gain for each band, applied by a short linear-phase filter. */
typedef struct {
    int reach;            /* samples of the latency that the filter takes; 0 only measures */
    int size;             /* of the analysis frame */
    int bands;            /* at most 32 */
    int speech_bands;     /* the first so many decide who speaks */
    const int32_t *edges; /* [bands + 1], in bins */
    double ring_memory, echo_memory, power_memory, hold; /* in samples */
} rtsep_gate_config;

/* What the learner has measured for one output. The arrays are by band. */
typedef struct {
    float explained[32],
        noise[32]; /* the most of `rest` that can pass for bleed, and the floor above which speech starts */
    float bleed[32], loss[32], tone[32], rest_noise[32]; /* as in rtsep_post_model */
    float threshold;
} rtsep_gate_model;

/* An engine that learns by ADF, inside rtsep_engine_process. */
rtsep_engine *rtsep_engine_create_adf(const rtsep_engine_config *config, const rtsep_adf_config *adf);
/* An engine that is sent its filters by a learner, which may be on another thread and `backlog` frames behind. */
rtsep_engine *rtsep_engine_create_guided(const rtsep_engine_config *config, const rtsep_gate_config *gate, int taps,
                                         int backlog);
void rtsep_engine_destroy(rtsep_engine *engine);
/* `in` and `out` are [frames][signals][2], and may be the same memory. */
void rtsep_engine_process(rtsep_engine *engine, const float *in, float *out, size_t frames);
/* Input samples that were NaN, infinite or absurdly large, and were taken as silence. Any thread may ask. */
uint64_t rtsep_engine_glitches(const rtsep_engine *engine);

/* ADF engines. filters is [2][taps], g12 and then g21; gamma and mu are [2] in the same order. */
void rtsep_engine_read_adf(const rtsep_engine *engine, float *filters, double *gamma, double *mu);
/* Has an ADF engine start learning again at its next refresh. Any thread may ask. */
void rtsep_engine_restart_adf(rtsep_engine *engine);

/* Guided engines, on the learner's thread. A frame of the ring is one partition: [2][partition] microphone samples,
 * then the band powers [output][wanted, rest][32]. */
rtsep_ring *rtsep_engine_feed(rtsep_engine *engine);
/* Sends [output][input][taps] filters that fade in at frame `due`, or as soon after as they arrive. `gate` is one model
 * for each output, or NULL for no post-filter. False if earlier ones are still waiting. */
bool rtsep_engine_send(rtsep_engine *engine, const float *filters, const rtsep_gate_model *gate, uint64_t due);
/* How many sets of filters took effect late. Any thread may ask. */
uint64_t rtsep_engine_late(const rtsep_engine *engine);

/* ---- The echo stage ---- */

typedef struct rtsep_echo rtsep_echo;

typedef struct {
    int microphones, references; /* one or two of each */
    int signals;                 /* as for the engine */
    int block, partitions;       /* the filter has `partitions` blocks of taps; a block is half a transform */
    int longest_delay, backlog;  /* in samples: of the reference, and of whoever reads the feed */
    bool decorrelate;
    double leak;
    double rate;
    rtsep_gate_config suppressor; /* with a reach of 0, there is none */
} rtsep_echo_config;

/* A change to the reference's timing. */
typedef struct {
    uint64_t due; /* the frame at which it takes effect, or as soon after as it arrives */
    double jump;  /* samples of delay to add */
    double drift; /* samples of delay to add with each sample from then on */
    bool afresh;  /* the filter no longer fits */
} rtsep_steering;

rtsep_echo *rtsep_echo_create(const rtsep_echo_config *config);
void rtsep_echo_destroy(rtsep_echo *echo);
int rtsep_echo_latency(const rtsep_echo *echo);
/* `in` and `out` are [frames][signals][microphones], and may be the same memory; `far` is [frames][references].
 * Only the first signal holds echo. The others pass through the same delay and suppressor. */
void rtsep_echo_process(rtsep_echo *echo, const float *in, const float *far, float *out, size_t frames);
/* Starts a new stream with the filters that the last one taught. No other thread may be using the stage. */
void rtsep_echo_rewind(rtsep_echo *echo);
uint64_t rtsep_echo_glitches(const rtsep_echo *echo);
/* These two are for one other thread. A frame of the feed is the first microphone, the references' sum as the filter
 * gets it, and the samples by which that has been delayed. Steering fails while the last one is still waiting. */
rtsep_ring *rtsep_echo_feed(rtsep_echo *echo);
bool rtsep_echo_steer(rtsep_echo *echo, const rtsep_steering *steering);

/* ---- Live audio. Device 0 sets the pace; the others have their own clocks, and are read through delay lines. ---- */

typedef struct rtsep_live rtsep_live;

typedef struct {
    rtsep_engine *engine;
    rtsep_echo *echo;          /* or NULL */
    int sources;               /* the two microphones, then any references */
    int device[4], channel[4]; /* of each source; the first is on device 0 */
    int device_channels[3], output_channels;
    int margin;  /* frames that the other devices are given to deliver, and by which device 0 is held back */
    int backlog; /* frames that the reader of the record may be behind */
    double rate;
} rtsep_live_config;

typedef struct {
    uint64_t frames, dropouts, callbacks;
    double busy_seconds;
    uint64_t loads[101]; /* callbacks by the percentage of their frames' duration (64 at least) that they took */
} rtsep_live_counts;

/* A frame of the record is the two microphones, the two outputs, two references, and the delays of devices 0 and 1. */
enum { RTSEP_RECORD_WIDTH = 8 };

rtsep_live *rtsep_live_create(const rtsep_live_config *config);
void rtsep_live_destroy(rtsep_live *live);
/* PortAudio's stream callback. Its user data is rtsep_live_device(live, device). */
int rtsep_live_callback(const void *in, void *out, unsigned long frames, const void *time, unsigned long flags,
                        void *device);
void *rtsep_live_device(rtsep_live *live, int device);
/* The rest is for other threads. */
rtsep_ring *rtsep_live_record(rtsep_live *live);
void rtsep_live_count(const rtsep_live *live, rtsep_live_counts *counts);
/* Plays the microphones in place of the talkers. The record is not affected. */
void rtsep_live_bypass(rtsep_live *live, bool bypass);
bool rtsep_live_steer(rtsep_live *live, int device, const rtsep_steering *steering);
/* Ends the callbacks' work, and pushes `frames` of silence through to bring out the last of the audio. */
void rtsep_live_finish(rtsep_live *live, int frames);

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
    float *work;                                     /* [4 * nodes + 1][padded], then [2][nodes] */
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

#endif
