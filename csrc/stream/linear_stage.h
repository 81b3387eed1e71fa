/* The cross filters, and all that steers them. It works in place on each microphone's recent past.
 *
 * A filter can only remove a sound that has reached its talker's own microphone. So where that one is late, the others
 * wait for it, even beyond the latency: the post-filter can still decide by a track that comes too late to be heard.
 */
#ifndef RTSEP_LINEAR_STAGE_H
#define RTSEP_LINEAR_STAGE_H

#include <stdatomic.h>

#include "stream/guard.h"
#include "stream/upsets.h"

typedef struct {
    onset_analyser onsets;
    seating seats;
    cross_filter filter;
    cross_tracker tracker;
    track_guard guards[MOST];
    upset_watch watches[MOST][MOST];
    _Atomic uint64_t resets;
    int longest_wait, least_wait;
    int waits[MOST], next_waits[MOST]; /* samples: in this block, and from the next */
    _Atomic int wanted_wait;           /* the longest, if there were no limit */
    int jobs_done;                     /* in this block */
} linear_stage;

void stage_init(linear_stage *stage, memory_pool *pool, const rtsep_engine_config *config);
/* Forgets the talkers and the filters. */
void stage_restart(linear_stage *stage, int rate);
/* Ends the hop before `position`, and does that hop's share of the learning. */
void stage_advance(linear_stage *stage, uint64_t position);

#endif
