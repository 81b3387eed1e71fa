#include "stream/linear_stage.h"

#include <math.h>

static const double BLOCK = 0.016; /* seconds, at least */
static const float LEAD = 0.5f;    /* ms by which a talker's own microphone should be first */
static const float SLACK = 0.3f;   /* ms by which a seat may shift before the waits follow it */

void stage_init(linear_stage *stage, memory_pool *pool, const rtsep_engine_config *config)
{
    const int block = rtsep_fft_size((int)(BLOCK * config->rate));
    onsets_init(&stage->onsets, pool, config->microphones, block);
    seats_init(&stage->seats, config->microphones, config->rate);
    cross_init(&stage->filter, pool, config->microphones, config->signals, block, config->taps);
    tracker_init(&stage->tracker, pool, &stage->filter, &stage->seats);
    stage->longest_wait = config->longest_wait;
}

void stage_restart(linear_stage *stage, int rate)
{
    seats_init(&stage->seats, stage->filter.microphones, rate);
    for (int k = 0; k < stage->filter.microphones; k++)
        tracker_forget(&stage->tracker, k);
    memset(stage->watches, 0, sizeof stage->watches);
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
                    fminf(LEAD * seats->millisecond, back->placed ? (path->delay + back->delay) / 2 : INFINITY);
                if (path->placed && !stage->tracker.behind_matrix)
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

static void update_filters(linear_stage *stage, int k)
{
    const verdict found = stage->guards[k].verdict;
    if (found == DIVERGED) {
        tracker_forget(&stage->tracker, k);
        stage->resets++;
    } else if (found != MUTED) {
        tracker_learn(&stage->tracker, k);
    }
    if (found == HARMFUL)
        cross_scale(&stage->filter, k, GUARD_SHRINK);
    tracker_follow(&stage->tracker, k, stage->next_waits);
    cross_prepare(&stage->filter, k);
}

/* All jobs read the audio up to the last block's end, so it does not matter when in this block they are done. */
static void do_job(linear_stage *stage, int job)
{
    if (job == 0) {
        onsets_analyse(&stage->onsets);
        if (!stage->onsets.one_signal)
            seats_follow(&stage->seats, &stage->onsets);
    } else if (job == 1) {
        upsets_watch(stage->watches, &stage->tracker, &stage->seats);
        plan_waits(stage);
        tracker_listen(&stage->tracker);
    } else {
        update_filters(stage, job - 2);
    }
}

static void end_block(linear_stage *stage)
{
    bool trusted[MOST];
    onsets_advance(&stage->onsets);
    for (int k = 0; k < stage->filter.microphones; k++) {
        if (!stage->onsets.one_signal)
            guard_judge(&stage->guards[k], &stage->filter, k, seats_hearing(&stage->seats, k));
        else
            stage->guards[k].verdict = MUTED;
        trusted[k] = stage->guards[k].verdict == SOUND;
    }
    cross_advance(&stage->filter, trusted);
    memcpy(stage->waits, stage->next_waits, sizeof stage->waits);
    stage->jobs_done = 0;
}

/* The jobs are spread over all of a block's hops but the last, which has the block's end to deal with. */
void stage_advance(linear_stage *stage, uint64_t position)
{
    const int hops = stage->filter.block / HOP, hop = (int)(position / HOP % hops);
    const int jobs = 2 + stage->filter.microphones;
    while (stage->jobs_done < (jobs * hop + hops - 2) / (hops - 1))
        do_job(stage, stage->jobs_done++);
    if (!hop)
        end_block(stage);
}
