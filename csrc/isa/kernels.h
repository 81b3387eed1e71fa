/* The inner loops, as a table that table.h fills once for each instruction set. */
#ifndef RTSEP_KERNELS_H
#define RTSEP_KERNELS_H

#include "isa/spectral.h"
#include "rtsep.h"

enum {
    MAX_LANES = 16, /* floats in the widest vector */
    MAX_BANDS = 32, /* of a band filter */
    HOP = 32,       /* samples that a time-domain kernel makes in one call */
};

/* One hop of equations (6) and (9). Index i is the channel; signal pointers point at the hop's first sample. */
typedef struct {
    int taps, padded, lead;
    float decay;          /* a tap's step over that of the tap before it */
    float last_decay;     /* decay ^ taps */
    const float *profile; /* [padded] each tap's relative step, oldest lag first */
    float *filter[2];     /* [padded] the filter that output i subtracts, oldest lag first */
    const float *y[2];
    float *v[2];
    float step[2];
    float y_energy[2], v_energy[2]; /* of the hop */
    float y_product;                /* the hop's sum of y_1 y_2 */
    float y_window[2], v_window[2]; /* |Y_i|^2 and |V_i|^2 at the hop's start, weighted by the profile */
    float cross[2][HOP];            /* for the newest sample s: V_j(s) . Y_j(s + 1 + d), weighted by the profile */
    float slope[2];                 /* out: the hop's sum of v_i(t) v_i(t + 1) V_j(t) . Y_j(t + 1) */
} adf_hop;

/* One microphone's partitioned filter. Partition p meets spectrum (newest + p) % count of the reference's history. */
typedef struct {
    int count, newest, stride;
    float *weights;       /* [count] spectra */
    float *doubt;         /* [count] rows: the variance of each weight's error */
    const float *profile; /* [count] the share of an echo's energy that each partition is expected to hold */
    int late_bins;        /* that the partitions after the first use, a multiple of MAX_LANES */
} echo_path;

typedef struct {
    const float *gain;         /* spectrum: the error over its expected power */
    const float *inverse;      /* row: 1 over that power */
    const float *least, *most; /* rows: bounds on the sum of the doubts */
    const float *wander;       /* row: the variance that a weight gains, over its power */
    float certainty, leak;
    float pace; /* times `wander`, for a step that stands for several blocks */
} echo_step;

enum { LAG_GROUPS = 4 };

/* One hop of the echo stage's diffusion network. Each node has its own data, and weighs all nodes alike. */
typedef struct {
    int nodes, ready;     /* only the first `ready` have data to learn from */
    int references, taps; /* a multiple of MAX_LANES */
    int stride;           /* of a row of z */
    const float *z; /* [node][reference]: the `taps` decorrelated inputs before the hop, then its own; and one spare */
    const float (*dz)[HOP];    /* [node] */
    float *weights;            /* [reference][taps], oldest lag first: after combining, all nodes have the same */
    float doubt;               /* the expected |w - truth|^2 */
    int edges[LAG_GROUPS + 1]; /* of the groups of weights, multiples of MAX_LANES from 0 to `taps` */
    float shares[LAG_GROUPS];  /* the variance of a group's weights, over the mean of all */
    float noise[RTSEP_MOST_NODES], noise_pace, noise_weight; /* each node's recent squared error */
    float boldness, certainty; /* the largest normalised step, and the share of the doubt that a whole step removes */
    float gamma, gamma_max;
} diffusion_hop;

/* One step of the suppressor's network, for one microphone. */
typedef struct {
    float *bands;  /* [head.inputs][RTSEP_BAND_SLOTS]: first the ratios, which become the features */
    float *memory; /* the LSTM's output, then its cell */
    float *work;   /* as long as all the layers' inputs and outputs */
    float gains[RTSEP_BAND_SLOTS];
} echo_judgement;

/* Over all bins, with B a filter's estimate, G the gain, S the error's expected power and w the frequency. */
typedef struct {
    float in_phase, quadrature; /* the real part of G conj(B), and w times its imaginary part */
    float power, turning_power; /* |B|^2 / S, and w^2 times that */
} sway_sums;

typedef struct {
    float scale, turn;            /* the weights grow by this share, and turn by so many radians a bin */
    float mean_rate, return_rate; /* the share of the way that the mean moves to the weights, and they to it */
} sway_step;

typedef struct kernel_table {
    const char *name;
    int lanes;
    const struct kernel_table *narrower;

    void (*fft_forward)(const rtsep_fft *fft, const float *signal, float *spectrum);
    void (*fft_inverse)(const rtsep_fft *fft, const float *spectrum, float *signal);

    /* out[t] += sum of h[k] x[t + k], for t < HOP and k < taps, a multiple of MAX_LANES. */
    void (*correlate)(float *out, const float *x, const float *h, int taps);
    /* out[k][t] += sum over j of y[j] h[k][j][t], for t < HOP and k, j < count. Rows of h are 2 HOP apart. */
    void (*scatter)(float *out, const float *h, const float *y, int count);
    /* Sum of a[k] b[k]; count is a multiple of MAX_LANES. */
    float (*dot)(const float *a, const float *b, int count);
    /* out = a b, or out += a b, for any count. */
    void (*window)(float *out, const float *a, const float *b, ptrdiff_t count, bool add);
    /* out = 10 log10 |spectrum|^2, to within 0.003. */
    void (*decibels)(float *out, const float *spectrum, int stride);
    /* out = a b, for spectra. */
    void (*multiply)(float *out, const float *a, const float *b, int stride);
    /* out[i] += sum over p < count and j of h[p][i][j] x[p][j], for spectra. */
    void (*accumulate)(float *out, const float *h, const float *x, int count, int stride);

    /* Writes v as the filters stand, and the energies. */
    void (*adf_filter)(adf_hop *hop);
    /* Corrects v to what sample-by-sample updates give, and makes those updates. */
    void (*adf_adapt)(adf_hop *hop);
    /* Scales two spectra down wherever their product's real part passes the limit. True if any did. */
    bool (*adf_limit)(float *a, float *b, float limit, int stride);
    /* out = 1 / (1 - share a b), with the product's real part held to the limit. */
    void (*adf_uncolour)(float *out, const float *a, const float *b, float share, float limit, int stride);

    /* out += the sum over partitions from `first` of weights[p] history[p - first]. */
    void (*echo_predict)(const echo_path *path, const float *history, int first, float *out);
    /* out += the sum over partitions of doubt[p] |history[p]|^2: the power of the echo that the weights miss. */
    void (*echo_residual)(const echo_path *path, const float *history, float *out);
    /* The Kalman update. Adds the sum of the new doubts to `total`. */
    void (*echo_update)(const echo_path *path, const float *history, const echo_step *step, float *total);
    /* The same by diffusion LMS, sample by sample. */
    void (*diffuse_hop)(diffusion_hop *hop);
    /* Returns the probability that someone near is speaking. */
    float (*echo_judge)(const rtsep_network *net, echo_judgement *judgement);
    /* `unit` is the frequency of the first bin. */
    sway_sums (*echo_sway_sums)(const float *bleed, const float *gain, const float *inverse, float unit, int stride);
    void (*echo_sway)(const echo_path *path, const sway_step *step, float *mean);

    const spectral_table *spectral;
} kernel_table;

extern const kernel_table baseline_kernels, avx2_kernels, avx512_kernels;

/* The table that rtsep_isa names. */
const kernel_table *selected_kernels(void);

#endif
