#include "adf/whitener.h"

#include <math.h>
#include <string.h>

/* Nothing is lifted by more than 40 dB, so an empty band stays empty. */
static const double NOISE_FLOOR = 1e-4;

void whitener_init(whitener *w, memory_pool *pool, int order, int interval, double memory)
{
    const int taps = round_up(order + 1, MAX_LANES), lags = round_up(order + 1, HOP);
    *w = (whitener){
        .kernels = selected_kernels(),
        .order = order,
        .taps = taps,
        .lags = lags,
        .interval = interval,
        .keep = exp(-interval / memory),
        .input = {pool_floats(pool, lags + interval), pool_floats(pool, lags + interval)},
        .filter = pool_floats(pool, taps),
        .products = pool_floats(pool, lags),
        .correlation = pool_take(pool, order + 1, sizeof(double)),
        .coefficients = pool_take(pool, order + 1, sizeof(double)),
    };
    if (!pool->failed)
        w->filter[taps - 1] = 1;
}

/* Levinson's recursion. It leaves the filter alone if the correlation is that of silence, or of no signal at all. */
static void fit(whitener *w)
{
    const double *r = w->correlation;
    double *a = w->coefficients, error = r[0] * (1 + NOISE_FLOOR);
    a[0] = 1;
    for (int m = 1; m <= w->order; m++) {
        double sum = 0;
        for (int k = 0; k < m; k++)
            sum += a[k] * r[m - k];
        if (!(fabs(sum) < error))
            return;
        const double reflection = -sum / error;
        a[m] = 0;
        for (int k = 0; k <= m / 2; k++) {
            double low = a[k], high = a[m - k];
            a[k] = low + reflection * high;
            a[m - k] = high + reflection * low;
        }
        error *= 1 - reflection * reflection;
    }
    for (int k = 0; k <= w->order; k++)
        w->filter[w->taps - 1 - k] = (float)a[k];
}

static void learn(whitener *w)
{
    memset(w->products, 0, w->lags * sizeof(float));
    for (int i = 0; i < 2; i++) {
        for (int k = 0; k < w->lags; k += HOP)
            w->kernels->correlate(w->products + k, w->input[i] + 1 + k, w->input[i] + w->lags, w->interval);
        memmove(w->input[i], w->input[i] + w->interval, w->lags * sizeof(float));
    }
    for (int lag = 0; lag <= w->order; lag++)
        w->correlation[lag] = w->keep * w->correlation[lag] + w->products[w->lags - 1 - lag];
    fit(w);
}

void whitener_run(whitener *w, const float *const in[2], float *const out[2])
{
    for (int i = 0; i < 2; i++) {
        float *at = w->input[i] + w->lags + w->filled;
        memcpy(at, in[i], HOP * sizeof(float));
        memset(out[i], 0, HOP * sizeof(float));
        w->kernels->correlate(out[i], at - (w->taps - 1), w->filter, w->taps);
    }
    w->filled = hop_on(w->filled, w->interval);
    if (!w->filled)
        learn(w);
}
