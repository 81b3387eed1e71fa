/* Four lanes of whatever every processor of the architecture has: SSE2 on x86-64, NEON on 64-bit Arm. */
#define LANES 4
#define TARGET
#define TABLE baseline_kernels
#if defined(__ARM_NEON)
#define NAME "neon"
#else
#define NAME "baseline"
#endif
#define NARROWER NULL
#include "isa/table.h"
