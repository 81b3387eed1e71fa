/* The paper's input model: a two-state Markov chain sets the standard deviation of a correlated Gaussian signal. */
#include "echo/hmm.h"

#include <math.h>

static const double LARGEST_TAP = 0.9; /* (27) has no fixed point above a correlation of 0.5, which most speech has */
static const double APART = 1.05;      /* the least ratio of the two states' deviations */
enum { TAP_STEPS = 16 };               /* of (27), for each new model */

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

/* A over r: the mean product of neighbouring samples' standard deviations. */
static double neighbours(const rtsep_hmm *hmm)
{
    double sum = 0;
    for (int from = 0; from < 2; from++)
        for (int to = 0; to < 2; to++)
            sum += stationary(hmm, from) * transition(hmm, from, to) * hmm->sigma[from] * hmm->sigma[to];
    return sum;
}

/* r is whatever gives the signal's own A. */
static void maximise(rtsep_hmm *hmm, const hmm_counts *counts)
{
    for (int s = 0; s < 2; s++) {
        hmm->leave[s] = fmin(fmax(counts->leaves[s] / counts->visits[s], 1e-9), 1 - 1e-9);
        hmm->sigma[s] = fmax(sqrt(counts->squares[s] / counts->visits[s]), 1e-30);
    }
    hmm->r = counts->products / (counts->visits[0] + counts->visits[1]) / neighbours(hmm);
}

/* Baum and Welch, taking the samples as independent given the states. */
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
    double backward[2] = {1, 1};
    hmm_counts counts = {.visits = {1e-9, 1e-9}};
    for (size_t t = count - 1; t > 0; t--) {
        const double ahead[2] = {backward[0] * likelihood(hmm, 0, signal[t]),
                                 backward[1] * likelihood(hmm, 1, signal[t])};
        for (int s = 0; s < 2; s++)
            backward[s] = transition(hmm, s, 0) * ahead[0] + transition(hmm, s, 1) * ahead[1];
        const double sum = forward[t - 1][0] * backward[0] + forward[t - 1][1] * backward[1];
        for (int s = 0; s < 2; s++) {
            backward[s] /= sum;
            counts.visits[s] += forward[t - 1][s] * backward[s];
            counts.leaves[s] += forward[t - 1][s] * hmm->leave[s] * ahead[1 - s] / sum;
            counts.squares[s] += forward[t - 1][s] * backward[s] * signal[t - 1] * signal[t - 1];
        }
        counts.products += signal[t] * signal[t - 1];
    }
    maximise(hmm, &counts);
}

/* The online form: expectation from the forward probabilities alone, into counts that fade. */
void hmm_follow(hmm_follower *follower, const float *signal, int count, double keep)
{
    rtsep_hmm *hmm = &follower->model;
    hmm_counts *counts = &follower->counts;
    double *belief = follower->belief, energy = 0;
    for (int t = 0; t < count; t++)
        energy += (double)signal[t] * signal[t];
    if (!energy) /* digital silence has no likelihood */
        return;
    if (!(hmm->sigma[1] > APART * hmm->sigma[0])) { /* at the start, and if both states have come to mean the same */
        const double level = sqrt(energy / count);
        *hmm = (rtsep_hmm){{0.1, 0.1}, {level / 2, level * 1.5}, 0};
        belief[0] = belief[1] = 0.5;
    }
    counts->products *= keep;
    for (int s = 0; s < 2; s++) { /* a share of a transition each way keeps a state that has died out within reach */
        counts->visits[s] = keep * counts->visits[s] + (1 - keep);
        counts->leaves[s] = keep * counts->leaves[s] + (1 - keep);
        counts->squares[s] = keep * counts->squares[s] + (1 - keep) * energy / count;
    }
    for (int t = 0; t < count; t++) {
        double stayed[2], came[2];
        for (int s = 0; s < 2; s++) {
            const double fit = likelihood(hmm, s, signal[t]);
            stayed[s] = belief[s] * (1 - hmm->leave[s]) * fit, came[s] = belief[1 - s] * hmm->leave[1 - s] * fit;
        }
        const double scale = 1 / (stayed[0] + stayed[1] + came[0] + came[1]);
        for (int s = 0; s < 2; s++) {
            belief[s] = scale * (stayed[s] + came[s]);
            counts->visits[s] += belief[s];
            counts->leaves[s] += scale * (came[0] + came[1]) / 2; /* in the long run, as many go as come back */
            counts->squares[s] += belief[s] * signal[t] * signal[t];
        }
        counts->products += (double)signal[t] * signal[t - 1];
    }
    maximise(hmm, counts);
    const double a = hmm->r * neighbours(hmm);
    const double b = stationary(hmm, 0) * pow(hmm->sigma[0], 2) + stationary(hmm, 1) * pow(hmm->sigma[1], 2);
    for (int step = 0; step < TAP_STEPS; step++) /* (27) */
        follower->tap = fmax(-LARGEST_TAP, fmin(LARGEST_TAP, a / fmax(b - a * follower->tap, 1e-300)));
}
