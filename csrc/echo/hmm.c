/* The paper's input model: a two-state Markov chain sets the standard deviation of a correlated Gaussian signal. */
#include <math.h>

#include "rtsep/kernels.h"

static double stationary(const rtsep_hmm *hmm, int state)
{
    return hmm->leave[1 - state] / (hmm->leave[0] + hmm->leave[1]);
}

static double transition(const rtsep_hmm *hmm, int from, int to)
{
    return from == to ? 1 - hmm->leave[from] : hmm->leave[from];
}

void rtsep_hmm_emit(const rtsep_hmm *hmm, const double *uniform, const double *correlated, double *out, size_t count)
{
    int state = uniform[0] >= stationary(hmm, 0);
    for (size_t t = 0; t < count; t++) {
        out[t] = hmm->sigma[state] * correlated[t];
        state ^= uniform[t + 1] < hmm->leave[state];
    }
}

static double likelihood(const rtsep_hmm *hmm, int state, double sample)
{
    const double z = sample / hmm->sigma[state];
    return exp(-z * z / 2) / hmm->sigma[state] + 1e-300;
}

/* Baum and Welch, taking the samples as independent given the states. r is then whatever gives the signal's own A. */
void rtsep_hmm_improve(rtsep_hmm *hmm, const double *signal, size_t count, double *work)
{
    double (*forward)[2] = (double (*)[2])work;
    for (size_t t = 0; t < count; t++) {
        for (int s = 0; s < 2; s++)
            forward[t][s] = likelihood(hmm, s, signal[t]) *
                            (t ? forward[t - 1][0] * transition(hmm, 0, s) + forward[t - 1][1] * transition(hmm, 1, s)
                               : stationary(hmm, s));
        const double sum = forward[t][0] + forward[t][1];
        forward[t][0] /= sum, forward[t][1] /= sum;
    }
    double backward[2] = {1, 1}, visits[2] = {1e-9, 1e-9}, leaves[2] = {0}, squares[2] = {0}, products = 0;
    for (size_t t = count - 1; t > 0; t--) {
        const double ahead[2] = {backward[0] * likelihood(hmm, 0, signal[t]),
                                 backward[1] * likelihood(hmm, 1, signal[t])};
        for (int s = 0; s < 2; s++)
            backward[s] = transition(hmm, s, 0) * ahead[0] + transition(hmm, s, 1) * ahead[1];
        const double sum = forward[t - 1][0] * backward[0] + forward[t - 1][1] * backward[1];
        for (int s = 0; s < 2; s++) {
            backward[s] /= sum;
            visits[s] += forward[t - 1][s] * backward[s];
            leaves[s] += forward[t - 1][s] * hmm->leave[s] * ahead[1 - s] / sum;
            squares[s] += forward[t - 1][s] * backward[s] * signal[t - 1] * signal[t - 1];
        }
        products += signal[t] * signal[t - 1];
    }
    for (int s = 0; s < 2; s++) {
        hmm->leave[s] = fmin(fmax(leaves[s] / visits[s], 1e-9), 1 - 1e-9);
        hmm->sigma[s] = fmax(sqrt(squares[s] / visits[s]), 1e-30);
    }
    double expected = 0;
    for (int from = 0; from < 2; from++)
        for (int to = 0; to < 2; to++)
            expected += stationary(hmm, from) * transition(hmm, from, to) * hmm->sigma[from] * hmm->sigma[to];
    hmm->r = products / (double)(count - 1) / expected;
}
