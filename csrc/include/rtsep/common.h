/* What all stages share. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { RTSEP_MOST_MICROPHONES = 8 };

/* ---- Instruction sets ---- */

/* The sets that this processor runs, best first; NULL past the last. */
const char *rtsep_isa_available(int index);
/* The set that objects created from now on use. */
const char *rtsep_isa(void);
bool rtsep_isa_select(const char *name);

/* ---- A lock-free ring of frames, for one writing thread and one reading thread ---- */

typedef struct rtsep_ring rtsep_ring;

size_t rtsep_ring_available(const rtsep_ring *ring);
/* Returns how many frames there were, up to `frames`. */
size_t rtsep_ring_read(rtsep_ring *ring, float *to, size_t frames);
/* Frames that found the ring full. */
uint64_t rtsep_ring_lost(const rtsep_ring *ring);

/* ---- Steering a delay ---- */

/* A change to a stream's timing. */
typedef struct {
    uint64_t due; /* the frame at which it takes effect, or as soon after as it arrives */
    double jump;  /* samples of delay to add */
    double drift; /* samples of delay to add with each sample from then on */
    bool afresh;  /* the filter no longer fits */
} rtsep_steering;
