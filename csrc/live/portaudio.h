/* The values that PortAudio's stream callbacks take and return. */
#ifndef RTSEP_PORTAUDIO_H
#define RTSEP_PORTAUDIO_H

enum { PA_CONTINUE = 0, PA_COMPLETE = 1 };
enum { PA_LOST_AUDIO = 0xf }; /* the flags for an underflow or an overflow, in or out */

#endif
