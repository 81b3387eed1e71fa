/* Chooses the instruction set at run time. */
#include <stdatomic.h>
#include <string.h>

#include "isa/kernels.h"
#include "rtsep.h"

#if defined(__x86_64__)
#include <cpuid.h>

enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 }; /* the bits of XCR0 for registers that the system keeps for each thread */

static bool has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

/* Not __builtin_cpu_supports: with zig's runtime library, that says no to everything. */
static const kernel_table *ask_processor(void)
{
    unsigned a, b, c, d, saved;
    if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA))
        return &baseline_kernels;
    __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
    if (!__get_cpuid_count(7, 0, &a, &b, &c, &d) || !has_all(b, bit_AVX2) || !has_all(saved, SAVES_YMM))
        return &baseline_kernels;
    return has_all(b, bit_AVX512F | bit_AVX512DQ) && has_all(saved, SAVES_ZMM) ? &avx512_kernels : &avx2_kernels;
}
#else
static const kernel_table *ask_processor(void) { return &baseline_kernels; }
#endif

static const kernel_table *_Atomic selected;

/* Asks once, because in a virtual machine each question takes microseconds. */
static const kernel_table *widest(void)
{
    static const kernel_table *_Atomic known;
    if (!known)
        known = ask_processor();
    return known;
}

const kernel_table *selected_kernels(void)
{
    const kernel_table *table = selected;
    return table ? table : widest();
}

const char *rtsep_isa(void) { return selected_kernels()->name; }

const char *rtsep_isa_available(int index)
{
    const kernel_table *table = widest();
    while (table && index--)
        table = table->narrower;
    return table ? table->name : NULL;
}

bool rtsep_isa_select(const char *name)
{
    for (const kernel_table *table = widest(); table; table = table->narrower)
        if (!strcmp(table->name, name)) {
            selected = table;
            return true;
        }
    return false;
}
