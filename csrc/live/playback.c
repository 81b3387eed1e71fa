/* An output with its own clock reads a margin behind the newest frame. While its reserve stays near that margin, the
 * samples are played as they are. When the clocks have drifted further, it reads between them, slightly faster or
 * slower in proportion to the excess, so that neither a gap nor a growing delay comes of it.
 */
#include "live/playback.h"

#include <math.h>
#include <string.h>

static const double LEAST = 2. / 3, MOST = 2; /* margins of reserve, between which nothing is steered */
static const double STALE = 4;                /* margins of reserve, from which the excess is skipped */
static const double AVERAGING = 2;            /* seconds over which the reserve is judged */
static const double RECOVERY = 8;             /* seconds; four times the averaging damps the loop critically */
static const double FASTEST = 1e-3;           /* change of speed: under two cents of pitch */

void playback_init(playback *playing, memory_pool *pool, const rtsep_live_output *output, int tracks, double rate)
{
    const size_t count = (size_t)output->channels * tracks;
    float *gains = pool_floats(pool, count);
    if (gains)
        memcpy(gains, output->gains, count * sizeof *gains);
    *playing = (playback){.output = {output->channels, gains, output->margin}, .tracks = tracks, .rate = rate};
    for (int k = 0; k < tracks && output->margin; k++)
        delay_line_init(&playing->lines[k], pool, (int)(STALE * output->margin + rate));
}

static void mix(const playback *playing, const float *tracks, float *channels)
{
    const float *gain = playing->output.gains;
    for (int c = 0; c < playing->output.channels; c++) {
        float sum = 0;
        for (int k = 0; k < playing->tracks; k++)
            sum += *gain++ * tracks[k];
        channels[c] = sum;
    }
}

void playback_put(playback *playing, const float *tracks, int count, float *out)
{
    if (playing->output.margin)
        for (int k = 0; k < playing->tracks; k++)
            delay_line_write(&playing->lines[k], tracks + k, playing->tracks, count);
    else
        for (int t = 0; t < count; t++)
            mix(playing, tracks + t * playing->tracks, out + t * playing->output.channels);
}

static double steered_speed(playback *playing, double reserve, int count)
{
    const double margin = playing->output.margin;
    playing->reserve += (reserve - playing->reserve) * fmin(1, count / (AVERAGING * playing->rate));
    const double excess = playing->reserve - fmin(fmax(playing->reserve, LEAST * margin), MOST * margin);
    return 1 + fmin(fmax(excess / (RECOVERY * playing->rate), -FASTEST), FASTEST);
}

bool playback_get(playback *playing, float *out, int count)
{
    const int margin = playing->output.margin;
    const double readable = (double)(playing->lines[playing->tracks - 1].written - DELAY_REACH - 1);
    const double reserve = readable - playing->position - count;
    const bool broke = playing->flowing && (reserve < FASTEST * count || reserve > STALE * margin);
    if (broke || !playing->flowing) {
        playing->flowing = reserve >= margin;
        if (!playing->flowing) {
            memset(out, 0, (size_t)count * playing->output.channels * sizeof *out);
            return !broke;
        }
        playing->position = readable - count - margin;
        playing->reserve = margin;
    }
    const double speed = steered_speed(playing, readable - playing->position - count, count);
    for (int t = 0; t < count; t++, playing->position += speed) {
        float tracks[RTSEP_MOST_MICROPHONES] = {0};
        for (int k = 0; k < playing->tracks; k++)
            tracks[k] = delay_line_read(&playing->lines[k], playing->position);
        mix(playing, tracks, out + t * playing->output.channels);
    }
    playing->sounded += count;
    return !broke;
}
