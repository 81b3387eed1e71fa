/* Live audio. Input 0 sets the pace; every other device has its own clock, and is reached through delay lines. */
#pragma once

#include "rtsep/echo.h"
#include "rtsep/stream.h"

enum { RTSEP_MOST_SOURCES = 10 }; /* the microphones, and a stereo reference */
enum { RTSEP_MOST_OUTPUTS = 2 };  /* one to listen to, and the virtual microphones' */

typedef struct rtsep_live rtsep_live;

typedef struct {
    int input, channel;
} rtsep_live_source;

typedef struct {
    int channels;
    const float *gains; /* [channels][microphones]: how much of each track a channel plays */
    int margin;         /* frames that it stays behind input 0; with 0, it is played in that input's own callback */
} rtsep_live_output;

typedef struct {
    rtsep_engine *engine;
    rtsep_echo *echo; /* or NULL */
    int microphones, references, inputs, outputs;
    rtsep_live_source source[RTSEP_MOST_SOURCES]; /* the microphones, then the references; the first is on input 0 */
    int input_channels[RTSEP_MOST_SOURCES];
    rtsep_live_output output[RTSEP_MOST_OUTPUTS];
    int margin;  /* frames that the other inputs are given to deliver, and by which input 0 is held back */
    int backlog; /* frames that the reader of the record may be behind */
    double rate;
} rtsep_live_config;

typedef struct {
    uint64_t frames, dropouts, callbacks;
    uint64_t delivered[RTSEP_MOST_SOURCES], played[RTSEP_MOST_OUTPUTS]; /* frames, by input and by output */
    double busy_seconds;
    uint64_t loads[101]; /* callbacks by the percentage of their frames' duration (64 at least) that they took */
} rtsep_live_counts;

rtsep_live *rtsep_live_create(const rtsep_live_config *config);
void rtsep_live_destroy(rtsep_live *live);

/* PortAudio's stream callbacks: for an input, whose user data is rtsep_live_input, and for an output with a margin,
 * whose user data is rtsep_live_player. */
int rtsep_live_capture(const void *in, void *out, unsigned long frames, const void *time, unsigned long flags,
                       void *input);
int rtsep_live_play(const void *in, void *out, unsigned long frames, const void *time, unsigned long flags,
                    void *player);
void *rtsep_live_input(rtsep_live *live, int input);
void *rtsep_live_player(rtsep_live *live, int output);

/* ---- For other threads ---- */

/* A frame of the record is the microphones, the references, the separated tracks, and each input's delay in samples. */
rtsep_ring *rtsep_live_record(rtsep_live *live);
void rtsep_live_count(const rtsep_live *live, rtsep_live_counts *counts);
/* Plays the microphones in place of the talkers. The record is not affected. */
void rtsep_live_bypass(rtsep_live *live, bool bypass);
/* False while the last steering of this input is still waiting. */
bool rtsep_live_steer(rtsep_live *live, int input, const rtsep_steering *steering);
/* Ends the callbacks' work, and pushes `frames` of silence through to bring out the last of the audio. */
void rtsep_live_finish(rtsep_live *live, int frames);

/* ---- Running a PortAudio callback from a stream of libpulse, which the caller has loaded ---- */

typedef struct {
    int (*peek)(void *stream, const void **data, size_t *bytes); /* these four are libpulse's pa_stream_... */
    int (*drop)(void *stream);
    int (*begin_write)(void *stream, void **data, size_t *bytes);
    int (*write)(void *stream, const void *data, size_t bytes, void (*release)(void *), int64_t offset, int seek);
    int (*callback)(const void *in, void *out, unsigned long frames, const void *time, unsigned long flags, void *user);
    void *user;
    int channels;
    bool lost; /* audio, since the last callback */
} rtsep_pulse_link;

/* The stream's read, write and underflow callbacks. Their user data is the link. */
void rtsep_pulse_read(void *stream, size_t bytes, void *link);
void rtsep_pulse_write(void *stream, size_t bytes, void *link);
void rtsep_pulse_underflow(void *stream, void *link);
