/* The post-filter's network. training/network.py is the same in PyTorch. A row is one track in one frame. */
#pragma once

#include "kernels/features.h"
#include "kernels/matrix.h"

enum { FEATURE_ROW = RTSEP_FEATURES * RTSEP_BAND_SLOTS };

INLINE vec sigmoid(vec a) { return 1 / (1 + exponential(-a)); }
INLINE vec hyperbolic_tangent(vec a) { return 2 * sigmoid(2 * a) - 1; }

INLINE void rectify(float *values, ptrdiff_t count)
{
    for (ptrdiff_t at = 0; at < count; at += LANES)
        store(values + at, larger(load(values + at), (vec){0}));
}

/* The bias, plus what a layer makes of its first `inputs`. */
INLINE void start_layer(const rtsep_layer *layer, const float *in, int inputs, int rows, float *out)
{
    for (ptrdiff_t row = 0; row < rows; row++)
        memcpy(out + row * layer->outputs, layer->bias, layer->outputs * sizeof(float));
    add_combined_rows(in, rows, layer->weights, inputs, layer->outputs, out);
}

INLINE void band_layer(const rtsep_layer *layer, const float *in, float *out)
{
    for (int at = 0; at < layer->outputs * RTSEP_BAND_SLOTS; at += LANES)
        store(out + at, splat(layer->bias[at / RTSEP_BAND_SLOTS]));
    add_combined_rows(layer->weights, layer->outputs, in, layer->inputs, RTSEP_BAND_SLOTS, out);
}

INLINE void embed(const rtsep_network *net, network_state *state, const float *features, int rows, float *out)
{
    for (ptrdiff_t at = 0; at < rows * RTSEP_FEATURES; at++)
        memcpy(state->gates + at * RTSEP_SPEECH_BANDS, features + at * RTSEP_BAND_SLOTS,
               RTSEP_SPEECH_BANDS * sizeof(float));
    start_layer(&net->embedding, state->gates, net->embedding.inputs, rows, out);
    rectify(out, rows * net->embedding.outputs);
}

INLINE void lstm_step(const rtsep_layer *feedback, network_state *state, float *gates, int tracks)
{
    const int size = feedback->inputs;
    add_combined_rows(state->output, tracks, feedback->weights, size, 4 * size, gates);
    for (int at = 0; at < tracks * size; gates += 3 * size)
        for (const int end = at + size; at < end; at += LANES, gates += LANES) {
            const vec cell = sigmoid(load(gates + size)) * load(state->cell + at) +
                             sigmoid(load(gates)) * hyperbolic_tangent(load(gates + 2 * size));
            store(state->cell + at, cell);
            store(state->output + at, sigmoid(load(gates + 3 * size)) * hyperbolic_tangent(cell));
        }
}

/* One direction's pass over all frames, into [frames][tracks][direction][size]. */
INLINE void remember(const rtsep_network *net, network_state *state, int backward, int frames, int tracks)
{
    const rtsep_layer *input = &net->input[backward];
    const ptrdiff_t size = input->outputs / 4;
    for (int done = 0; done < frames; done += FRAMES_AT_ONCE) {
        const int count = frames - done < FRAMES_AT_ONCE ? frames - done : FRAMES_AT_ONCE;
        const ptrdiff_t first = backward ? frames - done - count : done;
        start_layer(input, state->embedded + first * tracks * input->inputs, input->inputs, count * tracks,
                    state->gates);
        for (int step = 0; step < count; step++) {
            const int t = backward ? count - 1 - step : step;
            lstm_step(&net->feedback[backward], state, state->gates + t * tracks * input->outputs, tracks);
            for (int k = 0; k < tracks; k++)
                memcpy(state->remembered + (((first + t) * tracks + k) * net->directions + backward) * size,
                       state->output + k * size, size * sizeof(float));
        }
    }
}

/* Where the linear stage found nothing at all to remove, there is no evidence of bleed, and the microphone stays as it
 * is. The tone comes as a correction to the floor, and is smoothed so that it has no steps. Speech masks it, so none
 * is added there. */
INLINE void decide_bands(const rtsep_network *net, network_state *state, const float *features, const float *context,
                         const float *floor, float speaking, float *tone, float *decisions)
{
    const float most_under_floor = -9, most_over_floor = 2.3f; /* nepers: 39 and 10 dB */
    const float nothing = -2.9f, something = -2.5f;            /* removed: 63 and 54 dB down */
    const vec licence = clamp(splat((features[REMOVED * RTSEP_BAND_SLOTS] - nothing) / (something - nothing)), 0, 1);
    float *in = state->head, *hidden = in + net->head.inputs * RTSEP_BAND_SLOTS;
    memcpy(in, features, FEATURE_ROW * sizeof(float));
    for (int value = RTSEP_FEATURES; value < net->head.inputs; value++, context += RTSEP_SPEECH_BANDS) {
        memcpy(in + value * RTSEP_BAND_SLOTS, context, RTSEP_SPEECH_BANDS * sizeof(float));
        for (int b = RTSEP_SPEECH_BANDS; b < RTSEP_BAND_SLOTS; b++)
            in[value * RTSEP_BAND_SLOTS + b] = context[RTSEP_SPEECH_BANDS - 1];
    }
    band_layer(&net->head, in, hidden);
    rectify(hidden, net->head.outputs * RTSEP_BAND_SLOTS);
    band_layer(&net->decision, hidden, decisions);
    float *correction = decisions + (net->decision.outputs - 1) * RTSEP_BAND_SLOTS;
    for (; decisions < correction; decisions += LANES)
        store(decisions, 1 - licence * sigmoid(-load(decisions)));
    const float pace = fmaxf(state->tone_pace, 1 / (float)(state->frames + 1));
    for (int b = 0; b < RTSEP_BAND_SLOTS; b += LANES) {
        const vec log_floor = rough_log(load(floor + b) + NOTHING);
        const vec smooth = approach(tone + b, log_floor + load(correction + b), pace);
        store(tone + b, clamp(smooth - log_floor, most_under_floor, most_over_floor) + log_floor);
        store(correction + b, (1 - speaking * speaking) * load(floor + b) * exponential(load(tone + b) - log_floor));
    }
}

KERNEL void run_network(const rtsep_network *net, network_state *state, int frames, int tracks, const float *features,
                        const float *floors, float *decisions, float *speaking)
{
    const ptrdiff_t rows = (ptrdiff_t)frames * tracks, at_once = FRAMES_AT_ONCE * tracks;
    const int width = net->embedding.outputs, memory = net->hidden.inputs - width;
    for (ptrdiff_t row = 0; row < rows; row += at_once)
        embed(net, state, features + row * FEATURE_ROW, (int)(rows - row < at_once ? rows - row : at_once),
              state->embedded + row * width);
    for (int backward = 0; backward < net->directions; backward++) {
        for (int at = 0; backward && at < tracks * net->feedback[1].inputs; at++)
            state->output[at] = state->cell[at] = 0;
        remember(net, state, backward, frames, tracks);
    }
    for (ptrdiff_t first = 0; first < rows; first += at_once) {
        const int count = (int)(rows - first < at_once ? rows - first : at_once);
        start_layer(&net->hidden, state->embedded + first * width, width, count, state->hidden);
        add_combined_rows(state->remembered + first * memory, count, net->hidden.weights + width * net->hidden.outputs,
                          memory, net->hidden.outputs, state->hidden);
        rectify(state->hidden, count * net->hidden.outputs);
        start_layer(&net->context, state->hidden, net->context.inputs, count, state->context);
        for (ptrdiff_t row = first; row < first + count; row++) {
            const float *context = state->context + (row - first) * net->context.outputs;
            speaking[row] = sigmoid(splat(context[net->context.outputs - MAX_LANES]))[0];
            decide_bands(net, state, features + row * FEATURE_ROW, context, floors + row * RTSEP_BAND_SLOTS,
                         speaking[row], state->tone + row % tracks * RTSEP_BAND_SLOTS,
                         decisions + row * net->decision.outputs * RTSEP_BAND_SLOTS);
            state->frames += row % tracks == tracks - 1;
        }
    }
}
