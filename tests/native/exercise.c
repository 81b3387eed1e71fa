/* Drives the C core without Python, for ThreadSanitizer and for other processors under emulation.
 *
 * An audio thread and a second device run the callback while a learner sends filters, steers and reads the rings.
 * Every filter that it sends is a pure gain, so a torn hand-over or a wrong kernel shows in the output.
 */
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "rtsep.h"
#include "rtsep/kernels.h"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), exit(1)))

enum { RATE = 16000, PARTITION = 128, TAPS = 1024, LATENCY = 200, FRAMES = 3 * RATE };

static const int32_t EDGES[] = {0, 8, 32, 129};
static const rtsep_gate_config BANDS = {
    .size = 256, .bands = 3, .speech_bands = 3, .edges = EDGES, 700, 600, 100, 2000};
static rtsep_live *live;
static _Atomic bool finished;

static float noise(uint32_t n)
{
    n = (n ^ n >> 15) * 0x85ebca6bu;
    n = (n ^ n >> 13) * 0xc2b2ae35u;
    return (float)(n >> 8) / (1 << 24) - 0.5f;
}

static void check_transform(int size)
{
    const int stride = rtsep_fft_stride(size);
    float *x = malloc(3 * size * sizeof *x), *window = x + size, *back = window + size,
          *bins = malloc(2 * stride * sizeof *x);
    for (int t = 0; t < size; t++)
        x[t] = noise(t + 1), window[t] = 1;
    rtsep_fft *fft = rtsep_fft_create(size);
    const rtsep_framing framing = {window, 0, size, 1};
    rtsep_analyse(fft, &framing, x, size, bins);
    for (int f = 0; f <= size / 2; f += 7) {
        double re = 0, im = 0;
        for (int t = 0; t < size; t++)
            re += x[t] * cos(2 * M_PI * f * t / size), im -= x[t] * sin(2 * M_PI * f * t / size);
        CHECK(hypot(bins[f] - re, bins[stride + f] - im) < 1e-3);
    }
    rtsep_synthesise(fft, &framing, bins, back, size);
    for (int t = 0; t < size; t++)
        CHECK(fabsf(back[t] - x[t]) < 1e-5f);
    rtsep_fft_destroy(fft), free(x), free(bins);
}

/* Two sources that take turns being loud, mixed through one tap each way. */
static void check_adf(void)
{
    const rtsep_engine_config config = {1, 16, PARTITION, 2048, PARTITION};
    const rtsep_adf_config adf = {32, 2, 512, 1, 512, 15, 0.005, 3, 2.4, 6, 100, 0, 1e5, 1e5, 400, 3e4, 900};
    rtsep_engine *engine = rtsep_engine_create_adf(&config, &adf);
    static float audio[FRAMES][2], sources[FRAMES][2];
    for (int t = 5; t < FRAMES; t++)
        for (int k = 0; k < 2; k++) {
            sources[t][k] = noise(2 * t + k) * (t / 3000 % 2 == k ? 1 : 0.1f);
            audio[t][k] = sources[t][k] + 0.5f * sources[t - 5][1 - k];
        }
    rtsep_engine_process(engine, *audio, *audio, FRAMES);
    float filters[2][32];
    double gamma[2], mu[2];
    rtsep_engine_read_adf(engine, *filters, gamma, mu);
    CHECK(fabsf(filters[0][7] - 0.5f) < 0.05f && fabsf(filters[1][7] - 0.5f) < 0.05f);
    rtsep_engine_destroy(engine);
}

static void check_echo(rtsep_echo *echo)
{
    float left = 0;
    for (int t = 40; t < FRAMES; t++) {
        float far = noise(t), frame[2] = {0.5f * noise(t - 30), -0.2f * noise(t - 9)};
        rtsep_echo_process(echo, frame, &far, frame, 1);
        left = t < FRAMES - 1000 ? 0 : fmaxf(left, fabsf(frame[0]) + fabsf(frame[1]));
    }
    CHECK(left < 0.01f);
}

static void *deliver(void *device)
{
    float in[100], out[200];
    for (uint32_t sent = 0, frames = 1; !finished; sent += frames, frames = 1 + (frames * 7 + 3) % 100) {
        rtsep_live_counts counts;
        for (rtsep_live_count(live, &counts); device && sent > counts.frames + 2000 && !finished; sched_yield())
            rtsep_live_count(live, &counts);
        for (uint32_t t = 0; t < frames; t++)
            in[t] = 0.25f;
        rtsep_live_callback(in, device ? NULL : out, frames, NULL, 0, rtsep_live_device(live, (int)(intptr_t)device));
        while (!device && rtsep_ring_available(rtsep_live_record(live)) > 3000 && !finished)
            sched_yield();
    }
    return NULL;
}

static void check_threads(rtsep_echo *echo)
{
    const rtsep_engine_config config = {1, LATENCY, PARTITION, 512, 2 * PARTITION};
    rtsep_engine *engine = rtsep_engine_create_guided(&config, &BANDS, TAPS, RATE);
    live = rtsep_live_create(&(rtsep_live_config){engine, echo, 3, {0, 1, 2}, {0}, {1, 1, 1}, 2, 500, RATE, RATE});
    pthread_t threads[3];
    for (intptr_t device = 0; device < 3; device++)
        pthread_create(&threads[device], NULL, deliver, (void *)device);

    static float filters[4][TAPS], scratch[RATE * RTSEP_RECORD_WIDTH];
    int sent = 0;
    for (size_t heard = 0; heard < FRAMES;) {
        const size_t count = rtsep_ring_read(rtsep_live_record(live), scratch, 1000);
        for (size_t t = 0; t < count; t++, heard++) /* any blend of the filters, which are near 1 */
            CHECK(heard < 2000 || echo || fabsf(scratch[t * RTSEP_RECORD_WIDTH + 2]) < 0.2501f);
        rtsep_ring_read(rtsep_engine_feed(engine), scratch, 100);
        filters[0][LATENCY] = filters[3][LATENCY] = sent % 2 ? 1 : -1;
        sent += rtsep_engine_send(engine, *filters, NULL, heard);
        rtsep_live_steer(live, 1, &(rtsep_steering){.drift = sent % 2 * 1e-4});
        rtsep_live_bypass(live, sent % 2);
        if (echo) {
            rtsep_ring_read(rtsep_echo_feed(echo), scratch, 1000);
            rtsep_echo_steer(echo, &(rtsep_steering){.drift = 1e-4});
        }
    }
    rtsep_live_finish(live, LATENCY);
    finished = true;
    for (int device = 0; device < 3; device++)
        pthread_join(threads[device], NULL);
    finished = false;
    CHECK(sent > 10 && !rtsep_ring_lost(rtsep_live_record(live)));
    rtsep_live_destroy(live), rtsep_engine_destroy(engine);
}

int main(void)
{
    for (int k = 0; rtsep_isa_available(k); k++) {
        CHECK(rtsep_isa_select(rtsep_isa_available(k)));
        rtsep_echo_config config = {2, 1, 1, 256, 4, 1000, RATE, true, 0, RATE, BANDS};
        config.suppressor.reach = 48;
        rtsep_echo *echo = rtsep_echo_create(&config);
        check_transform(192), check_transform(2048);
        check_adf();
        check_echo(echo);
        check_threads(NULL), check_threads(echo);
        rtsep_echo_destroy(echo);
        printf("%s: passed\n", rtsep_isa());
    }
}
