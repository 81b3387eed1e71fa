#include "dsp/ring.h"

#include <string.h>

void ring_init(rtsep_ring *ring, memory_pool *pool, size_t width, size_t capacity)
{
    *ring = (rtsep_ring){.data = pool_floats(pool, width * capacity), .width = width, .capacity = capacity};
}

size_t rtsep_ring_available(const rtsep_ring *ring) { return (size_t)(ring->written - ring->read); }

uint64_t rtsep_ring_lost(const rtsep_ring *ring) { return ring->lost; }

/* How many of `frames` from this position on lie before the end of the memory. */
static size_t before_wrap(const rtsep_ring *ring, uint64_t position, size_t frames)
{
    const size_t room = ring->capacity - position % ring->capacity;
    return frames < room ? frames : room;
}

bool ring_write(rtsep_ring *ring, const float *from, size_t frames)
{
    if (frames > ring->capacity - rtsep_ring_available(ring)) {
        ring->lost += frames;
        return false;
    }
    const uint64_t position = ring->written;
    const size_t first = before_wrap(ring, position, frames), bytes = ring->width * sizeof(float);
    memcpy(ring->data + position % ring->capacity * ring->width, from, first * bytes);
    memcpy(ring->data, from + first * ring->width, (frames - first) * bytes);
    ring->written = position + frames;
    return true;
}

size_t rtsep_ring_read(rtsep_ring *ring, float *to, size_t frames)
{
    const size_t available = rtsep_ring_available(ring);
    if (frames > available)
        frames = available;
    const uint64_t position = ring->read;
    const size_t first = before_wrap(ring, position, frames), bytes = ring->width * sizeof(float);
    memcpy(to, ring->data + position % ring->capacity * ring->width, first * bytes);
    memcpy(to + first * ring->width, ring->data, (frames - first) * bytes);
    ring->read = position + frames;
    return frames;
}
