/* Chooses the instruction set at run time. */
#include <stdatomic.h>
#include <string.h>

#include "isa/kernels.h"
#include "rtsep.h"

static const kernel_table *_Atomic selected;

static const kernel_table *widest(void)
{
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") ? &avx512_kernels
                                                                                       : &avx2_kernels;
#endif
    return &baseline_kernels;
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
