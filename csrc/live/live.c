/* The audio callbacks. They never enter Python, allocate, lock or wait. */
#include <math.h>
#include <string.h>

#include "dsp/ring.h"
#include "dsp/steering.h"
#include "live/playback.h"
#include "live/portaudio.h"
#include "live/system.h"

enum { CHUNK = 128, LOADS = 101, MOST_REFERENCES = RTSEP_MOST_SOURCES - RTSEP_MOST_MICROPHONES };

/* All in seconds. */
static const double SETTLING = 0.5;    /* with no fixed block size, PortAudio reports dropouts while its buffers fill */
static const double LONGEST_DELAY = 4; /* of one input against another */
static const double BYPASS_FADE = 0.01;

typedef struct {
    rtsep_live *live;
    steered_delay timing; /* frame t of input 0 meets frame t + origin - delay of this one */
    int64_t origin;
    bool joined;
    _Atomic uint64_t delivered;
} live_input;

typedef struct {
    rtsep_live *live;
    playback playing;
    _Atomic uint64_t played;
} live_player;

/* Up to CHUNK frames on their way through. Each array is packed as [frames][as many as there are]. */
typedef struct {
    float microphones[CHUNK * RTSEP_MOST_MICROPHONES], references[CHUNK * MOST_REFERENCES];
    float tracks[CHUNK * RTSEP_MOST_MICROPHONES], delays[CHUNK * RTSEP_MOST_SOURCES];
} live_chunk;

struct rtsep_live {
    memory_pool pool;
    rtsep_live_config config;
    live_input inputs[RTSEP_MOST_SOURCES];
    live_player players[RTSEP_MOST_OUTPUTS];
    delay_line lines[RTSEP_MOST_SOURCES]; /* by source */
    live_chunk chunk;
    float packed[sizeof(live_chunk) / sizeof(float)]; /* the chunk as frames of the record */
    rtsep_ring record;
    float bypassed; /* from 0 to 1 */
    _Atomic bool bypass, finishing, running;
    _Atomic uint64_t frames, dropouts, callbacks, busy_nanoseconds, loads[LOADS];
};

static int sources(const rtsep_live_config *config) { return config->microphones + config->references; }

rtsep_live *rtsep_live_create(const rtsep_live_config *config)
{
    memory_pool pool = {0};
    rtsep_live *live = pool_take(&pool, 1, sizeof *live);
    if (!live)
        return NULL;
    live->config = *config;
    for (int i = 0; i < config->inputs; i++)
        live->inputs[i].live = live;
    live->inputs[0].timing.delay = config->margin;
    for (int s = 0; s < sources(config) && config->margin; s++)
        delay_line_init(&live->lines[s], &pool, (int)(LONGEST_DELAY * config->rate));
    for (int o = 0; o < config->outputs; o++) {
        live->players[o].live = live;
        playback_init(&live->players[o].playing, &pool, &config->output[o], config->microphones, config->rate);
    }
    ring_init(&live->record, &pool, sources(config) + config->microphones + config->inputs, config->backlog);
    return pool_hand_over(pool, &live->pool) ? live : NULL;
}

void rtsep_live_destroy(rtsep_live *live) { pool_release(live->pool); }

void *rtsep_live_input(rtsep_live *live, int input) { return &live->inputs[input]; }

void *rtsep_live_player(rtsep_live *live, int output) { return &live->players[output]; }

rtsep_ring *rtsep_live_record(rtsep_live *live) { return &live->record; }

void rtsep_live_bypass(rtsep_live *live, bool bypass) { live->bypass = bypass; }

bool rtsep_live_steer(rtsep_live *live, int input, const rtsep_steering *steering)
{
    return steering_send(&live->inputs[input].timing, steering);
}

void rtsep_live_count(const rtsep_live *live, rtsep_live_counts *counts)
{
    *counts = (rtsep_live_counts){
        .frames = live->frames,
        .dropouts = live->dropouts,
        .callbacks = live->callbacks,
        .busy_seconds = 1e-9 * (double)live->busy_nanoseconds,
    };
    for (int i = 0; i < live->config.inputs; i++)
        counts->delivered[i] = live->inputs[i].delivered;
    for (int o = 0; o < live->config.outputs; o++)
        counts->played[o] = live->players[o].played;
    for (int k = 0; k < LOADS; k++)
        counts->loads[k] = live->loads[k];
}

/* `age` is how many frames the device has been running for. */
static void count_dropout(rtsep_live *live, uint64_t age)
{
    live->dropouts += (double)age > SETTLING * live->config.rate && !live->finishing;
}

static void store_input(rtsep_live *live, int input, const float *in, int count)
{
    const rtsep_live_config *config = &live->config;
    for (int s = 0; s < sources(config); s++)
        if (config->source[s].input == input)
            delay_line_write(&live->lines[s], in + config->source[s].channel, config->input_channels[input], count);
}

/* Another input is read a margin behind what it has delivered. If it runs dry, it is read that much later again. */
static void keep_behind(rtsep_live *live, live_input *input, int count)
{
    const int64_t now = (int64_t)live->frames, delivered = (int64_t)input->delivered;
    if (!input->joined) {
        input->origin = delivered - live->config.margin - now;
        input->joined = delivered > 0;
        return;
    }
    const double needed = (double)(now + count + input->origin + DELAY_REACH) - delay_at(&input->timing, now);
    if (needed > (double)delivered) {
        input->timing.delay += ceil(needed - (double)delivered) + live->config.margin / 4;
        count_dropout(live, now);
    }
}

/* Fills `to`, whose frames are `width` long, with a source's next samples on the clock of input 0. */
static void read_source(rtsep_live *live, int s, const float *in, int count, float *to, int width)
{
    const rtsep_live_config *config = &live->config;
    const live_input *input = &live->inputs[config->source[s].input];
    const int64_t now = (int64_t)live->frames;
    for (int t = 0; t < count; t++) {
        const double position = (double)(now + t + input->origin) - delay_at(&input->timing, now + t);
        to[t * width] = config->margin ? delay_line_read(&live->lines[s], position)
                                       : in[t * config->input_channels[0] + config->source[s].channel];
    }
}

static void gather(rtsep_live *live, const float *in, int count)
{
    const rtsep_live_config *config = &live->config;
    const uint64_t now = live->frames;
    live_chunk *chunk = &live->chunk;
    if (config->margin)
        store_input(live, 0, in, count);
    for (int i = 0; i < config->inputs; i++) {
        live_input *input = &live->inputs[i];
        steering_take(&input->timing, now);
        if (i)
            keep_behind(live, input, count);
        for (int t = 0; t < count; t++)
            chunk->delays[t * config->inputs + i] = (float)delay_at(&input->timing, now + t);
    }
    for (int m = 0; m < config->microphones; m++)
        read_source(live, m, in, count, chunk->microphones + m, config->microphones);
    for (int r = 0; r < config->references; r++)
        read_source(live, config->microphones + r, in, count, chunk->references + r, config->references);
}

static void separate(rtsep_live *live, int count)
{
    live_chunk *chunk = &live->chunk;
    const float *heard = chunk->microphones;
    if (live->config.echo) {
        rtsep_echo_process(live->config.echo, heard, chunk->references, chunk->tracks, count);
        heard = chunk->tracks;
    }
    rtsep_engine_process(live->config.engine, heard, chunk->tracks, count);
}

static float finite_or_silent(float sample) { return isfinite(sample) ? sample : 0; }

static float *append(float *to, const float *part, int width, int t)
{
    for (int k = 0; k < width; k++)
        *to++ = finite_or_silent(part[t * width + k]);
    return to;
}

static void record(rtsep_live *live, int count)
{
    const rtsep_live_config *config = &live->config;
    const live_chunk *chunk = &live->chunk;
    float *to = live->packed;
    for (int t = 0; t < count; t++) {
        to = append(to, chunk->microphones, config->microphones, t);
        to = append(to, chunk->references, config->references, t);
        to = append(to, chunk->tracks, config->microphones, t);
        to = append(to, chunk->delays, config->inputs, t);
    }
    if (!ring_write(&live->record, live->packed, count))
        live->dropouts++;
}

static void fade_to_microphones(rtsep_live *live, int count)
{
    const int width = live->config.microphones;
    const float step = (float)((live->bypass ? 1 : -1) / (BYPASS_FADE * live->config.rate));
    live_chunk *chunk = &live->chunk;
    for (int t = 0; t < count; t++) {
        live->bypassed = fminf(fmaxf(live->bypassed + step, 0), 1);
        for (int k = t * width; k < (t + 1) * width && live->bypassed > 0; k++)
            chunk->tracks[k] += live->bypassed * (finite_or_silent(chunk->microphones[k]) - chunk->tracks[k]);
    }
}

static void count_load(rtsep_live *live, uint64_t busy, size_t frames)
{
    const double percent = 1e-7 * (double)busy * live->config.rate / (double)(frames > 64 ? frames : 64);
    live->loads[percent < LOADS - 1 ? (int)percent : LOADS - 1]++;
    live->busy_nanoseconds += busy;
    live->callbacks++;
}

/* `out`, if there is one, belongs to output 0. */
static void run(rtsep_live *live, const float *in, float *out, size_t total)
{
    const rtsep_live_config *config = &live->config;
    const uint64_t start = nanoseconds();
    for (size_t done = 0; done < total; done += CHUNK) {
        const int count = total - done < CHUNK ? (int)(total - done) : CHUNK;
        gather(live, in + done * config->input_channels[0], count);
        separate(live, count);
        record(live, count);
        fade_to_microphones(live, count);
        for (int o = 0; o < config->outputs; o++)
            playback_put(&live->players[o].playing, live->chunk.tracks, count,
                         out ? out + done * config->output[0].channels : NULL);
        live->frames += count;
    }
    count_load(live, nanoseconds() - start, total);
}

int rtsep_live_capture(const void *in, void *out, unsigned long frames, const void *time, unsigned long flags,
                       void *user)
{
    (void)time;
    live_input *input = user;
    rtsep_live *live = input->live;
    if (flags & PA_LOST_AUDIO)
        count_dropout(live, input->delivered);
    if (input != live->inputs) {
        store_input(live, (int)(input - live->inputs), in, (int)frames);
    } else {
        live->running = true; /* before looking at `finishing`, which is set before this is looked at */
        if (!live->finishing)
            run(live, in, out, frames);
        else if (out)
            memset(out, 0, frames * live->config.output[0].channels * sizeof(float));
        live->running = false;
    }
    input->delivered += frames;
    return live->finishing ? PA_COMPLETE : PA_CONTINUE;
}

int rtsep_live_play(const void *in, void *out, unsigned long frames, const void *time, unsigned long flags, void *user)
{
    (void)in, (void)time;
    live_player *player = user;
    rtsep_live *live = player->live;
    if (!playback_get(&player->playing, out, (int)frames) || flags & PA_LOST_AUDIO)
        count_dropout(live, player->playing.sounded);
    player->played += frames;
    return live->finishing ? PA_COMPLETE : PA_CONTINUE;
}

void rtsep_live_finish(rtsep_live *live, int frames)
{
    live->finishing = true;
    while (live->running)
        yield_thread();
    memset(&live->chunk, 0, sizeof live->chunk);
    for (; frames > 0; frames -= CHUNK) {
        const int count = frames < CHUNK ? frames : CHUNK;
        separate(live, count);
        record(live, count);
    }
}
