/* Memory for one object: any number of allocations, one check for failure, one release. */
#ifndef RTSEP_POOL_H
#define RTSEP_POOL_H

#include <stdbool.h>
#include <stddef.h>

typedef struct {
    void *newest;
    bool failed;
} memory_pool;

/* Zeroed memory on a cache-line boundary. On failure, NULL, and pool->failed stays set. */
void *pool_take(memory_pool *pool, size_t count, size_t size);
/* By value, so that the pool may live inside memory that it owns. */
void pool_release(memory_pool pool);

/* Ends a create function: hands the pool to its object or, if any allocation failed, releases it and returns false. */
bool pool_hand_over(memory_pool pool, memory_pool *owner);

static inline float *pool_floats(memory_pool *pool, size_t count) { return pool_take(pool, count, sizeof(float)); }

static inline int round_up(int value, int unit) { return (value + unit - 1) / unit * unit; }

#endif
