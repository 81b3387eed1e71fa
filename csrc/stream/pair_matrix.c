#include "stream/pair_matrix.h"

#include <math.h>
#include <string.h>

enum { BACKLOG = 8 }; /* seconds that the other thread may fall behind before it misses audio */

void matrix_init(pair_matrix *matrix, memory_pool *pool, const rtsep_engine_config *config, const rtsep_adf_config *adf)
{
    const int taps = adf ? adf_design_taps(adf) : config->pair.taps, partition = config->pair.partition;
    *matrix = (pair_matrix){.delay = config->pair.delay, .refresh = config->pair.refresh, .lead = NAN};
    fir_init(&matrix->fir, pool, config->signals, taps, partition, config->pair.fade);
    for (int k = 0; k < (adf ? 2 : 1); k++)
        fir_bank_init(&matrix->banks[k], pool, &matrix->fir);
    if (!adf) {
        mailbox_init(&matrix->mailbox, pool, &matrix->fir, taps);
        ring_init(&matrix->feed, pool, 2 * partition + 2, BACKLOG * config->rate / partition);
        matrix->frame = pool_floats(pool, 2 * partition + 2);
    } else if ((matrix->adf = pool_take(pool, 1, sizeof *matrix->adf))) {
        adf_init(matrix->adf, pool, adf);
        matrix->wanted = matrix->running = true;
    }
    if (!pool->failed)
        fir_bank_set_delay(matrix->banks, &matrix->fir, matrix->delay);
    matrix->fir.current = matrix->banks;
}

void matrix_run(pair_matrix *matrix, int signal, uint64_t position, int count, float samples[][HOP])
{
    const int offset = (int)(position & (matrix->fir.partition - 1));
    for (int i = 0; i < 2; i++)
        copy_in_hop(fir_input(&matrix->fir, signal, i) + offset, samples[i], count);
    if (!matrix->running)
        return;
    float separated[2][HOP];
    fir_run(&matrix->fir, signal, offset / HOP * HOP, separated);
    for (int i = 0; i < 2; i++)
        copy_in_hop(samples[i], separated[i] + offset % HOP, count);
}

void matrix_want(pair_matrix *matrix, bool wanted)
{
    matrix->spell += wanted && !matrix->wanted;
    matrix->wanted = wanted;
}

/* At the end of a partition, these two return the filters to fade in, if there are any. */
static const fir_bank *next_from_adf(pair_matrix *matrix, uint64_t position)
{
    if (position % matrix->refresh)
        return NULL;
    if (matrix->restarting)
        adf_restart(matrix->adf);
    matrix->restarting = false;
    fir_bank *next = &matrix->banks[matrix->fir.current == matrix->banks];
    adf_design(matrix->adf, next, &matrix->fir, matrix->delay);
    return next;
}

static const fir_bank *next_from_mailbox(pair_matrix *matrix, uint64_t position)
{
    const fir_matrix *fir = &matrix->fir;
    const int spell = matrix->wanted ? matrix->spell : 0;
    for (int i = 0; i < 2; i++)
        memcpy(matrix->frame + i * fir->partition, fir_input(fir, 0, i), fir->partition * sizeof(float));
    matrix->frame[2 * fir->partition] = (float)spell;
    matrix->frame[2 * fir->partition + 1] = matrix->lead, matrix->lead = NAN;
    ring_write(&matrix->feed, matrix->frame, 1);
    if (fir_fading(fir))
        return NULL;
    if (fir->current != matrix->banks && mailbox_newest(&matrix->mailbox)->spell != spell)
        return matrix->banks;
    const filter_update *update = mailbox_take(&matrix->mailbox, position);
    if (update && update->spell == spell)
        return &update->bank;
    return update && fir->current != matrix->banks ? matrix->banks : NULL;
}

void matrix_advance(pair_matrix *matrix, uint64_t position)
{
    fir_matrix *fir = &matrix->fir;
    const int hop = (int)((position - HOP) & (fir->partition - 1));
    if (matrix->adf)
        adf_learn(matrix->adf, (const float *[]){fir_input(fir, 0, 0) + hop, fir_input(fir, 0, 1) + hop});
    if (hop + HOP < fir->partition)
        return;
    const fir_bank *next = matrix->adf ? next_from_adf(matrix, position) : next_from_mailbox(matrix, position);
    matrix->running = matrix->wanted || next || fir->current != matrix->banks || fir_fading(fir);
    if (matrix->running)
        fir_advance(fir, next);
    else
        fir_listen(fir);
}
