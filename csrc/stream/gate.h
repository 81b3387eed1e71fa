/* The post-filter of a stream. It has the gains of the offline one (kernels/post.h), for bands instead of bins. */
#ifndef RTSEP_GATE_H
#define RTSEP_GATE_H

#include "dsp/band_filter.h"

enum { WANTED, REST };

typedef struct {
    float *part[2];    /* the wanted output and the rest of its microphone: history, then the step being filled */
    float *microphone; /* likewise, with as much history as the long filters delay */
} gate_track;

typedef struct {
    band_design design;
    int signals, speech_bands, history, delay;
    float ring_keep, echo_keep, power_keep, hold_keep;
    gate_track *tracks;   /* [signal][output] */
    band_taps taps[2][2]; /* [output][part] */
    float measured[2][2][MAX_BANDS], power[2][2][MAX_BANDS], echo[2][2][MAX_BANDS];
    float ringing[2][MAX_BANDS]; /* the rest's recent peak */
    float activity[2];
} stream_gate;

/* `delay` is that of the long filters, and `step` the samples between decisions, a multiple of HOP. */
void gate_init(stream_gate *gate, memory_pool *pool, const rtsep_gate_config *config, int signals, int delay, int step);
/* Post-filters, in place, the hop of one output that starts `offset` samples into the step. */
void gate_run(stream_gate *gate, int signal, int output, int offset, const float *microphone, float hop[HOP]);
/* Ends a full step. `model` is one for each output, or NULL to let the outputs through. */
void gate_advance(stream_gate *gate, const rtsep_gate_model *model);

#endif
