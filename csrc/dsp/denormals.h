/* Flushes denormal numbers to zero for the length of a call: on many processors each one costs a hundred cycles. */
#ifndef RTSEP_DENORMALS_H
#define RTSEP_DENORMALS_H

#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
enum { FLUSH_BITS = 0x8040 };
static inline uint64_t float_mode(void) { return _mm_getcsr(); }
static inline void set_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }
#elif defined(__aarch64__)
enum { FLUSH_BITS = 1 << 24 };
static inline uint64_t float_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
static inline void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
enum { FLUSH_BITS = 0 };
static inline uint64_t float_mode(void) { return 0; }
static inline void set_float_mode(uint64_t mode) { (void)mode; }
#endif

/* Returns the caller's mode, to be handed back to set_float_mode. */
static inline uint64_t flush_denormals(void)
{
    uint64_t mode = float_mode();
    set_float_mode(mode | FLUSH_BITS);
    return mode;
}

#endif
