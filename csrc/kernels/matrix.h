/* Matrix products, for spectrograms and the network. A BLAS would start threads of its own beside the caller's two. */
#pragma once

#include "kernels/simd.h"

enum {
    TILE = LANES == 16 ? 4 : 3,   /* TILE x TILE sums and their factors fit the registers */
    WIDE = LANES == 8 ? 4 : TILE, /* and so do TILE x WIDE, which are whole cache lines */
};

/* A tile that hangs over the edge repeats the last index. */
INLINE ptrdiff_t within(ptrdiff_t index, ptrdiff_t count) { return index < count ? index : count - 1; }

typedef struct {
    const float *amounts, *rows;
    ptrdiff_t terms, length;
} row_mixture;

INLINE void add_tile(row_mixture m, ptrdiff_t i, ptrdiff_t f, int height, int width, float *out)
{
    vec sum[TILE * WIDE];
    UNROLL
    for (int n = 0; n < height * width; n++)
        sum[n] = load(out + (i + n / width) * m.length + f + n % width * LANES);
    for (ptrdiff_t t = 0; t < m.terms; t++) {
        UNROLL
        for (int column = 0; column < width; column++) {
            const vec row = load_once(m.rows + t * m.length + f + column * LANES);
            UNROLL
            for (int n = 0; n < height; n++)
                sum[n * width + column] += m.amounts[(i + n) * m.terms + t] * row;
        }
    }
    UNROLL
    for (int n = 0; n < height * width; n++)
        store(out + (i + n / width) * m.length + f + n % width * LANES, sum[n]);
}

INLINE void add_columns(row_mixture m, int count, ptrdiff_t f, int width, float *out)
{
    int i = 0;
    for (; i + TILE <= count; i += TILE)
        add_tile(m, i, f, TILE, width, out);
    for (; i + 2 <= count; i += 2)
        add_tile(m, i, f, 2, width, out);
    if (i < count)
        add_tile(m, i, f, 1, width, out);
}

/* As combine_rows, but added to `out`. */
KERNEL void add_combined_rows(const float *amounts, int count, const float *rows, int terms, int length, float *out)
{
    const row_mixture m = {amounts, rows, terms, length};
    int f = 0;
    for (; f + WIDE * LANES <= length; f += WIDE * LANES)
        add_columns(m, count, f, WIDE, out);
    for (; f + 2 * LANES <= length; f += 2 * LANES)
        add_columns(m, count, f, 2, out);
    if (f < length)
        add_columns(m, count, f, 1, out);
}

KERNEL void combine_rows(const float *amounts, int count, const float *rows, int terms, int length, float *out)
{
    memset(out, 0, (size_t)count * length * sizeof(float));
    add_combined_rows(amounts, count, rows, terms, length, out);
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
