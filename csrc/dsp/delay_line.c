#include "dsp/delay_line.h"

#include "dsp/input.h"

enum { TAPS = 2 * DELAY_REACH, PHASES = 128 };

void delay_line_init(delay_line *line, memory_pool *pool, int capacity)
{
    int64_t size = 256;
    while (size < 2 * (int64_t)capacity) /* the spare half keeps the writer away from the reader */
        size *= 2;
    *line = (delay_line){
        .kernels = selected_kernels(),
        .samples = pool_floats(pool, size + TAPS),
        .phases = pool_floats(pool, (PHASES + 1) * TAPS),
        .capacity = size,
    };
    for (int k = 0; k < (PHASES + 1) * TAPS && !pool->failed; k++) {
        const double lag = k % TAPS - (DELAY_REACH - 1) - (double)(k / TAPS) / PHASES, angle = M_PI * lag / DELAY_REACH;
        const double window = 0.5 + 0.5 * cos(angle);
        line->phases[k] = (float)(lag ? sin(M_PI * lag) / (M_PI * lag) * window : 1);
    }
}

int delay_line_write(delay_line *line, const float *in, int width, int count)
{
    const int64_t written = line->written;
    int glitches = 0;
    for (int t = 0; t < count; t++) {
        const int64_t at = (written + t) & (line->capacity - 1);
        glitches += take_input(line->samples + at, in + t * width, 1, 1, 0);
        if (at < TAPS)
            line->samples[line->capacity + at] = line->samples[at];
    }
    line->written = written + count;
    return glitches;
}

float delay_line_read(const delay_line *line, double position)
{
    const int64_t written = line->written, whole = (int64_t)position;
    if (position < 0 || position + DELAY_REACH > (double)(written - 1) || whole < written - line->capacity / 2)
        return 0;
    const float phase = (float)(position - (double)whole) * PHASES;
    if (phase == 0)
        return line->samples[whole & (line->capacity - 1)];
    const int below = phase < PHASES ? (int)phase : PHASES - 1;
    const float *samples = line->samples + ((whole - (DELAY_REACH - 1)) & (line->capacity - 1));
    const float low = line->kernels->dot(samples, line->phases + below * TAPS, TAPS);
    const float high = line->kernels->dot(samples, line->phases + (below + 1) * TAPS, TAPS);
    return low + (high - low) * (phase - (float)below);
}
