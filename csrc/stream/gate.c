#include "stream/gate.h"

#include <math.h>
#include <string.h>

void gate_init(stream_gate *gate, memory_pool *pool, const rtsep_gate_config *config, int signals, int delay, int step)
{
    *gate = (stream_gate){
        .signals = signals,
        .speech_bands = config->speech_bands,
        .delay = delay,
        .ring_keep = (float)exp(-step / config->ring_memory),
        .echo_keep = (float)exp(-step / config->echo_memory),
        .power_keep = (float)exp(-step / config->power_memory),
        .hold_keep = (float)exp(-step / config->hold),
        .tracks = pool_take(pool, 2 * signals, sizeof(gate_track)),
    };
    band_design_init(&gate->design, pool, config->size, config->edges, config->bands, config->reach, step);
    gate->history = band_history(&gate->design);
    for (int k = 0; k < 2 * signals && !pool->failed; k++)
        gate->tracks[k] = (gate_track){
            .part = {pool_floats(pool, gate->history + step), pool_floats(pool, gate->history + step)},
            .microphone = pool_floats(pool, delay + step),
        };
    for (int k = 0; k < 2; k++)
        for (int part = 0; part < 2; part++)
            band_taps_init(&gate->taps[k][part], pool, &gate->design, part == WANTED);
}

void gate_run(stream_gate *gate, int signal, int output, int offset, const float *microphone, float hop[HOP])
{
    const gate_track *track = &gate->tracks[2 * signal + output];
    float *wanted = track->part[WANTED] + gate->history + offset, *rest = track->part[REST] + gate->history + offset;
    memcpy(track->microphone + gate->delay + offset, microphone, HOP * sizeof(float));
    for (int t = 0; t < HOP; t++) {
        wanted[t] = hop[t];
        rest[t] = track->microphone[offset + t] - hop[t];
    }
    if (!gate->design.reach)
        return;
    memset(hop, 0, HOP * sizeof(float));
    band_apply(&gate->design, &gate->taps[output][WANTED], wanted, offset, hop);
    band_apply(&gate->design, &gate->taps[output][REST], rest, offset, hop);
}

static void measure(stream_gate *gate, int k)
{
    for (int part = 0; part < 2; part++) {
        float *now = gate->measured[k][part], *power = gate->power[k][part], *echo = gate->echo[k][part];
        band_measure(&gate->design, gate->tracks[k].part[part] + gate->history + gate->design.step, now);
        for (int b = 0; b < MAX_BANDS; b++) {
            power[b] = now[b] + gate->power_keep * (power[b] - now[b]);
            echo[b] = now[b] + gate->echo_keep * (echo[b] - now[b]);
        }
    }
    for (int b = 0; b < MAX_BANDS; b++)
        gate->ringing[k][b] = fmaxf(gate->measured[k][REST][b], gate->ring_keep * gate->ringing[k][b]);
}

/* Opens at once when the output holds more than bleed and noise explain, and closes slowly. */
static void follow_activity(stream_gate *gate, int k, const rtsep_gate_model *model)
{
    float squares = 0;
    for (int b = 0; b < gate->speech_bands; b++) {
        const float ratio =
            gate->measured[k][WANTED][b] / (model->explained[b] * gate->ringing[k][b] + model->noise[b] + 1e-30f);
        if (ratio > 1)
            squares += logf(ratio) * logf(ratio);
    }
    const float evidence = sqrtf(squares / (float)gate->speech_bands) / model->threshold - 1;
    gate->activity[k] = fmaxf(fminf(evidence, 4), gate->hold_keep * gate->activity[k]);
}

void gate_advance(stream_gate *gate, const rtsep_gate_model *model)
{
    for (int k = 0; k < 2; k++) {
        measure(gate, k);
        if (model)
            follow_activity(gate, k, &model[k]);
    }
    for (int k = 0; k < 2 && gate->design.reach; k++) {
        float gains[2][MAX_BANDS] = {{0}};
        if (model)
            gate->design.kernels->gate_gains(&model[k], *gate->power[k], *gate->echo[k], fminf(gate->activity[k], 1),
                                             fminf(gate->activity[1 - k], 1), gains);
        else
            for (int b = 0; b < MAX_BANDS; b++)
                gains[WANTED][b] = 1;
        for (int part = 0; part < 2; part++)
            band_set_gains(&gate->design, &gate->taps[k][part], gains[part]);
    }
    const int step = gate->design.step;
    for (gate_track *track = gate->tracks; track < gate->tracks + 2 * gate->signals; track++) {
        for (int part = 0; part < 2; part++)
            memmove(track->part[part], track->part[part] + step, gate->history * sizeof(float));
        memmove(track->microphone, track->microphone + step, gate->delay * sizeof(float));
    }
}
