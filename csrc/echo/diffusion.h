/* The echo path by HMM-decorrelated diffusion leaky LMS, sample by sample. docs/echo.md lists the departures.
 *
 * Nodes must share a path, so they are stretches of one microphone's audio: the first node hears the present, and each
 * further one runs a fixed time behind the one before it.
 */
#ifndef RTSEP_ECHO_DIFFUSION_H
#define RTSEP_ECHO_DIFFUSION_H

#include "echo/echo_source.h"
#include "echo/hmm.h"

/* The loudspeaker's signal as the nodes read it. */
typedef struct {
    int nodes, taps, references, block;
    int spacing, past; /* in samples: between nodes, and kept before the block being filled */
    int stride;        /* of a row of z */
    hmm_follower hmm;
    float tap;
    float *played[MAX_REFERENCES];
    float *z;           /* [node][reference][stride]: the hop's inputs, decorrelated */
    float power, heard; /* of the first node's z: summed over this block, and its recent mean */
} diffusion_source;

/* A microphone's signal, likewise. */
typedef struct {
    float *samples;
    float dz[RTSEP_MOST_NODES][HOP];
    int age;            /* samples since a restart, up to the source's past; earlier ones had another delay */
    float power, heard; /* as for the source */
} diffusion_target;

typedef struct {
    diffusion_hop hop;
    float power, missed; /* likewise, of the first node's error */
} diffusion_network;

void diffusion_source_init(diffusion_source *nodes, memory_pool *pool, const rtsep_echo_config *config);
void diffusion_source_silence(diffusion_source *nodes);
/* After the hop that starts `offset` samples into the block, and after the block. */
void diffusion_source_take_hop(diffusion_source *nodes, const echo_source *source, int offset);
void diffusion_source_advance(diffusion_source *nodes, const echo_source *source);

void diffusion_target_init(diffusion_target *target, memory_pool *pool, const diffusion_source *nodes);
void diffusion_target_take_hop(diffusion_target *target, const diffusion_source *nodes, const float *block, int offset);
void diffusion_target_advance(diffusion_target *target, const diffusion_source *nodes, const echo_source *source);

/* `caution` weighs the error against the expected residue in the step. */
void diffusion_init(diffusion_network *network, memory_pool *pool, const diffusion_source *nodes,
                    const echo_source *source, float caution);
void diffusion_restart(diffusion_network *network);
void diffusion_take_over(diffusion_network *to, const diffusion_network *from, float inherited_doubt);
void diffusion_learn_hop(diffusion_network *network, const diffusion_target *target, const diffusion_source *nodes,
                         const echo_source *source);
/* After a block. The doubt gains `wander` of the weights' power, and is kept between `least` times the gain that would
 * explain the error as echo and `most` times that which would explain the microphone. */
void diffusion_reconsider(diffusion_network *network, const diffusion_target *target, const diffusion_source *nodes,
                          const echo_source *source, float wander, float least, float most);
/* The weights for one reference, as the spectra of their partitions. */
void diffusion_transform(const diffusion_network *network, const echo_source *source, int reference, float *spectra);

#endif
