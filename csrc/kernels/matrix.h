/* Products of a thin matrix and a spectrogram. A BLAS would start threads of its own beside the caller's two. */
#pragma once

#include "kernels/simd.h"

enum { TILE = LANES == 16 ? 4 : 3 }; /* TILE x TILE sums and their factors fit the registers */

/* A tile that hangs over the edge repeats the last index. */
INLINE ptrdiff_t within(ptrdiff_t index, ptrdiff_t count) { return index < count ? index : count - 1; }

KERNEL void combine_rows(const float *amounts, int count, const float *rows, int terms, int length, float *out)
{
    for (int f = 0; f < length / LANES; f += TILE)
        for (int i = 0; i < count; i += TILE) {
            vec sum[TILE][TILE] = {0};
            for (ptrdiff_t t = 0; t < terms; t++) {
                UNROLL
                for (int n = 0; n < TILE * TILE; n++)
                    sum[n / TILE][n % TILE] += amounts[within(i + n / TILE, count) * terms + t] *
                                               load(rows + t * length + within(f + n % TILE, length / LANES) * LANES);
            }
            UNROLL
            for (int n = 0; n < TILE * TILE; n++)
                store(out + within(i + n / TILE, count) * length + within(f + n % TILE, length / LANES) * LANES,
                      sum[n / TILE][n % TILE]);
        }
}

KERNEL void match_rows(const float *a, int a_count, const float *b, int b_count, int length, float *out)
{
    for (int i = 0; i < a_count; i += TILE)
        for (int j = 0; j < b_count; j += TILE) {
            vec sum[TILE][TILE] = {0};
            for (int f = 0; f < length; f += LANES) {
                UNROLL
                for (int n = 0; n < TILE * TILE; n++)
                    sum[n / TILE][n % TILE] += load(a + within(i + n / TILE, a_count) * length + f) *
                                               load(b + within(j + n % TILE, b_count) * length + f);
            }
            UNROLL
            for (int n = 0; n < TILE * TILE; n++)
                out[within(i + n / TILE, a_count) * b_count + within(j + n % TILE, b_count)] =
                    total(sum[n / TILE][n % TILE]);
        }
}
