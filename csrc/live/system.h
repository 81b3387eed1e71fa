/* All that the audio path asks of the operating system. */
#ifndef RTSEP_SYSTEM_H
#define RTSEP_SYSTEM_H

#include <stdint.h>

/* From a clock that never steps. */
uint64_t nanoseconds(void);
void yield_thread(void);

#endif
