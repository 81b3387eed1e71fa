#include "dsp/pool.h"

#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

#if defined(_WIN32)
#include <malloc.h>
static void *take_aligned(size_t bytes) { return _aligned_malloc(bytes, CACHE_LINE); }
static void free_aligned(void *block) { _aligned_free(block); }
#else
static void *take_aligned(size_t bytes)
{
    void *block;
    return posix_memalign(&block, CACHE_LINE, bytes) ? NULL : block;
}
static void free_aligned(void *block) { free(block); }
#endif

void *pool_take(memory_pool *pool, size_t count, size_t size)
{
    /* Its first cache line links it to the block before. */
    void *block = pool->failed ? NULL : take_aligned(CACHE_LINE + count * size);
    if (!block) {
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
        free_aligned(pool.newest);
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
