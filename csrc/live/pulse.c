/* Turns the callbacks of a libpulse stream into PortAudio's, so that the rest knows only one kind. */
#include "live/portaudio.h"
#include "rtsep.h"

enum { SEEK_RELATIVE = 0 };

static void call_back(rtsep_pulse_link *link, const void *in, void *out, size_t bytes)
{
    link->callback(in, out, bytes / (link->channels * sizeof(float)), NULL, link->lost ? PA_LOST_AUDIO : 0, link->user);
    link->lost = false;
}

void rtsep_pulse_read(void *stream, size_t bytes, void *user)
{
    rtsep_pulse_link *link = user;
    for (const void *data; !link->peek(stream, &data, &bytes) && bytes; link->drop(stream))
        if (data)
            call_back(link, data, NULL, bytes);
        else /* a hole */
            link->lost = true;
}

void rtsep_pulse_write(void *stream, size_t bytes, void *user)
{
    rtsep_pulse_link *link = user;
    const size_t frame = link->channels * sizeof(float);
    for (size_t piece; bytes >= frame; bytes -= piece) {
        void *data;
        piece = bytes;
        if (link->begin_write(stream, &data, &piece))
            return;
        piece = (piece < bytes ? piece : bytes) / frame * frame;
        call_back(link, NULL, data, piece);
        if (link->write(stream, data, piece, NULL, 0, SEEK_RELATIVE))
            return;
    }
}

void rtsep_pulse_underflow(void *stream, void *user)
{
    (void)stream;
    ((rtsep_pulse_link *)user)->lost = true;
}
