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

struct rtsep_engine {
    memory_pool pool;
    rtsep_engine_config config;
    rtsep_post *post;
    pair_matrix *matrix;   /* with two microphones */
    linear_stage *stage;   /* except for ADF */
    uint64_t position;     /* frames so far */
    int delay;             /* of the linear stages together */
    size_t line;           /* the length of each line, a power of two */
    float *lines;          /* [signal][microphone] */
    float *heard, *linear; /* [HOP][signal][microphone]: the post-filter's inputs */
    float *unbiased;       /* [microphone][partition]: what the offsets are found from */
    offset_tracker offsets[MOST];
    _Atomic uint64_t glitches;
    _Atomic bool restart;
};

rtsep_engine *rtsep_engine_create(const rtsep_engine_config *config, const rtsep_adf_config *adf, rtsep_post *post)
{
    const size_t width = (size_t)config->signals * config->microphones;
    memory_pool pool = {0};
    rtsep_engine *engine = pool_take(&pool, 1, sizeof *engine);
    if (!engine)
        return NULL;
    engine->config = *config, engine->post = post;
    for (engine->line = HOP; engine->line < (size_t)config->longest_wait + HOP;)
        engine->line *= 2;
    engine->lines = pool_floats(&pool, width * engine->line);
    engine->heard = pool_floats(&pool, width * HOP);
    engine->linear = pool_floats(&pool, width * HOP);
    engine->unbiased = pool_floats(&pool, config->microphones * config->pair.partition);
    if (config->microphones == 2 && (engine->matrix = pool_take(&pool, 1, sizeof *engine->matrix)))
        matrix_init(engine->matrix, &pool, config, adf);
    if (adf)
        rtsep_post_set_delay(post, engine->delay = config->pair.delay);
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

static void read_line(const rtsep_engine *engine, int signal, int k, int behind, float *to, int width, int count)
{
    for (int t = 0; t < count; t++)
        to[t * width] = *in_line(engine, signal, k, t - behind);
}

static void take_microphones(rtsep_engine *engine, int signal, const float *in, int count, float samples[][HOP])
{
    const int microphones = engine->config.microphones, width = engine->config.signals * microphones;
    const int partition = engine->config.pair.partition;
    for (int k = 0, column = signal * microphones; k < microphones; k++, column++) {
        const int glitches = take_input(samples[k], in + column, width, count, signal ? 0 : engine->offsets[k].offset);
        write_line(engine, signal, k, 0, samples[k], count);
        read_line(engine, signal, k, 0, engine->heard + column, width, count);
        if (signal)
            continue;
        if (glitches)
            engine->glitches += glitches;
        memcpy(engine->unbiased + k * partition + engine->position % partition, samples[k], count * sizeof(float));
        if (engine->stage)
            memcpy(onsets_input(&engine->stage->onsets, k) + engine->position % engine->stage->filter.block, samples[k],
                   count * sizeof(float));
    }
}

/* One signal's `count` frames, all within one hop, as far as the post-filter's inputs. */
static void separate(rtsep_engine *engine, int signal, const float *in, int count)
{
    const int microphones = engine->config.microphones, width = engine->config.signals * microphones;
    float samples[MOST][HOP];
    take_microphones(engine, signal, in, count, samples);
    if (engine->matrix) {
        matrix_run(engine->matrix, signal, engine->position, count, samples);
        for (int k = 0; k < 2 && engine->matrix->running; k++)
            write_line(engine, signal, k, engine->matrix->delay, samples[k], count);
    }
    if (engine->stage) {
        linear_stage *stage = engine->stage;
        for (int k = 0; k < microphones; k++)
            read_line(engine, signal, k, stage->waits[k], samples[k], 1, count);
        cross_run(&stage->filter, signal, (int)(engine->position % stage->filter.block), count, samples);
        for (int k = 0; k < microphones; k++)
            write_line(engine, signal, k, stage->waits[k], samples[k], count);
    }
    for (int k = 0; k < microphones; k++)
        read_line(engine, signal, k, engine->delay, engine->linear + signal * microphones + k, width, count);
}

/* The matrix serves only a pair of microphones that are nobody's own, and the cross filters then come after it. */
static void arrange_stages(rtsep_engine *engine)
{
    linear_stage *stage = engine->stage;
    if (engine->matrix) {
        matrix_want(engine->matrix, stage->seats.paired);
        const microphone_pair *pair = &stage->seats.pairs[0][1];
        if (engine->position % stage->filter.block == 0 && pair->begun && !stage->onsets.one_signal)
            engine->matrix->lead = pair->delay;
        stage->tracker.behind_matrix = engine->matrix->running;
        stage->least_wait = engine->matrix->running ? engine->matrix->delay : 0;
    }
    int delay = stage->least_wait;
    for (int k = 0; k < engine->config.microphones; k++)
        delay = stage->waits[k] > delay ? stage->waits[k] : delay;
    if (delay != engine->delay)
        rtsep_post_set_delay(engine->post, engine->delay = delay);
}

static void end_hop(rtsep_engine *engine)
{
    const int partition = engine->config.pair.partition;
    for (int k = 0; k < engine->config.microphones && engine->position % partition == 0; k++)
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
    for (size_t done = 0, count; done < frames; done += count) {
        count = left_in_hop(engine->position, frames - done);
        for (int signal = 0; signal < engine->config.signals; signal++)
            separate(engine, signal, in + done * width, (int)count);
        rtsep_post_process(engine->post, engine->heard, engine->linear, out + done * width, count);
        if ((engine->position += count) % HOP == 0)
            end_hop(engine);
    }
    set_float_mode(mode);
}

void rtsep_engine_restart(rtsep_engine *engine) { engine->restart = true; }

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
