/* The post-filter on a stream.
 *
 * g1 Y + g2 R is g2 X + (g1 - g2) Y, and each of the two gains is a short linear-phase filter. The network decides at
 * the end of each hop, from the frame that ends there, and the new filters fade in over the next hop.
 */
#include <math.h>
#include <stdatomic.h>
#include <string.h>

#include "dsp/band_filter.h"
#include "dsp/denormals.h"
#include "dsp/input.h"
#include "post/decider.h"

static const double SHORTEST_REACH = 0.0015, LONGEST_REACH = 0.008; /* seconds that the filters look ahead */

typedef struct {
    band_taps microphone, linear;
    float *tone; /* two hops of room tone: the one being played, and the start of the next */
    int delay;   /* of Y */
    float share; /* of X that Y has lately been */
    _Atomic float speaking;
} post_track;

struct rtsep_post {
    memory_pool pool;
    rtsep_post_config config;
    post_listener listener;
    network_state state;
    post_shaping shaping;
    band_design design;
    uint64_t position;
    int history, length;         /* of each buffer: the samples before the hop being filled, and all of them */
    float *microphones, *linear; /* [signals][microphones][length], both in the microphones' time */
    float *features, *floors, *decisions, *spectrum, *fade;
    float window_energy;
    post_track tracks[RTSEP_MOST_MICROPHONES];
};

rtsep_post *rtsep_post_create(const rtsep_post_config *config)
{
    const rtsep_post_frames *frames = &config->frames;
    const int tracks = frames->microphones, hop = frames->hop;
    const int reach = (int)fmin(config->latency, LONGEST_REACH * frames->rate);
    memory_pool pool = {0};
    rtsep_post *post = pool_take(&pool, 1, sizeof *post);
    if (!post)
        return NULL;
    post->config = *config;
    listener_init(&post->listener, &pool, frames);
    network_state_init(&post->state, &pool, frames, &config->network, 1);
    shaping_init(&post->shaping, &pool, &post->listener.frames, 1);
    band_design_init(&post->design, &pool, frames->size, frames->edges, frames->bands, reach, hop);
    post->history =
        round_up((int)fmax(config->longest_delay, config->latency) + band_history(&post->design), MAX_LANES);
    post->length = post->history + hop + MAX_LANES;
    post->microphones = pool_floats(&pool, (size_t)config->signals * tracks * post->length);
    post->linear = pool_floats(&pool, (size_t)config->signals * tracks * post->length);
    post->features = pool_floats(&pool, tracks * RTSEP_FEATURES * RTSEP_BAND_SLOTS);
    post->floors = pool_floats(&pool, tracks * RTSEP_BAND_SLOTS);
    post->decisions = pool_floats(&pool, tracks * config->network.decision.outputs * RTSEP_BAND_SLOTS);
    post->spectrum = pool_floats(&pool, 2 * rtsep_fft_stride(frames->size));
    post->fade = pool_floats(&pool, 2 * hop);
    post->window_energy = window_energy(frames);
    for (int t = 0; t < 2 * hop && !pool.failed; t++)
        post->fade[t] = (float)sin(M_PI_2 * (t + 0.5) / hop);
    for (post_track *track = post->tracks; track < post->tracks + tracks; track++) {
        band_taps_init(&track->microphone, &pool, &post->design, 0);
        band_taps_init(&track->linear, &pool, &post->design, 1);
        track->tone = pool_floats(&pool, 2 * hop);
    }
    return pool_hand_over(pool, &post->pool) ? post : NULL;
}

void rtsep_post_destroy(rtsep_post *post) { pool_release(post->pool); }

/* Samples of a track's Y that are known beyond the one being put out, as far as the filters reach. Below 0, the linear
 * stage is waiting for a late microphone, and Y comes only in time to decide by. */
static int known_ahead(const rtsep_post *post, const post_track *track)
{
    const int spare = post->config.latency - track->delay;
    return spare < post->design.reach ? spare : post->design.reach;
}

/* Where Y is not known yet, it is taken to be the same share of X as lately. That is exact while either one talker or
 * the others are silent. */
static void guess_ahead(const rtsep_post *post, const post_track *track, float *microphone, float *linear)
{
    const int known = known_ahead(post, track), centre = post->design.taps - 1 - post->design.reach;
    for (int tap = known < 0 ? 0 : centre + known + 1; tap < post->design.taps; tap++)
        microphone[tap] += track->share * linear[tap], linear[tap] = 0;
}

void rtsep_post_set_delay(rtsep_post *post, int k, int delay)
{
    post_track *track = &post->tracks[k];
    track->delay = delay;
    const int known = known_ahead(post, track);
    const double wanted = known < 0 ? INFINITY : fmax(known, SHORTEST_REACH * post->config.frames.rate);
    const int reach = (int)fmin(wanted, post->design.reach);
    band_limit_reach(&post->design, &track->microphone, reach);
    band_limit_reach(&post->design, &track->linear, reach);
    guess_ahead(post, track, track->microphone.old, track->linear.old);
    guess_ahead(post, track, track->microphone.fresh, track->linear.fresh);
}

void rtsep_post_speaking(const rtsep_post *post, float *speaking)
{
    for (int k = 0; k < post->config.frames.microphones; k++)
        speaking[k] = post->tracks[k].speaking;
}

static void draw_room_tone(rtsep_post *post, int k)
{
    const post_listener *listener = &post->listener;
    const int hop = listener->frames.hop;
    const uint32_t seed = (uint32_t)(post->position / hop) * RTSEP_MOST_MICROPHONES + k;
    float *tone = post->tracks[k].tone;
    memcpy(tone, tone + hop, hop * sizeof(float));
    memset(tone + hop, 0, hop * sizeof(float));
    memset(post->spectrum, 0, 2 * listener->fft.stride * sizeof(float));
    listener->kernels->bin_gains(&post->shaping, listener->tracks[k].microphone, listener->tracks[k].linear);
    listener->kernels->add_room_tone(&post->shaping, post->window_energy, seed, post->spectrum);
    fft_overlap_add(&listener->fft, post->spectrum, post->fade, 0, tone, 2 * hop);
}

static float share_of(float part, float whole) { return fmaxf(0, fminf(part / (whole + 1e-30f), 1)); }

/* A track whose Y comes too late has only gains on X, which give each band the share that Y had in the last frame. */
static void set_filters(rtsep_post *post, int k, const float *gains)
{
    post_track *track = &post->tracks[k];
    const track_senses *heard = &post->listener.tracks[k];
    float of_x[RTSEP_BAND_SLOTS], of_y[RTSEP_BAND_SLOTS], both = 0, all = 0;
    for (int b = 0; b < RTSEP_BAND_SLOTS; b++) {
        const float y_times_x = heard->sums[Y_POWER][b] + heard->sums[Y_TIMES_R][b];
        of_x[b] = gains[RTSEP_BAND_SLOTS + b], of_y[b] = gains[b] - of_x[b];
        if (known_ahead(post, track) < 0)
            of_x[b] += of_y[b] * share_of(y_times_x, heard->sums[X_POWER][b]), of_y[b] = 0;
        both += y_times_x, all += heard->sums[X_POWER][b];
    }
    track->share = share_of(both, all);
    band_set_gains(&post->design, &track->microphone, of_x);
    band_set_gains(&post->design, &track->linear, of_y);
    guess_ahead(post, track, track->microphone.fresh, track->linear.fresh);
}

/* R is made of the other tracks, so where their talkers are heard it is bleed. In a long overlap the network can come
 * to doubt that, because it never hears either talker alone. */
static void withhold_bleed(const rtsep_post *post, int k, const float *speaking, float *of_r)
{
    const track_senses *heard = post->listener.tracks;
    for (int b = 0; b < RTSEP_BAND_SLOTS; b++) {
        float spoken = 0, all = 0;
        for (int j = 0; j < post->config.frames.microphones; j++)
            spoken += j == k ? 0 : speaking[j] * heard[j].sums[RECENT_Y][b], all += heard[j].sums[RECENT_Y][b];
        of_r[b] *= 1 - share_of(spoken, all);
    }
}

static void decide(rtsep_post *post)
{
    const rtsep_post_config *config = &post->config;
    const int tracks = config->frames.microphones;
    const int start = post->history + config->frames.hop - config->frames.size - config->latency;
    float speaking[RTSEP_MOST_MICROPHONES];
    for (int k = 0; k < tracks; k++)
        listener_take(&post->listener, k, post->microphones + k * post->length, post->linear + k * post->length,
                      start + known_ahead(post, &post->tracks[k]), post->length);
    listener_sum(&post->listener);
    listener_describe(&post->listener, post->features, post->floors);
    post->listener.kernels->run_network(&config->network, &post->state, 1, tracks, post->features, post->floors,
                                        post->decisions, speaking);
    for (int k = 0; k < tracks; k++) {
        post->tracks[k].speaking = speaking[k];
        if (config->linear)
            continue;
        float *decisions = post->decisions + k * config->network.decision.outputs * RTSEP_BAND_SLOTS;
        withhold_bleed(post, k, speaking, decisions + RTSEP_BAND_SLOTS);
        set_filters(post, k, post->shaping.decisions = decisions);
        draw_room_tone(post, k);
    }
}

/* The HOP samples of one buffer's output that start `offset` samples into the hop. */
static void render(const rtsep_post *post, int buffer, int offset, float out[HOP])
{
    const rtsep_post_config *config = &post->config;
    const post_track *track = &post->tracks[buffer % config->frames.microphones];
    const ptrdiff_t now = (ptrdiff_t)buffer * post->length + post->history + offset - config->latency;
    const float *microphone = post->microphones + now, *linear = post->linear + now;
    if (config->linear) {
        memcpy(out, linear, HOP * sizeof(float));
    } else {
        for (int t = 0; t < HOP; t++)
            out[t] = buffer < config->frames.microphones ? track->tone[offset + t] : 0;
        band_apply(&post->design, &track->microphone, microphone + post->design.reach, offset, out);
        band_apply(&post->design, &track->linear, linear + post->design.reach, offset, out);
    }
    for (int t = 0; t < HOP && config->remainder; t++)
        out[t] = (1 - config->remainder) * out[t] + config->remainder * microphone[t];
}

/* Y starts as X, so that a delay that shrinks leaves no gap. */
static void process_within_hop(rtsep_post *post, const float *microphones, const float *linear, float *out, int count)
{
    const int hop = post->config.frames.hop, width = post->config.signals * post->config.frames.microphones;
    const int offset = (int)(post->position % hop);
    for (ptrdiff_t k = 0; k < width; k++) {
        float *x = post->microphones + k * post->length + post->history + offset;
        float *y = post->linear + k * post->length + post->history + offset, rendered[HOP];
        for (int t = 0; t < count; t++)
            x[t] = y[t] = microphones[t * width + k];
        for (int t = 0; t < count; t++)
            y[t - post->tracks[k % post->config.frames.microphones].delay] = linear[t * width + k];
        render(post, (int)k, offset / HOP * HOP, rendered);
        for (int t = 0; t < count; t++)
            out[t * width + k] = rendered[offset % HOP + t];
    }
    post->position += count;
    if (offset + count < hop)
        return;
    decide(post);
    for (ptrdiff_t at = 0; at < width * post->length; at += post->length) {
        memmove(post->microphones + at, post->microphones + at + hop, post->history * sizeof(float));
        memmove(post->linear + at, post->linear + at + hop, post->history * sizeof(float));
    }
}

void rtsep_post_process(rtsep_post *post, const float *microphones, const float *linear, float *out, size_t frames)
{
    const uint64_t mode = flush_denormals();
    const size_t width = post->config.signals * post->config.frames.microphones;
    for (size_t done = 0, count; done < frames; done += count) {
        count = left_in_hop(post->position, frames - done);
        process_within_hop(post, microphones + done * width, linear + done * width, out + done * width, (int)count);
    }
    set_float_mode(mode);
}
