/* The echo suppressor's network, from the post-filter's layers. training/echo/network.py is the same in PyTorch. */
#pragma once

#include "kernels/network.h"

KERNEL float echo_judge(const rtsep_network *net, echo_judgement *judgement)
{
    float *in = judgement->bands;
    for (int at = 0; at < RTSEP_ECHO_FEATURES * RTSEP_BAND_SLOTS; at += LANES)
        store(in + at, 0.2f * rough_log(clamp(load(in + at), 1e-4f, 1e8f)));
    if (!net->directions)
        return 0;
    const int width = net->embedding.outputs, size = net->feedback[0].inputs;
    float *embedded = judgement->work, *hidden = embedded + width + size, *rest = hidden + net->hidden.outputs;
    for (int feature = 0; feature < RTSEP_ECHO_FEATURES; feature++)
        memcpy(rest + feature * RTSEP_ECHO_BANDS, in + feature * RTSEP_BAND_SLOTS, RTSEP_ECHO_BANDS * sizeof(float));
    start_layer(&net->embedding, rest, net->embedding.inputs, 1, embedded);
    rectify(embedded, width);
    start_layer(&net->input[0], embedded, width, 1, rest);
    lstm_step(&net->feedback[0], &(network_state){.output = judgement->memory, .cell = judgement->memory + size}, rest,
              1);
    memcpy(embedded + width, judgement->memory, size * sizeof(float));
    start_layer(&net->hidden, embedded, width + size, 1, hidden);
    rectify(hidden, net->hidden.outputs);
    start_layer(&net->context, hidden, net->context.inputs, 1, rest);
    const float near = sigmoid(splat(rest[net->context.outputs - 1]))[0];

    for (int value = RTSEP_ECHO_FEATURES; value < net->head.inputs; value++, rest += RTSEP_ECHO_BANDS)
        for (int b = 0; b < RTSEP_BAND_SLOTS; b++) /* the bands above those that the body hears follow its last */
            in[value * RTSEP_BAND_SLOTS + b] = rest[b < RTSEP_ECHO_BANDS ? b : RTSEP_ECHO_BANDS - 1];
    band_layer(&net->head, in, judgement->work);
    rectify(judgement->work, net->head.outputs * RTSEP_BAND_SLOTS);
    band_layer(&net->decision, judgement->work, judgement->gains);
    for (int b = 0; b < RTSEP_BAND_SLOTS; b += LANES) /* stretched, so that 1 can be reached */
        store(judgement->gains + b, smaller(1.02f * sigmoid(load(judgement->gains + b)), splat(1)));
    return near;
}
