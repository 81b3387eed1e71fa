#include "dsp/pool.h"

#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

void *pool_take(memory_pool *pool, size_t count, size_t size)
{
    void *block = NULL; /* its first cache line links it to the block before */
    if (pool->failed || posix_memalign(&block, CACHE_LINE, CACHE_LINE + count * size)) {
        pool->failed = true;
        return NULL;
    }
    memset(block, 0, CACHE_LINE + count * size); /* also maps the pages now, not on the audio path */
    *(void **)block = pool->newest;
    pool->newest = block;
    return (char *)block + CACHE_LINE;
}

void pool_release(memory_pool pool)
{
    while (pool.newest) {
        void *older = *(void **)pool.newest;
        free(pool.newest);
        pool.newest = older;
    }
}

bool pool_hand_over(memory_pool pool, memory_pool *owner)
{
    if (pool.failed)
        pool_release(pool);
    else
        *owner = pool;
    return !pool.failed;
}
