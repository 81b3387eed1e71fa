/* Viterbi's algorithm, for the two kinds of chain that the long-filter method decides. */
#include <math.h>
#include <stdlib.h>

#include "rtsep/kernels.h"

/* With two states, only the difference between their scores needs keeping. */
void rtsep_best_signs(float *votes, const float *links, int count)
{
    for (int f = 1; f < count; f++)
        votes[f] += copysignf(fminf(fabsf(votes[f - 1]), fabsf(links[f - 1])), votes[f - 1] * links[f - 1]);
    for (int f = count - 1; f >= 0; f--)
        votes[f] = votes[f] + (f + 1 < count ? links[f] * votes[f + 1] : 0) < 0 ? -1 : 1;
}

/* The cheapest state of a frame from which to go on to state `to`. */
static int best_origin(const float *costs, int count, int to, float penalty)
{
    int best = to;
    for (int from = 0; from < count; from++)
        if (costs[from] + penalty * (float)abs(from - to) < costs[best] + penalty * (float)abs(best - to))
            best = from;
    return best;
}

void rtsep_best_path(float *costs, int frames, int count, float penalty, int32_t *path)
{
    float reach[count];
    for (float *frame = costs; frame < costs + (ptrdiff_t)(frames - 1) * count; frame += count) {
        reach[0] = frame[0];
        for (int s = 1; s < count; s++)
            reach[s] = frame[s] < reach[s - 1] + penalty ? frame[s] : reach[s - 1] + penalty;
        for (int s = count - 2; s >= 0; s--)
            reach[s] = reach[s] < reach[s + 1] + penalty ? reach[s] : reach[s + 1] + penalty;
        for (int s = 0; s < count; s++)
            frame[count + s] += reach[s] - reach[0];
    }
    for (int t = frames - 1; t >= 0; t--) {
        const bool last = t == frames - 1;
        path[t] = best_origin(costs + (ptrdiff_t)t * count, count, last ? count / 2 : path[t + 1], last ? 0 : penalty);
    }
}
