/* The echo stage: the reference is brought into step, its echo is subtracted, and what is left of that is suppressed.
 */
#include <string.h>

#include "dsp/delay_line.h"
#include "dsp/denormals.h"
#include "dsp/input.h"
#include "dsp/offset.h"
#include "dsp/ring.h"
#include "dsp/steering.h"
#include "echo/echo_filter.h"
#include "echo/suppressor.h"

enum { FEED_WIDTH = 3 };

struct rtsep_echo {
    memory_pool pool;
    rtsep_echo_config config;
    uint64_t position;
    _Atomic uint64_t glitches;
    float (*waiting)[DELAY_REACH + HOP]; /* each track waits for the samples that the reference's interpolator needs */
    delay_line references[MAX_REFERENCES];
    double least_delay; /* below 0 by as much as the reference has been read ahead */
    steered_delay timing;
    echo_source source;
    diffusion_source nodes;
    echo_filter filters[RTSEP_MOST_MICROPHONES];
    offset_tracker offsets[RTSEP_MOST_MICROPHONES];
    echo_suppressor suppressor;
    rtsep_ring feed;
    float feed_hop[HOP][FEED_WIDTH];
};

rtsep_echo *rtsep_echo_create(const rtsep_echo_config *config)
{
    memory_pool pool = {0};
    rtsep_echo *echo = pool_take(&pool, 1, sizeof *echo);
    if (!echo)
        return NULL;
    echo->config = *config;
    echo->waiting = pool_take(&pool, config->signals * config->microphones, sizeof *echo->waiting);
    for (int r = 0; r < config->references; r++)
        delay_line_init(&echo->references[r], &pool, config->longest_delay);
    echo_source_init(&echo->source, &pool, &echo->config);
    if (config->nodes)
        diffusion_source_init(&echo->nodes, &pool, &echo->config);
    for (int m = 0; m < config->microphones; m++)
        echo_filter_init(&echo->filters[m], &pool, &echo->source, config->nodes ? &echo->nodes : NULL);
    if (config->suppressor.reach)
        suppressor_init(&echo->suppressor, &pool, &echo->config, config->block / (config->block % (4 * HOP) ? 2 : 4));
    ring_init(&echo->feed, &pool, FEED_WIDTH, config->backlog);
    return pool_hand_over(pool, &echo->pool) ? echo : NULL;
}

void rtsep_echo_destroy(rtsep_echo *echo) { pool_release(echo->pool); }

int rtsep_echo_latency(const rtsep_echo *echo) { return DELAY_REACH + echo->config.suppressor.reach; }

int rtsep_echo_take_notes(rtsep_echo *echo, float *notes)
{
    echo->suppressor.notes = notes;
    return echo->suppressor.design.step;
}

uint64_t rtsep_echo_glitches(const rtsep_echo *echo) { return echo->glitches; }

rtsep_ring *rtsep_echo_feed(rtsep_echo *echo) { return &echo->feed; }

bool rtsep_echo_steer(rtsep_echo *echo, const rtsep_steering *steering)
{
    return steering_send(&echo->timing, steering);
}

void rtsep_echo_rewind(rtsep_echo *echo)
{
    echo->position = 0;
    echo->least_delay = 0;
    echo->feed.read = 0;
    echo->feed.written = 0;
    echo->timing = (steered_delay){0};
    memset(echo->waiting, 0, echo->config.signals * echo->config.microphones * sizeof *echo->waiting);
    for (int r = 0; r < echo->config.references; r++)
        echo->references[r].written = 0;
    echo_source_silence(&echo->source);
    if (echo->config.nodes)
        diffusion_source_silence(&echo->nodes);
    for (int m = 0; m < echo->config.microphones; m++)
        echo_filter_silence(&echo->filters[m], &echo->source);
    if (echo->config.suppressor.reach)
        suppressor_silence(&echo->suppressor);
}

void rtsep_echo_read_ahead(rtsep_echo *echo, const float *far, int frames)
{
    for (int r = 0; r < echo->config.references; r++)
        echo->glitches += delay_line_write(&echo->references[r], far + r, echo->config.references, frames);
    echo->least_delay -= frames;
}

/* Returns how many samples were not sound. */
static int take_references(rtsep_echo *echo, const float *far, int offset, int count)
{
    const int references = echo->config.references;
    int glitches = 0;
    for (int r = 0; r < references; r++)
        glitches += delay_line_write(&echo->references[r], far + r, references, count);
    for (int t = 0; t < count; t++) {
        const uint64_t frame = echo->position + t;
        const double steered = delay_at(&echo->timing, frame),
                     delay = steered > echo->least_delay ? steered : echo->least_delay;
        float sum = 0;
        for (int r = 0; r < references; r++)
            sum += echo_source_input(&echo->source, r)[offset + t] =
                delay_line_read(&echo->references[r], (double)frame - DELAY_REACH - delay);
        echo->feed_hop[(offset + t) % HOP][1] = sum;
        echo->feed_hop[(offset + t) % HOP][2] = (float)delay;
    }
    return glitches;
}

static void end_hop(rtsep_echo *echo, int hop)
{
    const int microphones = echo->config.microphones, end = hop + HOP;
    echo_suppressor *suppressor = echo->config.suppressor.reach ? &echo->suppressor : NULL;
    for (int t = 0; t < HOP; t++) {
        echo->feed_hop[t][0] = echo->waiting[0][t];
        if (suppressor)
            suppressor->far[suppressor->history + hop % suppressor->design.step + t] = echo->feed_hop[t][1];
    }
    if (suppressor)
        suppressor_end_hop(suppressor);
    ring_write(&echo->feed, *echo->feed_hop, HOP);
    for (int k = 0; k < echo->config.signals * microphones; k++)
        memcpy(echo->waiting[k], echo->waiting[k] + HOP, DELAY_REACH * sizeof(float));
    if (echo->config.nodes)
        diffusion_source_take_hop(&echo->nodes, &echo->source, hop);
    for (int m = 0; m < microphones; m++)
        echo_filter_end_hop(&echo->filters[m], &echo->source, hop);

    if (end == echo->config.block) {
        if (delay_at(&echo->timing, echo->position) <
            echo->least_delay) /* it has drifted into the future, and stops there */
            echo->timing.delay = echo->least_delay, echo->timing.since = echo->position;
        const bool afresh = steering_take(&echo->timing, echo->position);
        echo_source_take_block(&echo->source);
        if (echo->config.nodes)
            diffusion_source_advance(&echo->nodes, &echo->source);
        for (int m = 0; m < microphones; m++) {
            if (afresh)
                echo_filter_restart(&echo->filters[m], &echo->source);
            echo_filter_learn(&echo->filters[m], &echo->source);
            if (echo->filters[m].trust) /* without an echo, the microphone is left exactly as it is */
                offset_follow(&echo->offsets[m], echo->filters[m].steady.error + 1, echo->config.block);
            if (suppressor)
                suppressor_expect(suppressor, m, &echo->filters[m], echo->config.block + 1);
        }
        echo_source_advance(&echo->source);
    }
    if (suppressor && end % suppressor->design.step == 0)
        suppressor_advance(suppressor);
}

/* `count` frames, all within one hop. */
static void process_within_hop(rtsep_echo *echo, const float *in, const float *far, float *out, int count)
{
    const int microphones = echo->config.microphones, width = echo->config.signals * microphones;
    const int offset = (int)(echo->position % echo->config.block), hop = offset / HOP * HOP;
    int glitches = take_references(echo, far, offset, count);
    for (int k = 0; k < width; k++) {
        const float level = k < microphones ? echo->offsets[k].offset : 0;
        glitches += take_input(echo->waiting[k] + DELAY_REACH + offset - hop, in + k, width, count, level);
        float clean[HOP];
        memcpy(clean, echo->waiting[k], sizeof clean);
        if (k < microphones) {
            memcpy(echo_filter_input(&echo->filters[k]) + hop, clean, sizeof clean);
            echo_filter_run(&echo->filters[k], &echo->source, hop, clean);
        }
        if (echo->config.suppressor.reach)
            suppressor_run(&echo->suppressor, k / microphones, k % microphones, hop % echo->suppressor.design.step,
                           echo->waiting[k], clean);
        for (int t = 0; t < count; t++)
            out[t * width + k] = clean[offset - hop + t];
    }
    if (glitches)
        echo->glitches += glitches;
    echo->position += count;
    if (echo->position % HOP == 0)
        end_hop(echo, hop);
}

void rtsep_echo_process(rtsep_echo *echo, const float *in, const float *far, float *out, size_t frames)
{
    const uint64_t mode = flush_denormals();
    const size_t width = echo->config.signals * echo->config.microphones;
    for (size_t done = 0, count; done < frames; done += count) {
        count = left_in_hop(echo->position, frames - done);
        process_within_hop(echo, in + done * width, far + done * echo->config.references, out + done * width,
                           (int)count);
    }
    set_float_mode(mode);
}
