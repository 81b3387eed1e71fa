#include "live/system.h"

static const uint64_t BILLION = 1000000000;

#if defined(_WIN32)
#include <windows.h>

uint64_t nanoseconds(void)
{
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return ticks.QuadPart / rate.QuadPart * BILLION + ticks.QuadPart % rate.QuadPart * BILLION / rate.QuadPart;
}

void yield_thread(void) { SwitchToThread(); }
#else
#include <sched.h>
#include <time.h>

uint64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * BILLION + (uint64_t)now.tv_nsec;
}

void yield_thread(void) { sched_yield(); }
#endif
