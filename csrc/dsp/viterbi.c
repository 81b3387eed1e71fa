/* Viterbi's algorithm, for the two kinds of chain that separation decides. */
#include <math.h>

#include "rtsep/kernels.h"

/* With two states, only the difference between their scores needs keeping. */
void rtsep_best_signs(float *votes, const float *links, int count)
{
    for (int f = 1; f < count; f++)
        votes[f] += copysignf(fminf(fabsf(votes[f - 1]), fabsf(links[f - 1])), votes[f - 1] * links[f - 1]);
    for (int f = count - 1; f >= 0; f--)
        votes[f] = votes[f] + (f + 1 < count ? links[f] * votes[f + 1] : 0) < 0 ? -1 : 1;
}

static int cheapest(const float *costs, int count)
{
    int best = 0;
    for (int s = 1; s < count; s++)
        best = costs[s] < costs[best] ? s : best;
    return best;
}

void rtsep_best_path(float *costs, int frames, int count, float penalty, int32_t *path)
{
    for (float *frame = costs; frame < costs + (ptrdiff_t)(frames - 1) * count; frame += count) {
        const float least = frame[cheapest(frame, count)];
        for (int s = 0; s < count; s++)
            frame[count + s] += fminf(frame[s] - least, penalty);
    }
    for (int t = frames - 1; t >= 0; t--) {
        const float *frame = costs + (ptrdiff_t)t * count;
        const int best = cheapest(frame, count);
        path[t] = t < frames - 1 && frame[path[t + 1]] <= frame[best] + penalty ? path[t + 1] : best;
    }
}
