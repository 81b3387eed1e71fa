/* Live audio. Device 0 sets the pace; the others have their own clocks, and are read through delay lines. */
#pragma once

#include "rtsep/echo.h"
#include "rtsep/stream.h"

typedef struct rtsep_live rtsep_live;

typedef struct {
    rtsep_engine *engine;
    rtsep_echo *echo;          /* or NULL */
    int sources;               /* the two microphones, then any references */
    int device[4], channel[4]; /* of each source; the first is on device 0 */
    int device_channels[3], output_channels;
    int margin;  /* frames that the other devices are given to deliver, and by which device 0 is held back */
    int backlog; /* frames that the reader of the record may be behind */
    double rate;
} rtsep_live_config;

typedef struct {
    uint64_t frames, dropouts, callbacks;
    double busy_seconds;
    uint64_t loads[101]; /* callbacks by the percentage of their frames' duration (64 at least) that they took */
} rtsep_live_counts;

/* A frame of the record is the two microphones, the two outputs, two references, and the delays of devices 0 and 1. */
enum { RTSEP_RECORD_WIDTH = 8 };

rtsep_live *rtsep_live_create(const rtsep_live_config *config);
void rtsep_live_destroy(rtsep_live *live);
/* PortAudio's stream callback. Its user data is rtsep_live_device(live, device). */
int rtsep_live_callback(const void *in, void *out, unsigned long frames, const void *time, unsigned long flags,
                        void *device);
void *rtsep_live_device(rtsep_live *live, int device);
/* The rest is for other threads. */
rtsep_ring *rtsep_live_record(rtsep_live *live);
void rtsep_live_count(const rtsep_live *live, rtsep_live_counts *counts);
/* Plays the microphones in place of the talkers. The record is not affected. */
void rtsep_live_bypass(rtsep_live *live, bool bypass);
bool rtsep_live_steer(rtsep_live *live, int device, const rtsep_steering *steering);
/* Ends the callbacks' work, and pushes `frames` of silence through to bring out the last of the audio. */
void rtsep_live_finish(rtsep_live *live, int frames);
