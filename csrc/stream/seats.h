/* Which microphone the present talker is nearest, and how each talker arrives at the other microphones.
 *
 * For each two microphones, onsets with the same delay come from one place. Their evidence is pooled, so a place keeps
 * its side through a whole monologue, however little the levels differ. A talker's seat is the place that lies on their
 * microphone's side of every pair.
 */
#ifndef RTSEP_SEATS_H
#define RTSEP_SEATS_H

#include "stream/onsets.h"

enum { PLACES = 12 };

typedef struct {
    float delay;           /* samples by which the second microphone is later */
    float weight;          /* how often it has been heard */
    float share;           /* of the last few onsets */
    float votes[2];        /* how often it was lately taken for the second microphone's talker, and the first's */
    float level, bins;     /* its onsets' mean dB at the first microphone over the second, and over how many bins */
    uint64_t found, heard; /* the frames in which it first and last held the floor; 0 for never */
} place;

typedef struct {
    place places[PLACES];
    bool begun;       /* in the last frame there was an onset, from the present place */
    float bearing;    /* of that onset: its delay, or where it has none, its level as a delay */
    uint64_t heard;   /* the last frame with an onset, clear or not */
    int present;      /* the place last heard */
    float gain, bins; /* the decays' mean dB at the first microphone over the second, and over how many bins */
    int surprises;    /* onsets in a row that were far louder than their place, or less those far quieter */
    float nearness;   /* of the present sound to the first microphone, in dB */
} microphone_pair;

/* How a talker arrives at another's microphone, beside their own. */
typedef struct {
    bool known;  /* they have been heard, and the level holds */
    bool placed; /* the rest holds too */
    float delay; /* samples; below 0 if their own microphone is late */
    float level; /* dB */
    float nearness;
    float stepped; /* the last change of place, in samples, which may have been a jump in a lag */
    int jumped;    /* the sum of the jumps in the delay */
    float turned;  /* and of the sudden changes in the level */
} bleed_path;

typedef struct {
    int microphones;
    bool paired;       /* they are two, and neither is anybody's own */
    float millisecond; /* in samples */
    microphone_pair pairs[RTSEP_MOST_MICROPHONES][RTSEP_MOST_MICROPHONES]; /* [first][second], first < second */
    bleed_path paths[RTSEP_MOST_MICROPHONES][RTSEP_MOST_MICROPHONES];      /* [microphone][talker] */
    float presence[RTSEP_MOST_MICROPHONES];                                /* 0 to 1: of each talker, lately */
} seating;

/* Also forgets everything. */
void seats_init(seating *seats, int microphones, int rate);
/* Takes the frame that has been analysed. */
void seats_follow(seating *seats, const onset_analyser *onsets);
/* Samples by which the present sound reaches microphone k later than this talker's did, if it may be theirs. */
float seats_moved(const seating *seats, int k, int talker);
/* The talker has suddenly become so much later and louder at microphone k. With `both`, that microphone has. */
void seats_upset(seating *seats, int k, int talker, int samples, float gain, bool both);
/* Whether microphone k has just heard an onset that another one did. */
bool seats_hearing(const seating *seats, int k);

#endif
