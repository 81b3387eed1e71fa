/* A vector of LANES floats, on the vector extensions that GCC and clang share. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "isa/kernels.h"

#define KERNEL static TARGET
#define INLINE static inline __attribute__((always_inline)) TARGET
#define UNROLL _Pragma("GCC unroll 16")

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t mask __attribute__((vector_size(4 * LANES)));
typedef uint32_t bits __attribute__((vector_size(4 * LANES)));
typedef float unaligned_vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

#define LANES_4(f, i) f(i), f(i + 1), f(i + 2), f(i + 3)
#if LANES == 4
#define EACH_LANE(f) LANES_4(f, 0)
#elif LANES == 8
#define EACH_LANE(f) LANES_4(f, 0), LANES_4(f, 4)
#else
#define EACH_LANE(f) LANES_4(f, 0), LANES_4(f, 4), LANES_4(f, 8), LANES_4(f, 12)
#endif

/* Lane i of the result is lane f(i) of a and b laid end to end. */
#if defined(__clang__)
#define SHUFFLE(a, b, f) __builtin_shufflevector(a, b, EACH_LANE(f))
#else
#define SHUFFLE(a, b, f) __builtin_shuffle(a, b, (mask){EACH_LANE(f)})
#endif

#define AT_EVEN(i) (2 * (i))
#define AT_ODD(i) (2 * (i) + 1)
#define AT_ZIP_LOW(i) ((i) / 2 + (i) % 2 * LANES)
#define AT_ZIP_HIGH(i) (AT_ZIP_LOW(i) + LANES / 2)
#define AT_REVERSE(i) (LANES - 1 - (i))
#define AT_NEXT(i) ((i) + 1)
#define AT_FIRST(i) 0

INLINE vec load(const float *from) { return *(const unaligned_vec *)from; }
/* A load that stays in its register. GCC would repeat it for each use, and an unaligned load costs two. */
INLINE vec load_once(const float *from)
{
    vec value = load(from);
#if defined(__x86_64__) && !defined(__clang__)
    __asm__("" : "+v"(value));
#endif
    return value;
}
INLINE void store(float *to, vec value) { *(unaligned_vec *)to = value; }
INLINE void add_to(float *to, vec value) { store(to, load(to) + value); }
INLINE vec splat(float value) { return value - (vec){0}; }
INLINE vec evens(vec a, vec b) { return SHUFFLE(a, b, AT_EVEN); }
INLINE vec odds(vec a, vec b) { return SHUFFLE(a, b, AT_ODD); }
INLINE vec zip_low(vec a, vec b) { return SHUFFLE(a, b, AT_ZIP_LOW); }
INLINE vec zip_high(vec a, vec b) { return SHUFFLE(a, b, AT_ZIP_HIGH); }
INLINE vec reverse(vec a) { return SHUFFLE(a, a, AT_REVERSE); }
INLINE vec advance(vec a, vec b) { return SHUFFLE(a, b, AT_NEXT); }
INLINE vec splat_first(vec a) { return SHUFFLE(a, a, AT_FIRST); }

INLINE vec choose(mask condition, vec yes, vec no) { return (vec)((condition & (mask)yes) | (~condition & (mask)no)); }
INLINE vec larger(vec a, vec b) { return choose(a > b, a, b); }
INLINE vec smaller(vec a, vec b) { return choose(a < b, a, b); }

INLINE vec clamp(vec a, float least, float most) { return smaller(larger(a, splat(least)), splat(most)); }

INLINE vec square_root(vec a)
{
    vec root = a;
    for (int lane = 0; lane < LANES; lane++)
        root[lane] = sqrtf(a[lane]);
    return root;
}

/* The natural logarithm to within 0.03, read off the number's bits. */
INLINE vec rough_log(vec a) { return __builtin_convertvector((mask)a - 0x3f7a3bea, vec) * (0.69314718f / (1 << 23)); }

/* To a few parts in a million, for arguments within 80 of zero. It holds its value beyond them. */
INLINE vec exponential(vec a)
{
    const vec octaves = clamp(a, -80, 80) * 1.44269504f;
    const mask whole = __builtin_convertvector(octaves + 127.5f, mask);
    const vec x = (octaves - __builtin_convertvector(whole - 127, vec)) * 0.69314718f;
    return (vec)(whole << 23) * (1 + x * (1 + x * (0.5f + x * (1.0f / 6 + x * (1.0f / 24 + x * (1.0f / 120))))));
}

INLINE float total(vec a)
{
    UNROLL
    for (int width = LANES; width > 1; width /= 2)
        a = evens(a, a) + odds(a, a);
    return a[0];
}

/* LANES complex numbers. In memory the imaginary parts lie `stride` floats after the real parts. */
typedef struct {
    vec re, im;
} cvec;

INLINE cvec cload(const float *from, ptrdiff_t stride) { return (cvec){load(from), load(from + stride)}; }
INLINE void cstore(float *to, ptrdiff_t stride, cvec z)
{
    store(to, z.re);
    store(to + stride, z.im);
}
INLINE cvec cadd(cvec a, cvec b) { return (cvec){a.re + b.re, a.im + b.im}; }
INLINE cvec csub(cvec a, cvec b) { return (cvec){a.re - b.re, a.im - b.im}; }
INLINE cvec cscale(cvec a, vec s) { return (cvec){a.re * s, a.im * s}; }
INLINE cvec cconj(cvec a) { return (cvec){a.re, -a.im}; }
INLINE cvec times_i(cvec a) { return (cvec){-a.im, a.re}; }
INLINE cvec cmul(cvec a, cvec b) { return (cvec){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
INLINE cvec cmul_add(cvec a, cvec b, cvec sum)
{
    return (cvec){sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re};
}
INLINE cvec cmul_conj(cvec a, cvec b) { return cmul(a, cconj(b)); }
INLINE vec cpower(cvec a) { return a.re * a.re + a.im * a.im; }
