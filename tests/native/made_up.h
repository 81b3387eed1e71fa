/* Made-up audio and a made-up network for exercise.c, which can read neither recordings nor weights. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "rtsep.h"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

enum { RATE = 16000, LATENCY = 64, TURN = RATE / 2 };

static float noise(uint32_t n)
{
    n = (n ^ n >> 15) * 0x85ebca6bu;
    n = (n ^ n >> 13) * 0xc2b2ae35u;
    return (float)(n >> 8) / (1 << 24) - 0.5f;
}

/* The talkers take turns, in syllables of noise that start sharply and die away. */
static float voice(int talker, int talkers, int t)
{
    const int syllable = RATE / 8;
    return t >= 0 && t / TURN % talkers == talker ? noise(t + 1) * expf(-6.f * (float)(t % syllable) / syllable) : 0;
}

/* They sit in a row, `spacing` samples apart, each at a microphone. */
static float microphone(int k, int talkers, int spacing, int t)
{
    float sum = 1e-4f * noise(~(uint32_t)(t * talkers + k));
    for (int j = 0; j < talkers; j++)
        sum += voice(j, talkers, t - spacing * abs(k - j)) / (float)(1 + 2 * abs(k - j));
    return sum;
}

/* The logits of g1 and g2, and the room tone's correction, before the network has its say. */
static const float WHOLE_MICROPHONE[] = {20, 20, -20}, LINEAR_OUTPUT[] = {20, -20, -20}, UNDECIDED[] = {0, 0, 0};

static rtsep_post *made_up_post(int microphones, bool linear, const float *decisions)
{
    enum { SIZE = 512, HOP = 128, BANDS = RTSEP_SPEECH_BANDS, WIDTH = 16, VALUES = 2, HEAD = 4 };
    static float weights[RTSEP_FEATURES * BANDS * WIDTH], window[SIZE];
    static const float nobody_speaks[VALUES * BANDS + 16] = {[VALUES * BANDS] = -40};
    static int32_t edges[BANDS + 1];
    for (size_t n = 0; n < sizeof weights / sizeof *weights; n++)
        weights[n] = 0.4f * noise(n + 1);
    for (int t = 0; t < SIZE; t++)
        window[t] = (float)pow(sin(M_PI * (t + 0.5) / SIZE), 2);
    for (int b = 0; b <= BANDS; b++)
        edges[b] = b * (SIZE / 2 + 1) / BANDS;
    const rtsep_network network = {
        .directions = 1,
        .embedding = {RTSEP_FEATURES * BANDS, WIDTH, weights, weights},
        .input = {{WIDTH, 4 * WIDTH, weights, weights}},
        .feedback = {{WIDTH, 4 * WIDTH, weights, NULL}},
        .hidden = {2 * WIDTH, WIDTH, weights, weights},
        .context = {WIDTH, VALUES * BANDS + 16, weights, decisions == WHOLE_MICROPHONE ? nobody_speaks : weights},
        .head = {RTSEP_FEATURES + VALUES, HEAD, weights, weights},
        .decision = {HEAD, 3, weights, decisions},
    };
    return rtsep_post_create(&(rtsep_post_config){
        .frames = {microphones, SIZE, HOP, BANDS, window, edges, RATE},
        .network = network,
        .signals = 1,
        .latency = LATENCY,
        .longest_delay = LATENCY,
        .linear = linear,
    });
}

/* It leaves every gain at 1, so that the linear filter is what is checked. */
static rtsep_network made_up_echo_network(void)
{
    enum { INPUTS = RTSEP_ECHO_FEATURES * RTSEP_ECHO_BANDS, WIDTH = 16, HEAD = 4 };
    static float weights[INPUTS * WIDTH];
    for (size_t n = 0; n < sizeof weights / sizeof *weights; n++)
        weights[n] = 0.4f * noise(n + 1);
    return (rtsep_network){
        .directions = 1,
        .embedding = {INPUTS, WIDTH, weights, weights},
        .input = {{WIDTH, 4 * WIDTH, weights, weights}},
        .feedback = {{WIDTH, 4 * WIDTH, weights, NULL}},
        .hidden = {2 * WIDTH, WIDTH, weights, weights},
        .context = {WIDTH, WIDTH, weights, weights},
        .head = {RTSEP_ECHO_FEATURES + 1, HEAD, weights, weights},
        .decision = {HEAD, 1, weights, WHOLE_MICROPHONE},
    };
}
