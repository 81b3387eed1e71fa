/* One channel's recent past, readable between its samples. This is how the audio path corrects clock drift.
 *
 * One thread may write while another reads, as long as the reader stays less than the capacity behind.
 */
#ifndef RTSEP_DELAY_LINE_H
#define RTSEP_DELAY_LINE_H

#include <stdatomic.h>

#include "dsp/pool.h"
#include "isa/kernels.h"

enum { DELAY_REACH = 16 }; /* samples that a reading needs on either side */

typedef struct {
    const kernel_table *kernels;
    float *samples; /* a ring, whose start is repeated after its end */
    float *phases;  /* windowed sincs for fractions from 0 to 1 */
    int64_t capacity;
    _Atomic int64_t written;
} delay_line;

void delay_line_init(delay_line *line, memory_pool *pool, int capacity);
/* Takes every `width`th sample. Returns how many were not sound. */
int delay_line_write(delay_line *line, const float *in, int width, int count);
/* The signal at `position`, in samples since the first. Exact at whole positions, and silent outside what is held. */
float delay_line_read(const delay_line *line, double position);

#endif
