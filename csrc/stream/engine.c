/* The streaming engine: everything between an input sample and an output sample. docs/streams.md describes it.
 *
 * Each microphone's recent past lies in a line, where the linear stages work on it in place, each as far behind as it
 * must be. All decisions fall on fixed hops, so the size of the caller's blocks cannot change a sample.
 */
#include "dsp/denormals.h"
#include "dsp/input.h"
#include "dsp/offset.h"
#include "stream/linear_stage.h"
#include "stream/pair_matrix.h"

static const double RECALL = 1; /* seconds, at least, that the post-filter can hear afterwards */

struct rtsep_engine {
    memory_pool pool;
    rtsep_engine_config config;
    rtsep_post *post;
    pair_matrix *matrix;   /* with two microphones */
    linear_stage *stage;   /* except for ADF */
    uint64_t position;     /* frames so far */
    int delays[MOST];      /* of the linear stages together */
    size_t line;           /* the length of each line, a power of two */
    float *lines;          /* [signal][microphone] */
    size_t recall;         /* frames that the next two rings hold, a power of two */
    float *heard, *linear; /* [recall][signal][microphone]: the post-filter's inputs */
    uint64_t unheard;      /* frames that have passed the post-filter by */
    float *unbiased;       /* [microphone][partition]: what the offsets are found from */
    offset_tracker offsets[MOST];
    _Atomic uint64_t glitches;
    _Atomic bool restart, listening;
};

static size_t whole_ring(size_t frames)
{
    size_t length = HOP;
    while (length < frames)
        length *= 2;
    return length;
}

rtsep_engine *rtsep_engine_create(const rtsep_engine_config *config, const rtsep_adf_config *adf, rtsep_post *post)
{
    const size_t width = (size_t)config->signals * config->microphones;
    memory_pool pool = {0};
    rtsep_engine *engine = pool_take(&pool, 1, sizeof *engine);
    if (!engine)
        return NULL;
    engine->config = *config, engine->post = post;
    engine->listening = !adf;
    engine->line = whole_ring((size_t)config->longest_wait + HOP);
    engine->recall = whole_ring(adf ? (size_t)(RECALL * config->rate) : HOP);
    engine->lines = pool_floats(&pool, width * engine->line);
    engine->heard = pool_floats(&pool, width * engine->recall);
    engine->linear = pool_floats(&pool, width * engine->recall);
    engine->unbiased = pool_floats(&pool, config->microphones * config->pair.partition);
    if (config->microphones == 2 && (engine->matrix = pool_take(&pool, 1, sizeof *engine->matrix)))
        matrix_init(engine->matrix, &pool, config, adf);
    if (adf)
        for (int k = 0; k < 2; k++)
            rtsep_post_set_delay(post, k, engine->delays[k] = config->pair.delay);
    else if ((engine->stage = pool_take(&pool, 1, sizeof *engine->stage)))
        stage_init(engine->stage, &pool, config);
    return pool_hand_over(pool, &engine->pool) ? engine : NULL;
}

void rtsep_engine_destroy(rtsep_engine *engine) { pool_release(engine->pool); }

/* Where a microphone's sample lies that is `t` after the position. */
static float *in_line(const rtsep_engine *engine, int signal, int k, int t)
{
    const size_t line = signal * engine->config.microphones + k;
    return engine->lines + line * engine->line + ((engine->position + t) & (engine->line - 1));
}

static void write_line(const rtsep_engine *engine, int signal, int k, int behind, const float *samples, int count)
{
    for (int t = 0; t < count; t++)
        *in_line(engine, signal, k, t - behind) = samples[t];
}

static void read_line(const rtsep_engine *engine, int signal, int k, int behind, float *samples, int count)
{
    for (int t = 0; t < count; t++)
        samples[t] = *in_line(engine, signal, k, t - behind);
}

/* Where a frame lies in `heard` or `linear`. */
static float *in_ring(const rtsep_engine *engine, float *ring, uint64_t frame)
{
    return ring + (frame & (engine->recall - 1)) * engine->config.signals * engine->config.microphones;
}

/* Here and below, plain stereo has a branch of its own because a constant width lets the compiler use vectors. */
static void write_ring(const rtsep_engine *engine, float *ring, int signal, float samples[][HOP], int count)
{
    const int microphones = engine->config.microphones, width = engine->config.signals * microphones;
    float *restrict to = in_ring(engine, ring, engine->position) + signal * microphones;
    if (width == 2)
        for (int t = 0; t < count; t++)
            to[2 * t] = samples[0][t], to[2 * t + 1] = samples[1][t];
    else
        for (int k = 0; k < microphones; k++)
            for (int t = 0; t < count; t++)
                to[t * width + k] = samples[k][t];
}

static void take_microphones(rtsep_engine *engine, int signal, const float *in, int count, float samples[][HOP])
{
    const int microphones = engine->config.microphones, width = engine->config.signals * microphones;
    const int partition = engine->config.pair.partition;
    for (int k = 0; k < microphones; k++) {
        const float *column = in + signal * microphones + k, offset = signal ? 0 : engine->offsets[k].offset;
        const int glitches = width == 2 && count == HOP ? take_input(samples[k], column, 2, HOP, offset)
                                                        : take_input(samples[k], column, width, count, offset);
        if (signal)
            continue;
        if (glitches)
            engine->glitches += glitches;
        copy_in_hop(engine->unbiased + k * partition + (engine->position & (partition - 1)), samples[k], count);
        if (engine->stage)
            memcpy(onsets_input(&engine->stage->onsets, k) + engine->position % engine->stage->filter.block, samples[k],
                   count * sizeof(float));
    }
}

/* The default method's linear stages. The samples come back late by their delay. */
static void run_stages(rtsep_engine *engine, int signal, int count, float samples[][HOP])
{
    const int microphones = engine->config.microphones;
    linear_stage *stage = engine->stage;
    for (int k = 0; k < microphones; k++)
        write_line(engine, signal, k, 0, samples[k], count);
    /* The stages take turns at a sample in the order of their waits, however the hop is cut. The matrix is second only
     * from its start to the end of the cross filters' block. */
    float paired[2][HOP];
    const int wait = engine->matrix && engine->matrix->running ? engine->matrix->delay : -1;
    if (engine->matrix) {
        memcpy(paired, samples, sizeof paired);
        matrix_run(engine->matrix, signal, engine->position, count, paired);
    }
    for (int k = 0; k < microphones; k++) {
        if (wait >= 0 && wait <= stage->waits[k])
            write_line(engine, signal, k, wait, paired[k], count);
        read_line(engine, signal, k, stage->waits[k], samples[k], count);
    }
    cross_run(&stage->filter, signal, (int)(engine->position % stage->filter.block), count, samples);
    for (int k = 0; k < microphones; k++) {
        write_line(engine, signal, k, stage->waits[k], samples[k], count);
        if (wait > stage->waits[k])
            write_line(engine, signal, k, wait, paired[k], count);
        read_line(engine, signal, k, engine->delays[k], samples[k], count);
    }
}

/* One signal's `count` frames, all within one hop, as far as the post-filter's inputs. */
static void separate(rtsep_engine *engine, int signal, const float *in, int count)
{
    float samples[MOST][HOP];
    take_microphones(engine, signal, in, count, samples);
    write_ring(engine, engine->heard, signal, samples, count);
    if (engine->stage)
        run_stages(engine, signal, count, samples);
    else
        matrix_run(engine->matrix, signal, engine->position, count, samples);
    write_ring(engine, engine->linear, signal, samples, count);
}

/* Lets the post-filter hear what has passed it by, as far back as the rings go. */
static void recall(rtsep_engine *engine)
{
    for (size_t left = engine->unheard < engine->recall ? engine->unheard : engine->recall, count; left;
         left -= count) {
        const uint64_t frame = engine->position - left;
        float *linear = in_ring(engine, engine->linear, frame);
        count = left_in_hop(frame, left);
        rtsep_post_process(engine->post, in_ring(engine, engine->heard, frame), linear, linear, count);
    }
    engine->unheard = 0;
}

/* The matrix serves only a pair of microphones that are nobody's own, and the cross filters then come after it. */
static void arrange_stages(rtsep_engine *engine)
{
    linear_stage *stage = engine->stage;
    if (engine->matrix) {
        matrix_want(engine->matrix, stage->seats.paired);
        const microphone_pair *pair = &stage->seats.pairs[0][1];
        if (engine->position % stage->filter.block == 0 && pair->begun && !stage->onsets.one_signal)
            engine->matrix->lead = pair->bearing;
        stage->tracker.behind_matrix = engine->matrix->running;
        stage->least_wait = engine->matrix->running ? engine->matrix->delay : 0;
    }
    for (int k = 0; k < engine->config.microphones; k++) {
        const int delay = stage->waits[k] > stage->least_wait ? stage->waits[k] : stage->least_wait;
        if (delay != engine->delays[k])
            rtsep_post_set_delay(engine->post, k, engine->delays[k] = delay);
    }
}

static void end_hop(rtsep_engine *engine)
{
    const int partition = engine->config.pair.partition;
    for (int k = 0; k < engine->config.microphones && !(engine->position & (partition - 1)); k++)
        offset_follow(&engine->offsets[k], engine->unbiased + k * partition, partition);
    if (engine->restart && atomic_exchange(&engine->restart, false)) {
        if (engine->stage)
            stage_restart(engine->stage, engine->config.rate);
        else
            engine->matrix->restarting = true;
    }
    if (engine->matrix)
        matrix_advance(engine->matrix, engine->position);
    if (engine->stage) {
        stage_advance(engine->stage, engine->position);
        arrange_stages(engine);
    }
}

void rtsep_engine_process(rtsep_engine *engine, const float *in, float *out, size_t frames)
{
    const uint64_t mode = flush_denormals();
    const size_t width = (size_t)engine->config.signals * engine->config.microphones;
    const bool listening = engine->listening;
    if (listening)
        recall(engine);
    else
        engine->unheard += frames;
    for (size_t done = 0, count; done < frames; done += count) {
        const float *heard = in_ring(engine, engine->heard, engine->position);
        const float *linear = in_ring(engine, engine->linear, engine->position);
        count = left_in_hop(engine->position, frames - done);
        for (int signal = 0; signal < engine->config.signals; signal++)
            separate(engine, signal, in + done * width, (int)count);
        if (listening)
            rtsep_post_process(engine->post, heard, linear, out + done * width, count);
        else
            memcpy(out + done * width, linear, count * width * sizeof(float));
        if ((engine->position += count) % HOP == 0)
            end_hop(engine);
    }
    set_float_mode(mode);
}

void rtsep_engine_restart(rtsep_engine *engine) { engine->restart = true; }

void rtsep_engine_listen(rtsep_engine *engine) { engine->listening = true; }

rtsep_engine_status rtsep_engine_report(const rtsep_engine *engine)
{
    return (rtsep_engine_status){
        .glitches = engine->glitches,
        .resets = engine->stage ? engine->stage->resets : 0,
        .late_updates = engine->matrix ? engine->matrix->mailbox.late : 0,
        .wanted_wait = engine->stage ? engine->stage->wanted_wait : 0,
    };
}

void rtsep_engine_read_cross(const rtsep_engine *engine, float *filters, int *waits)
{
    const int microphones = engine->config.microphones;
    for (int k = 0; k < microphones; k++) {
        waits[k] = engine->stage->next_waits[k];
        for (int j = 0; j < microphones; j++)
            if (j != k)
                cross_read(&engine->stage->filter, engine->stage->filter.weights[k][j],
                           filters + (size_t)(k * microphones + j) * engine->config.taps);
    }
}

void rtsep_engine_read_adf(const rtsep_engine *engine, float *filters, double *gamma, double *mu)
{
    adf_read(engine->matrix->adf, filters, gamma, mu);
}

rtsep_ring *rtsep_engine_feed(rtsep_engine *engine) { return &engine->matrix->feed; }

bool rtsep_engine_send(rtsep_engine *engine, const float *filters, int spell, uint64_t due)
{
    const uint64_t mode = flush_denormals();
    const bool sent = mailbox_send(&engine->matrix->mailbox, &engine->matrix->fir, filters, spell, due);
    set_float_mode(mode);
    return sent;
}
