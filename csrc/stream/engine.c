/* The streaming engine: everything between an input sample and an output sample.
 *
 * The audio passes through four FIR filters and, in a guided engine, the post-filter. The filters come from the ADF
 * learner, which runs here, or through the mailbox. All decisions fall on fixed hops, so the size of the caller's
 * blocks cannot change a sample.
 */
#include <string.h>

#include "adf/adf.h"
#include "dsp/denormals.h"
#include "dsp/input.h"
#include "dsp/offset.h"
#include "dsp/ring.h"
#include "stream/gate.h"
#include "stream/mailbox.h"

typedef struct {
    adf_learner learner;
    fir_bank banks[2];
    _Atomic bool restart;
} adf_source;

typedef struct {
    filter_mailbox mailbox;
    const filter_update *update;
    stream_gate gate;
    rtsep_ring feed;
    float *frame; /* of the feed */
} guided_source;

struct rtsep_engine {
    memory_pool pool;
    rtsep_engine_config config;
    uint64_t position; /* frames so far */
    _Atomic uint64_t glitches;
    offset_tracker offsets[2];
    fir_matrix fir;
    adf_source *adf; /* one of these two */
    guided_source *guided;
};

static rtsep_engine *start_creating(memory_pool *pool, const rtsep_engine_config *config, int taps)
{
    rtsep_engine *engine = pool_take(pool, 1, sizeof *engine);
    if (engine) {
        engine->config = *config;
        fir_init(&engine->fir, pool, config->signals, taps, config->partition, config->fade);
    }
    return engine;
}

/* Until something has been learned, the microphones pass through. */
static rtsep_engine *finish_creating(memory_pool pool, rtsep_engine *engine, fir_bank *first, int delay)
{
    if (!engine || !pool_hand_over(pool, &engine->pool))
        return NULL;
    fir_bank_set_delay(first, &engine->fir, delay);
    engine->fir.current = first;
    return engine;
}

rtsep_engine *rtsep_engine_create_adf(const rtsep_engine_config *config, const rtsep_adf_config *adf)
{
    memory_pool pool = {0};
    rtsep_engine *engine = start_creating(&pool, config, adf_design_taps(adf));
    adf_source *source = pool_take(&pool, 1, sizeof *source);
    if (source) {
        engine->adf = source;
        adf_init(&source->learner, &pool, adf);
        for (int k = 0; k < 2; k++)
            fir_bank_init(&source->banks[k], &pool, &engine->fir);
    }
    return finish_creating(pool, engine, source ? source->banks : NULL, config->latency);
}

rtsep_engine *rtsep_engine_create_guided(const rtsep_engine_config *config, const rtsep_gate_config *gate, int taps,
                                         int backlog)
{
    const int delay = config->latency - gate->reach;
    memory_pool pool = {0};
    rtsep_engine *engine = start_creating(&pool, config, taps);
    guided_source *source = pool_take(&pool, 1, sizeof *source);
    filter_update *first = NULL;
    if (source) {
        const size_t width = 2 * config->partition + sizeof source->gate.measured / sizeof(float);
        engine->guided = source;
        source->update = first = mailbox_init(&source->mailbox, &pool, &engine->fir, taps);
        gate_init(&source->gate, &pool, gate, config->signals, delay, config->partition / 2);
        ring_init(&source->feed, &pool, width, backlog / config->partition);
        source->frame = pool_floats(&pool, width);
    }
    return finish_creating(pool, engine, first ? &first->bank : NULL, delay);
}

void rtsep_engine_destroy(rtsep_engine *engine) { pool_release(engine->pool); }

uint64_t rtsep_engine_glitches(const rtsep_engine *engine) { return engine->glitches; }

void rtsep_engine_read_adf(const rtsep_engine *engine, float *filters, double *gamma, double *mu)
{
    adf_read(&engine->adf->learner, filters, gamma, mu);
}

void rtsep_engine_restart_adf(rtsep_engine *engine) { engine->adf->restart = true; }

rtsep_ring *rtsep_engine_feed(rtsep_engine *engine) { return &engine->guided->feed; }

bool rtsep_engine_send(rtsep_engine *engine, const float *filters, const rtsep_gate_model *gate, uint64_t due)
{
    const uint64_t mode = flush_denormals();
    const bool sent = mailbox_send(&engine->guided->mailbox, &engine->fir, filters, gate, due);
    set_float_mode(mode);
    return sent;
}

uint64_t rtsep_engine_late(const rtsep_engine *engine) { return engine->guided ? engine->guided->mailbox.late : 0; }

/* What follows a full hop. These two return the filters to fade in, if a partition has ended and there are any. */
static const fir_bank *advance_adf(rtsep_engine *engine, int hop)
{
    adf_source *adf = engine->adf;
    fir_matrix *fir = &engine->fir;
    adf_learn(&adf->learner, (const float *[]){fir_input(fir, 0, 0) + hop, fir_input(fir, 0, 1) + hop});
    if (hop + HOP < fir->partition || engine->position % engine->config.refresh)
        return NULL;
    if (atomic_exchange(&adf->restart, false))
        adf_restart(&adf->learner);
    fir_bank *next = &adf->banks[fir->current == adf->banks];
    adf_design(&adf->learner, next, fir, engine->config.latency);
    return next;
}

static const fir_bank *advance_guided(rtsep_engine *engine, int hop)
{
    guided_source *guided = engine->guided;
    const int partition = engine->config.partition;
    if ((hop + HOP) % guided->gate.design.step == 0)
        gate_advance(&guided->gate, guided->update->gated ? guided->update->gate : NULL);
    if (hop + HOP < partition)
        return NULL;
    for (int i = 0; i < 2; i++)
        memcpy(guided->frame + i * partition, fir_input(&engine->fir, 0, i), partition * sizeof(float));
    memcpy(guided->frame + 2 * partition, guided->gate.measured, sizeof guided->gate.measured);
    ring_write(&guided->feed, guided->frame, 1);

    const filter_update *update = fir_fading(&engine->fir) ? NULL : mailbox_take(&guided->mailbox, engine->position);
    if (!update)
        return NULL;
    guided->update = update;
    return &update->bank;
}

/* `count` frames, all within one hop. */
static void process_within_hop(rtsep_engine *engine, const float *in, float *out, int count)
{
    fir_matrix *fir = &engine->fir;
    const int width = 2 * fir->signals, offset = (int)(engine->position & (fir->partition - 1)),
              hop = offset / HOP * HOP;
    for (int signal = 0; signal < fir->signals; signal++, in += 2, out += 2) {
        for (int i = 0; i < 2; i++) {
            const float level = signal ? 0 : engine->offsets[i].offset;
            const int glitches = take_input(fir_input(fir, signal, i) + offset, in + i, width, count, level);
            if (glitches && !signal)
                engine->glitches += glitches;
        }
        float separated[2][HOP];
        fir_run(fir, signal, hop, separated);
        for (int i = 0; i < 2; i++) {
            if (engine->guided)
                gate_run(&engine->guided->gate, signal, i, hop % (fir->partition / 2), fir_input(fir, signal, i) + hop,
                         separated[i]);
            for (int t = 0; t < count; t++)
                out[t * width + i] = separated[i][offset - hop + t];
        }
    }
    engine->position += count;
    if (engine->position % HOP)
        return;
    const fir_bank *next = engine->adf ? advance_adf(engine, hop) : advance_guided(engine, hop);
    if (hop + HOP < fir->partition)
        return;
    for (int i = 0; i < 2; i++)
        offset_follow(&engine->offsets[i], fir_input(fir, 0, i), fir->partition);
    fir_advance(fir, next);
}

void rtsep_engine_process(rtsep_engine *engine, const float *in, float *out, size_t frames)
{
    const uint64_t mode = flush_denormals();
    const size_t width = 2 * engine->config.signals;
    for (size_t done = 0, count; done < frames; done += count) {
        count = left_in_hop(engine->position, frames - done);
        process_within_hop(engine, in + done * width, out + done * width, (int)count);
    }
    set_float_mode(mode);
}
