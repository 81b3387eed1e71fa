/* Drives the C core without Python, for ThreadSanitizer and for other processors under emulation.
 *
 * Each stage first gets audio whose right result is known, so that a wrong kernel shows. Then a thread for each device
 * runs the live callbacks, while another does all that Python's threads do.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "echo/hmm.h"
#include "made_up.h"
#include "rtsep/kernels.h"

enum { MICROPHONES = 4, PARTITION = 128, TAPS = 1024, PAIR_DELAY = 32, FRAMES = 3 * RATE };
enum { ROW = 20, SIDE_BY_SIDE = 4 }; /* samples between microphones */

static void check_transform(int size)
{
    const int stride = rtsep_fft_stride(size);
    float *x = malloc(3 * size * sizeof *x), *window = x + size, *back = window + size,
          *bins = malloc(2 * stride * sizeof *x);
    for (int t = 0; t < size; t++)
        x[t] = noise(t + 1), window[t] = 1;
    rtsep_fft *fft = rtsep_fft_create(size);
    const rtsep_framing framing = {window, 0, size, 1};
    rtsep_analyse(fft, &framing, x, size, bins);
    for (int f = 0; f <= size / 2; f += 7) {
        double re = 0, im = 0;
        for (int t = 0; t < size; t++)
            re += x[t] * cos(2 * M_PI * f * t / size), im -= x[t] * sin(2 * M_PI * f * t / size);
        CHECK(hypot(bins[f] - re, bins[stride + f] - im) < 1e-3);
    }
    rtsep_synthesise(fft, &framing, bins, back, size);
    for (int t = 0; t < size; t++)
        CHECK(fabsf(back[t] - x[t]) < 1e-5f);
    rtsep_fft_destroy(fft), free(x), free(bins);
}

/* Two sources that take turns being loud, mixed through one tap each way. */
static void check_adf(void)
{
    const rtsep_engine_config config = {RATE, 2, 1, 32, 16, {32, 16, PARTITION, 2048, PARTITION}};
    const rtsep_adf_config adf = {32, 2, 512, 1, 512, 15, 0.005, 3, 2.4, 6, 100, 0, 1e5, 1e5, 400, 3e4, 900, false};
    rtsep_post *post = made_up_post(2, true, UNDECIDED);
    rtsep_engine *engine = rtsep_engine_create(&config, &adf, post);
    static float audio[FRAMES][2], sources[FRAMES][2];
    for (int t = 5; t < FRAMES; t++)
        for (int k = 0; k < 2; k++) {
            sources[t][k] = noise(2 * t + k) * (t / 3000 % 2 == k ? 1 : 0.1f);
            audio[t][k] = sources[t][k] + 0.5f * sources[t - 5][1 - k];
        }
    rtsep_engine_process(engine, *audio, *audio, FRAMES);
    float filters[2][32];
    double gamma[2], mu[2];
    rtsep_engine_read_adf(engine, *filters, gamma, mu);
    CHECK(fabsf(filters[0][7] - 0.5f) < 0.05f && fabsf(filters[1][7] - 0.5f) < 0.05f);
    rtsep_engine_destroy(engine), rtsep_post_destroy(post);
}

static rtsep_echo *make_echo(int nodes)
{
    static const int32_t edges[] = {0, 8, 32, 129};
    const rtsep_network network = made_up_echo_network();
    const rtsep_suppressor_config suppressor = {48, 256, 3, 3, edges, &network};
    return rtsep_echo_create(
        &(rtsep_echo_config){MICROPHONES, 1, 1, 256, 2, 1000, RATE, nodes, true, nodes ? 1e-4 : 0, RATE, suppressor});
}

/* Neighbouring samples are correlated by 0.4, for which equation (27) settles at 0.5. The level jumps tenfold. */
static void check_hmm(void)
{
    hmm_follower follower = {0};
    for (int start = 0; start < FRAMES; start += TURN / 4) {
        float block[1 + TURN / 4];
        for (int t = 0; t <= TURN / 4; t++)
            block[t] = ((start + t) / 300 % 2 ? 10 : 1) * (noise(start + t + 2) + 0.5f * noise(start + t + 1));
        hmm_follow(&follower, block + 1, TURN / 4, 0.9);
    }
    CHECK(fabs(follower.tap - 0.5) < 0.05);
    CHECK(fabs(follower.model.sigma[1] / follower.model.sigma[0] - 10) < 1);
    /* Without hindsight some outliers pass for brief visits, so transitions are counted a few times too often. */
    CHECK(300 * follower.model.leave[0] > 0.7 && 300 * follower.model.leave[0] < 4);
}

static void check_echo(int nodes)
{
    rtsep_echo *echo = make_echo(nodes);
    for (int t = 40; t < FRAMES; t++) {
        float far = noise(t), frame[MICROPHONES];
        for (int k = 0; k < MICROPHONES; k++)
            frame[k] = (0.5f - 0.3f * k) * noise(t - 30 + 7 * k);
        rtsep_echo_process(echo, frame, &far, frame, 1);
        for (int k = 0; k < MICROPHONES; k++)
            CHECK(t < FRAMES - 1000 || fabsf(frame[k]) < 0.005f);
    }
    rtsep_echo_destroy(echo);
}

enum { POST_FRAMES = RATE / 2 };
static float heard[POST_FRAMES][MICROPHONES], clean[POST_FRAMES][MICROPHONES];

/* Returns the first talker's probability of speaking. */
static float post_filter(const float *decisions, int block, float out[][MICROPHONES])
{
    float speaking[MICROPHONES];
    rtsep_post *post = made_up_post(MICROPHONES, false, decisions);
    for (int t = 0; t < POST_FRAMES; t += block)
        rtsep_post_process(post, heard[t], clean[t], out[t], block);
    rtsep_post_speaking(post, speaking);
    rtsep_post_destroy(post);
    return speaking[0];
}

static float worst_error(float truth[][MICROPHONES], float out[][MICROPHONES], int late)
{
    float worst = 0;
    for (int t = POST_FRAMES / 2; t < POST_FRAMES; t++)
        for (int k = 0; k < MICROPHONES; k++) {
            CHECK(isfinite(out[t][k]));
            worst = fmaxf(worst, fabsf(out[t][k] - truth[t - late][k]));
        }
    return worst;
}

/* Gains at their ends give back an input. Between them, neither the block size nor the instruction set matters. */
static void check_post(bool first_set)
{
    static float out[POST_FRAMES][MICROPHONES], again[POST_FRAMES][MICROPHONES], first[POST_FRAMES][MICROPHONES];
    for (int t = 0; t < POST_FRAMES; t++)
        for (int k = 0; k < MICROPHONES; k++)
            heard[t][k] = microphone(k, MICROPHONES, ROW, t), clean[t][k] = voice(k, MICROPHONES, t);
    post_filter(WHOLE_MICROPHONE, POST_FRAMES, out);
    CHECK(worst_error(heard, out, LATENCY) < 1e-3f);
    post_filter(LINEAR_OUTPUT, POST_FRAMES, out);
    CHECK(worst_error(clean, out, LATENCY) < 1e-3f);
    const float speaking = post_filter(UNDECIDED, POST_FRAMES, out);
    CHECK(speaking > 0 && speaking < 1 && worst_error(heard, out, LATENCY) > 0.05f);
    CHECK(post_filter(UNDECIDED, 25, again) == speaking && !memcmp(out, again, sizeof out));
    if (first_set)
        memcpy(first, out, sizeof out);
    CHECK(worst_error(first, out, 0) < 2e-3f);
}

static rtsep_engine *make_engine(int microphones, rtsep_post *post)
{
    const rtsep_pair_config pair = {TAPS, PAIR_DELAY, PARTITION, 512, 2 * PARTITION};
    return rtsep_engine_create(&(rtsep_engine_config){RATE, microphones, 1, TAPS, 40, pair}, NULL, post);
}

/* In the last round of turns, the cross filters take 10 dB off every microphone's bleed. */
static void check_tracker(void)
{
    enum { ROUND = MICROPHONES * TURN, ROUNDS = 3 };
    rtsep_post *post = made_up_post(MICROPHONES, true, UNDECIDED);
    rtsep_engine *engine = make_engine(MICROPHONES, post);
    double before[MICROPHONES] = {0}, after[MICROPHONES] = {0};
    for (int start = 0; start < ROUNDS * ROUND; start += TURN) {
        static float audio[TURN][MICROPHONES];
        for (int t = 0; t < TURN; t++)
            for (int k = 0; k < MICROPHONES; k++)
                audio[t][k] = microphone(k, MICROPHONES, ROW, start + t);
        rtsep_engine_process(engine, *audio, *audio, TURN);
        for (int t = 0; t < TURN && start >= (ROUNDS - 1) * ROUND; t++)
            for (int k = 0; k < MICROPHONES; k++) {
                const float own = voice(k, MICROPHONES, start + t - LATENCY);
                before[k] += pow(microphone(k, MICROPHONES, ROW, start + t - LATENCY) - own, 2);
                after[k] += pow(audio[t][k] - own, 2);
            }
    }
    for (int k = 0; k < MICROPHONES; k++)
        CHECK(after[k] < 0.1 * before[k]);
    CHECK(!rtsep_engine_report(engine).resets);
    rtsep_engine_destroy(engine), rtsep_post_destroy(post);
}

static void check_stages(bool first_set)
{
    check_transform(192), check_transform(2048);
    check_post(first_set);
    check_adf();
    check_tracker();
    check_echo(0), check_echo(2), check_hmm();
}

/* ---- A live session: the first two microphones share input 0, and every other source has an input of its own. ---- */

enum { MARGIN = 500, LONGEST_BLOCK = 100, PLAYER = -1, REST = 200 /* microseconds */ };
static const float STEREO[2 * MICROPHONES] = {1, 0.5f, 0.5f, 0, 0, 0.5f, 0.5f, 1};
static rtsep_live_config session;
static rtsep_live *live;
static _Atomic bool finished;
static bool sounded; /* the output with a clock of its own */

static bool ahead(int device, uint32_t sent)
{
    rtsep_live_counts counts;
    rtsep_live_count(live, &counts);
    if (device == PLAYER)
        return sent > counts.frames;
    return device ? sent > counts.frames + 2000 : rtsep_ring_available(rtsep_live_record(live)) > 1000;
}

static void *run_device(void *number)
{
    const int device = (int)(intptr_t)number, spacing = session.microphones == 2 ? SIDE_BY_SIDE : ROW;
    float in[2 * LONGEST_BLOCK], out[2 * LONGEST_BLOCK];
    for (uint32_t sent = 0, frames = 1; !finished; sent += frames, frames = 1 + (frames * 7 + 3) % LONGEST_BLOCK) {
        while (ahead(device, sent) && !finished)
            usleep(REST);
        if (device == PLAYER) {
            rtsep_live_play(NULL, out, frames, NULL, 0, rtsep_live_player(live, 1));
            CHECK(fabsf(out[0]) < 10);
            sounded |= out[0] != 0;
            continue;
        }
        const int width = session.input_channels[device];
        for (uint32_t n = 0; n < frames * width; n++)
            in[n] = microphone(device ? device + 1 : (int)n % 2, session.microphones, spacing, sent + n / width);
        rtsep_live_capture(in, device ? NULL : out, frames, NULL, 0, rtsep_live_input(live, device));
    }
    return NULL;
}

/* Sends pure gains of 1 and -1 in turn, once the engine wants filters. Returns whether it sent any. */
static bool guide_pair(rtsep_engine *engine, int sent, uint64_t due)
{
    static float filters[4][TAPS], frame[2 * PARTITION + 2];
    if (!rtsep_ring_read(rtsep_engine_feed(engine), frame, 1) || !frame[2 * PARTITION])
        return false;
    filters[0][PAIR_DELAY] = filters[3][PAIR_DELAY] = sent % 2 ? 1 : -1;
    return rtsep_engine_send(engine, *filters, (int)frame[2 * PARTITION], due);
}

static void check_threads(int microphones, rtsep_echo *echo)
{
    const int sources = microphones + !!echo, inputs = sources - 1, width = sources + microphones + inputs;
    rtsep_post *post = made_up_post(microphones, false, UNDECIDED);
    session = (rtsep_live_config){
        .engine = make_engine(microphones, post),
        .echo = echo,
        .microphones = microphones,
        .references = !!echo,
        .inputs = inputs,
        .outputs = 2,
        .source = {{0, 0}, {0, 1}, {1, 0}, {2, 0}, {3, 0}},
        .input_channels = {2, 1, 1, 1},
        .output = {{2, STEREO, 0}, {2, STEREO, MARGIN}},
        .margin = inputs > 1 ? MARGIN : 0,
        .backlog = RATE,
        .rate = RATE,
    };
    live = rtsep_live_create(&session), finished = sounded = false;
    pthread_t threads[1 + RTSEP_MOST_SOURCES];
    for (intptr_t device = PLAYER; device < inputs; device++)
        pthread_create(&threads[device - PLAYER], NULL, run_device, (void *)device);

    int sent = 0;
    for (size_t done = 0, count; done < FRAMES; done += count) {
        float frames[PARTITION * 3 * RTSEP_MOST_SOURCES], speaking[MICROPHONES];
        if (!(count = rtsep_ring_read(rtsep_live_record(live), frames, PARTITION)))
            usleep(REST);
        for (size_t t = 0; t < count; t++) {
            const float *frame = frames + t * width, *tracks = frame + sources;
            CHECK(inputs > 1 || fabsf(frame[1] - microphone(1, 2, SIDE_BY_SIDE, (int)(done + t))) < 1e-6f);
            CHECK(fabsf(tracks[microphones - 1]) < 4);
        }
        sent += microphones == 2 && guide_pair(session.engine, sent, done);
        rtsep_post_speaking(post, speaking);
        CHECK(speaking[0] >= 0 && speaking[0] <= 1 && !rtsep_engine_report(session.engine).glitches);
        rtsep_live_bypass(live, done / 1000 % 2);
        if (done < 2 * RATE && done + count >= 2 * RATE)
            rtsep_engine_restart(session.engine);
        if (echo) {
            rtsep_live_steer(live, 1, &(rtsep_steering){.drift = done % 2 * 1e-4});
            rtsep_ring_read(rtsep_echo_feed(echo), frames, PARTITION);
            rtsep_echo_steer(echo, &(rtsep_steering){.drift = 1e-4});
        }
    }
    rtsep_live_finish(live, LATENCY);
    finished = true;
    for (int thread = 0; thread <= inputs; thread++)
        pthread_join(threads[thread], NULL);
    CHECK((microphones > 2 || sent > 10) && sounded && !rtsep_ring_lost(rtsep_live_record(live)));
    rtsep_live_destroy(live), rtsep_engine_destroy(session.engine), rtsep_post_destroy(post);
}

int main(void)
{
#ifndef __SANITIZE_THREAD__ /* these have one thread, and would take it a minute */
    for (int k = 0; rtsep_isa_available(k); k++) {
        CHECK(rtsep_isa_select(rtsep_isa_available(k)));
        check_stages(k == 0);
        printf("%s: passed\n", rtsep_isa());
    }
#else
    (void)check_stages;
#endif
    rtsep_echo *echo = make_echo(0);
    check_threads(2, NULL), check_threads(MICROPHONES, echo);
    rtsep_echo_destroy(echo);
    puts("threads: passed");
}
