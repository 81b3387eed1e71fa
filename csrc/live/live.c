/* The audio callback. It never enters Python, allocates, locks or waits. */
#include <math.h>
#include <sched.h>
#include <string.h>
#include <time.h>

#include "dsp/delay_line.h"
#include "dsp/ring.h"
#include "dsp/steering.h"

enum { DEVICES = 3, SOURCES = 4, CHUNK = 128, LOADS = 101, PA_CONTINUE = 0, PA_COMPLETE = 1, PA_LOST_AUDIO = 0xf };

/* With no fixed block size, PortAudio reports a few dropouts while its buffers fill. */
static const double SETTLING = 0.5; /* seconds */

typedef struct {
    rtsep_live *live;
    steered_delay timing; /* frame t of device 0 meets frame t + origin - delay of this one */
    int64_t origin;
    bool joined;
    uint64_t delivered;
} live_device;

struct rtsep_live {
    memory_pool pool;
    rtsep_live_config config;
    live_device devices[DEVICES];
    delay_line lines[SOURCES];
    rtsep_ring record;
    float bypassed; /* from 0 to 1 */
    _Atomic bool bypass, finishing, running;
    _Atomic uint64_t frames, dropouts, callbacks, busy_nanoseconds, loads[LOADS];
};

rtsep_live *rtsep_live_create(const rtsep_live_config *config)
{
    memory_pool pool = {0};
    rtsep_live *live = pool_take(&pool, 1, sizeof *live);
    if (!live)
        return NULL;
    live->config = *config;
    for (int d = 0; d < DEVICES; d++)
        live->devices[d].live = live;
    live->devices[0].timing.delay = config->margin;
    for (int s = 0; s < config->sources && config->margin; s++)
        delay_line_init(&live->lines[s], &pool, 4 * (int)config->rate);
    ring_init(&live->record, &pool, RTSEP_RECORD_WIDTH, config->backlog);
    return pool_hand_over(pool, &live->pool) ? live : NULL;
}

void rtsep_live_destroy(rtsep_live *live) { pool_release(live->pool); }

void *rtsep_live_device(rtsep_live *live, int device) { return &live->devices[device]; }

rtsep_ring *rtsep_live_record(rtsep_live *live) { return &live->record; }

void rtsep_live_bypass(rtsep_live *live, bool bypass) { live->bypass = bypass; }

bool rtsep_live_steer(rtsep_live *live, int device, const rtsep_steering *steering)
{
    return steering_send(&live->devices[device].timing, steering);
}

void rtsep_live_count(const rtsep_live *live, rtsep_live_counts *counts)
{
    *counts = (rtsep_live_counts){
        .frames = live->frames,
        .dropouts = live->dropouts,
        .callbacks = live->callbacks,
        .busy_seconds = 1e-9 * (double)live->busy_nanoseconds,
    };
    for (int k = 0; k < LOADS; k++)
        counts->loads[k] = live->loads[k];
}

static void store_input(rtsep_live *live, int device, const float *in, int count)
{
    const rtsep_live_config *config = &live->config;
    for (int s = 0; s < config->sources; s++)
        if (config->device[s] == device)
            delay_line_write(&live->lines[s], in + config->channel[s], config->device_channels[device], count);
}

/* Another device is read a margin behind what it has delivered. If it runs dry, it is read that much later again. */
static void keep_behind(rtsep_live *live, live_device *device, int64_t delivered, int count)
{
    const int64_t now = (int64_t)live->frames;
    if (!device->joined) {
        device->origin = delivered - live->config.margin - now;
        device->joined = delivered > 0;
        return;
    }
    const double needed = (double)(now + count + device->origin + DELAY_REACH) - delay_at(&device->timing, now);
    if (needed > (double)delivered) {
        device->timing.delay += ceil(needed - (double)delivered) + live->config.margin / 4;
        live->dropouts += (double)now > SETTLING * live->config.rate;
    }
}

static void gather(rtsep_live *live, const float *in, int count, float frames[][RTSEP_RECORD_WIDTH])
{
    const rtsep_live_config *config = &live->config;
    const uint64_t now = live->frames;
    if (config->margin)
        store_input(live, 0, in, count);
    for (int s = 0; s < config->sources; s++) {
        const int d = config->device[s], column = s < 2 ? s : s + 2;
        live_device *device = &live->devices[d];
        steering_take(&device->timing, now);
        if (d)
            keep_behind(live, device, live->lines[s].written, count);
        for (int t = 0; t < count; t++) {
            const double delay = delay_at(&device->timing, now + t);
            frames[t][column] =
                config->margin ? delay_line_read(&live->lines[s], (double)((int64_t)now + t + device->origin) - delay)
                               : in[t * config->device_channels[0] + config->channel[s]];
            if (d < 2)
                frames[t][6 + d] = (float)delay;
        }
    }
}

static void separate(rtsep_live *live, int count, float frames[][RTSEP_RECORD_WIDTH])
{
    const int references = live->config.sources - 2;
    float audio[CHUNK][2] = {{0}}, far[2 * CHUNK] = {0};
    for (int t = 0; t < count; t++) {
        memcpy(audio[t], frames[t], sizeof audio[t]);
        for (int r = 0; r < references; r++)
            far[t * references + r] = frames[t][4 + r];
    }
    if (live->config.echo)
        rtsep_echo_process(live->config.echo, *audio, far, *audio, count);
    rtsep_engine_process(live->config.engine, *audio, *audio, count);
    for (int t = 0; t < count; t++) {
        memcpy(frames[t] + 2, audio[t], sizeof audio[t]);
        for (int k = 0; k < RTSEP_RECORD_WIDTH; k++)
            frames[t][k] = isfinite(frames[t][k]) ? frames[t][k] : 0;
    }
    if (!ring_write(&live->record, *frames, count))
        live->dropouts++;
}

static void play(rtsep_live *live, float *out, int count, float frames[][RTSEP_RECORD_WIDTH])
{
    const int width = live->config.output_channels;
    const float step = (float)((live->bypass ? 100 : -100) / live->config.rate); /* a fade of 10 ms */
    memset(out, 0, (size_t)count * width * sizeof(float));
    for (int t = 0; t < count; t++) {
        live->bypassed = fminf(fmaxf(live->bypassed + step, 0), 1);
        for (int k = 0; k < 2; k++)
            out[t * width + k] = frames[t][2 + k] + live->bypassed * (frames[t][k] - frames[t][2 + k]);
    }
}

static uint64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static void run(rtsep_live *live, const float *in, float *out, size_t total)
{
    const uint64_t start = nanoseconds();
    for (size_t done = 0; done < total; done += CHUNK) {
        const int count = total - done < CHUNK ? (int)(total - done) : CHUNK;
        float frames[CHUNK][RTSEP_RECORD_WIDTH] = {{0}};
        gather(live, in + done * live->config.device_channels[0], count, frames);
        separate(live, count, frames);
        if (out)
            play(live, out + done * live->config.output_channels, count, frames);
        live->frames += count;
    }
    const uint64_t busy = nanoseconds() - start;
    const double percent = 1e-7 * (double)busy * live->config.rate / (double)(total > 64 ? total : 64);
    live->loads[percent < LOADS - 1 ? (int)percent : LOADS - 1]++;
    live->busy_nanoseconds += busy;
    live->callbacks++;
}

int rtsep_live_callback(const void *in, void *out, unsigned long frames, const void *time, unsigned long flags,
                        void *user)
{
    (void)time;
    live_device *device = user;
    rtsep_live *live = device->live;
    if (flags & PA_LOST_AUDIO && (double)device->delivered > SETTLING * live->config.rate && !live->finishing)
        live->dropouts++;
    device->delivered += frames;
    if (device != live->devices) {
        store_input(live, (int)(device - live->devices), in, (int)frames);
        return live->finishing ? PA_COMPLETE : PA_CONTINUE;
    }
    live->running = true; /* before looking at `finishing`, which is set before this is looked at */
    const bool finishing = live->finishing;
    if (!finishing)
        run(live, in, out, frames);
    else if (out)
        memset(out, 0, frames * live->config.output_channels * sizeof(float));
    live->running = false;
    return finishing ? PA_COMPLETE : PA_CONTINUE;
}

void rtsep_live_finish(rtsep_live *live, int frames)
{
    live->finishing = true;
    while (live->running)
        sched_yield();
    for (; frames > 0; frames -= CHUNK) {
        float silence[CHUNK][RTSEP_RECORD_WIDTH] = {{0}};
        separate(live, frames < CHUNK ? frames : CHUNK, silence);
    }
}
