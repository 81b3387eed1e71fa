#if defined(__x86_64__)
#define LANES 16
#define TARGET __attribute__((target("avx512f,avx512dq,avx2,fma"), WIDE_VECTORS))
#if defined(__clang__)
#define WIDE_VECTORS min_vector_width(512)
#else
#define WIDE_VECTORS
#endif
#define TABLE avx512_kernels
#define NAME "avx512"
#define NARROWER &avx2_kernels
#include "isa/table.h"
#endif
