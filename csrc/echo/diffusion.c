#include "echo/diffusion.h"

static const double SPACING = 0.25, HMM_MEMORY = 1, NOISE_MEMORY = 0.005; /* seconds */
static const float CERTAINTY = 0.35f;                                     /* of the doubt that a whole step removes */
static const float BOLDEST = 1.6f;    /* step. The combination divides it by the nodes, and their inputs seldom agree */
static const float POWER_KEEP = 0.9f; /* for a block of 16 ms */
static const float FALLBACK = 0.4f;   /* gamma_0 over gamma_max, as in the paper */

void diffusion_source_init(diffusion_source *nodes, memory_pool *pool, const rtsep_echo_config *config)
{
    const int taps = config->partitions * config->block, spacing = (int)(SPACING * config->rate);
    *nodes = (diffusion_source){
        .nodes = config->nodes,
        .taps = taps,
        .references = config->references,
        .block = config->block,
        .spacing = spacing,
        .past = (config->nodes - 1) * spacing + taps + 1,
        .stride = taps + HOP,
        .z = pool_floats(pool, (size_t)config->nodes * config->references * (taps + HOP) + 1),
    };
    for (int r = 0; r < config->references; r++)
        nodes->played[r] = pool_floats(pool, nodes->past + config->block);
}

void diffusion_source_silence(diffusion_source *nodes)
{
    for (int r = 0; r < nodes->references; r++)
        memset(nodes->played[r], 0, nodes->past * sizeof(float));
}

/* (28) */
static void decorrelate(float *restrict out, const float *restrict in, float tap, int count)
{
    for (int t = 0; t < count; t++)
        out[t] = in[t] - tap * in[t - 1];
}

/* The whole of each row is filtered anew, so that the inputs and the desired signal always have the same tap. */
void diffusion_source_take_hop(diffusion_source *nodes, const echo_source *source, int offset)
{
    for (int r = 0; r < nodes->references; r++) {
        float *hop = nodes->played[r] + nodes->past + offset;
        memcpy(hop, echo_source_input(source, r) + offset, HOP * sizeof(float));
        for (int k = 0; k < nodes->nodes; k++)
            decorrelate(nodes->z + (size_t)(k * nodes->references + r) * nodes->stride,
                        hop - k * nodes->spacing - nodes->taps, nodes->tap, nodes->stride);
        const float *newest = nodes->z + (size_t)r * nodes->stride + nodes->taps;
        nodes->power += source->kernels->dot(newest, newest, HOP);
    }
}

static void follow_mean(float *mean, float *sum, const echo_source *source)
{
    *mean += (1 - paced(source, POWER_KEEP)) * (*sum - *mean);
    *sum = 0;
}

void diffusion_source_advance(diffusion_source *nodes, const echo_source *source)
{
    const double keep = exp(-BLOCK_SECONDS * source->pace / HMM_MEMORY / nodes->references);
    for (int r = 0; r < nodes->references; r++) {
        if (source->decorrelate)
            hmm_follow(&nodes->hmm, nodes->played[r] + nodes->past, nodes->block, keep);
        memmove(nodes->played[r], nodes->played[r] + nodes->block, nodes->past * sizeof(float));
    }
    nodes->tap = (float)nodes->hmm.tap;
    follow_mean(&nodes->heard, &nodes->power, source);
}

void diffusion_target_init(diffusion_target *target, memory_pool *pool, const diffusion_source *nodes)
{
    *target = (diffusion_target){.samples = pool_floats(pool, nodes->past - nodes->taps + nodes->block)};
}

void diffusion_target_take_hop(diffusion_target *target, const diffusion_source *nodes, const float *block, int offset)
{
    float *hop = target->samples + nodes->past - nodes->taps + offset;
    memcpy(hop, block + offset, HOP * sizeof(float));
    for (int k = 0; k < nodes->nodes; k++)
        decorrelate(target->dz[k], hop - k * nodes->spacing, nodes->tap, HOP);
    for (int t = 0; t < HOP; t++)
        target->power += target->dz[0][t] * target->dz[0][t];
}

void diffusion_target_advance(diffusion_target *target, const diffusion_source *nodes, const echo_source *source)
{
    memmove(target->samples, target->samples + nodes->block, (nodes->past - nodes->taps) * sizeof(float));
    target->age += target->age < nodes->past ? nodes->block : 0;
    follow_mean(&target->heard, &target->power, source);
}

/* A room's echo decays, so early lags are less certain than late ones. From the oldest on, each group has half of the
 * lags that are left, and twice the variance of the group before. */
static void group_lags(diffusion_hop *hop)
{
    int sum = 0;
    for (int g = 0; g < LAG_GROUPS; g++) {
        hop->edges[g + 1] = hop->taps - (g + 1 < LAG_GROUPS ? round_up(hop->taps >> (g + 1), MAX_LANES) : 0);
        sum += (hop->edges[g + 1] - hop->edges[g]) << g;
    }
    for (int g = 0; g < LAG_GROUPS; g++)
        hop->shares[g] = (float)(hop->taps << g) / (float)sum;
}

void diffusion_init(diffusion_network *network, memory_pool *pool, const diffusion_source *nodes,
                    const echo_source *source, float caution)
{
    *network = (diffusion_network){
        .hop.nodes = nodes->nodes,
        .hop.references = nodes->references,
        .hop.taps = nodes->taps,
        .hop.stride = nodes->stride,
        .hop.z = nodes->z,
        .hop.weights = pool_floats(pool, (size_t)nodes->references * nodes->taps),
        .hop.noise_pace = (float)(BLOCK_SECONDS * source->pace / nodes->block / NOISE_MEMORY),
        .hop.noise_weight = caution,
        .hop.boldness = fminf((float)nodes->nodes, BOLDEST),
        .hop.certainty = CERTAINTY,
        .hop.gamma = FALLBACK * source->leak,
        .hop.gamma_max = source->leak,
    };
    group_lags(&network->hop);
}

static size_t weight_bytes(const diffusion_hop *hop) { return sizeof(float) * hop->references * hop->taps; }

void diffusion_restart(diffusion_network *network)
{
    memset(network->hop.weights, 0, weight_bytes(&network->hop));
    memset(network->hop.noise, 0, sizeof network->hop.noise);
    network->hop.doubt = network->power = network->missed = 0;
}

void diffusion_take_over(diffusion_network *to, const diffusion_network *from, float inherited_doubt)
{
    memcpy(to->hop.weights, from->hop.weights, weight_bytes(&to->hop));
    memcpy(to->hop.noise, from->hop.noise, sizeof to->hop.noise);
    to->hop.doubt = fmaxf(to->hop.doubt, inherited_doubt * from->hop.doubt);
}

void diffusion_learn_hop(diffusion_network *network, const diffusion_target *target, const diffusion_source *nodes,
                         const echo_source *source)
{
    network->hop.dz = target->dz;
    network->hop.ready = 1 + target->age / nodes->spacing;
    source->kernels->diffuse_hop(&network->hop);
    network->power += HOP * network->hop.noise[0];
}

void diffusion_reconsider(diffusion_network *network, const diffusion_target *target, const diffusion_source *nodes,
                          const echo_source *source, float wander, float least, float most)
{
    diffusion_hop *hop = &network->hop;
    follow_mean(&network->missed, &network->power, source);
    const float size = source->kernels->dot(hop->weights, hop->weights, hop->references * hop->taps);
    const float played = nodes->heard / (float)hop->references + SILENCE;
    hop->doubt = fmaxf(hop->doubt + wander * source->pace * size, least * network->missed / played);
    hop->doubt = fminf(hop->doubt, most * target->heard / played);
}

void diffusion_transform(const diffusion_network *network, const echo_source *source, int reference, float *spectra)
{
    const float *lag = network->hop.weights + (size_t)(reference + 1) * network->hop.taps - 1;
    float *frame = source->fft.frame;
    for (int p = 0; p < source->partitions; p++, lag -= source->block) {
        for (int t = 0; t < source->block; t++)
            frame[t] = lag[-t], frame[source->block + t] = 0;
        fft_forward(&source->fft, frame, spectra + (size_t)p * 2 * source->fft.stride);
    }
}
