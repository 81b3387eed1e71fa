#if defined(__x86_64__)
#define LANES 8
#define TARGET __attribute__((target("avx2,fma")))
#define TABLE avx2_kernels
#define NAME "avx2"
#define NARROWER &baseline_kernels
#include "isa/table.h"
#endif
