#include "stream/linear_stage.h"

#include <math.h>

static const double BLOCK = 0.016; /* seconds, at least */
static const float SLACK = 0.3f;   /* ms by which a seat may shift before the waits follow it */

void stage_init(linear_stage *stage, memory_pool *pool, const rtsep_engine_config *config)
{
    const int block = rtsep_fft_size((int)(BLOCK * config->rate));
    onsets_init(&stage->onsets, pool, config->microphones, block);
    seats_init(&stage->seats, config->microphones, config->rate);
    cross_init(&stage->filter, pool, config->microphones, config->signals, block, config->taps);
    tracker_init(&stage->tracker, pool, &stage->filter, config->taps, config->rate);
    stage->longest_wait = config->longest_wait;
}

/* The shortest waits that let every talker reach their own microphone first: longest paths, by Bellman and Ford. */
static void plan_waits(linear_stage *stage)
{
    const seating *seats = &stage->seats;
    const int microphones = seats->microphones;
    float waits[MOST] = {0}, longest = 0;
    for (int round = 1; round < microphones; round++)
        for (int k = 0; k < microphones; k++)
            for (int j = 0; j < microphones; j++) {
                const bleed_path *path = &seats->paths[k][j], *back = &seats->paths[j][k];
                const float lead =
                    fminf(0.6f * seats->millisecond, back->known ? (path->delay + back->delay) / 2 : INFINITY);
                if (path->known && !stage->tracker.behind_matrix)
                    longest = fmaxf(longest, waits[k] = fmaxf(waits[k], waits[j] - path->delay + lead));
            }
    const float slack = SLACK * seats->millisecond;
    if (fabsf(longest - (float)stage->wanted_wait) > slack || !longest)
        stage->wanted_wait = (int)ceilf(longest);
    for (int k = 0; k < microphones; k++) {
        const int wait = (int)fminf(fmaxf(ceilf(waits[k]), (float)stage->least_wait), (float)stage->longest_wait);
        const bool at_limit = wait == stage->least_wait || wait == stage->longest_wait;
        if (fabsf((float)(wait - stage->waits[k])) > slack || (at_limit && stage->waits[k] < wait))
            stage->next_waits[k] = wait;
    }
}

/* All jobs read the audio up to the last block's end, so it does not matter when in this block they are done. */
static void do_job(linear_stage *stage, int job)
{
    if (job == 0) {
        onsets_analyse(&stage->onsets);
        seats_follow(&stage->seats, &stage->onsets);
        plan_waits(stage);
    } else if (job == 1) {
        tracker_listen(&stage->tracker, &stage->seats);
    } else {
        tracker_learn(&stage->tracker, &stage->seats, stage->next_waits, job - 2);
        cross_prepare(&stage->filter, job - 2);
    }
}

void stage_advance(linear_stage *stage, uint64_t position)
{
    const int hops = stage->filter.block / HOP, hop = (int)(position / HOP % hops);
    const int jobs = 2 + stage->filter.microphones;
    while (stage->jobs_done < (jobs * hop + hops - 2) / (hops - 1))
        do_job(stage, stage->jobs_done++);
    if (hop)
        return;
    tracker_guard(&stage->tracker);
    cross_advance(&stage->filter);
    onsets_advance(&stage->onsets);
    memcpy(stage->waits, stage->next_waits, sizeof stage->waits);
    stage->jobs_done = 0;
}
