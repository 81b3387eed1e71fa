/* Memory for the post-filter's network and for applying its decisions. Files and streams both use these. */
#pragma once

#include "post/listener.h"

/* For up to `count` frames in one run. */
void network_state_init(network_state *state, memory_pool *pool, const rtsep_post_frames *frames,
                        const rtsep_network *network, int count);
void shaping_init(post_shaping *shaping, memory_pool *pool, const rtsep_post_frames *frames, int knots);
float window_energy(const rtsep_post_frames *frames);
