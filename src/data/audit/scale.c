/* A whole set on the wrong scale. A darker or lighter set is correct input, so only what no
 * lighting explains is refused. */
#include "base/arena.h"
#include "base/memory.h"
#include "data/audit/checks.h"

#include <math.h>

#define HOW_PIXELS_ARE_READ "8 and 16 bits are divided by 255 and 65535, and floating point by 1"

enum { OTHER_SCALE = 12 }; /* a factor just short of that between 12 and 16 bits */

/* A set's sampled values as read, over all channels. */
typedef struct {
    double low, high, reach; /* the last: the farthest from 0 */
    double mean, std;
    bool is_signed; /* much of it lies well below 0 */
} Spread;

static double share_outside(const PixelSample *sample, int channel, double low, double high) {
    const double *values = sample->values + (size_t)channel * sample->pixels;
    double outside = 0;
    for (int i = 0; i < sample->pixels; i++)
        outside += values[i] < low || values[i] > high;
    return outside / sample->pixels;
}

static double share_of_all_outside(const PixelSample *sample, double low, double high) {
    double share = 0;
    for (int c = 0; c < sample->channels; c++)
        share += share_outside(sample, c, low, high) / sample->channels;
    return share;
}

static Spread spread_of(const PixelSample *sample) {
    Spread spread = {.low = INFINITY, .high = -INFINITY};
    for (int c = 0; c < sample->channels; c++) {
        ChannelSummary channel = sample->summaries[c];
        spread.low = fmin(spread.low, channel.low);
        spread.high = fmax(spread.high, channel.high);
        spread.mean += channel.mean / sample->channels;
        spread.std += channel.std / sample->channels;
    }
    spread.reach = fmax(spread.high, -spread.low);
    spread.is_signed = share_of_all_outside(sample, -spread.reach / 10, INFINITY) > 0.2;
    return spread;
}

/* The largest values of a set of stars or cells are rare, so they are not left to the sample. */
static double reach_of(const AuditedSet *of, Spread spread) {
    if (is_all_8_bits(of)) /* a fixed scale, unless it holds only 0 and 1 */
        return spread.high > 1.5 / UINT8_MAX || spread.std == 0 ? 1 : spread.high;
    double reach = 0;
    for (int i = 0; i < of->set->count; i++)
        reach = fmax(reach, fmaxf(traits_at(of, i)->high, -traits_at(of, i)->low));
    return reach;
}

static bool has_another_training_source(const AuditedSet *of) {
    return of->train && of->train->source != of->source;
}

Verdict sets_on_two_scales(const AuditedSet *of, Error *finding) {
    if (!has_another_training_source(of) || (is_all_8_bits(of) && is_all_8_bits(of->train)))
        return SOUND;
    Spread a = spread_of(&of->train->sample), b = spread_of(&of->sample);
    if (a.std == 0 || b.std == 0)
        return SOUND;
    double reach_a = reach_of(of->train, a), reach_b = reach_of(of, b);
    /* The sample must agree, or one hot pixel would pass for a scale. */
    bool sizes_differ = (reach_a > OTHER_SCALE * reach_b && a.reach > OTHER_SCALE * b.reach) ||
                        (reach_b > OTHER_SCALE * reach_a && b.reach > OTHER_SCALE * a.reach);
    bool ranges_differ =
        min_int(of->set->count, of->train->set->count) >= 8 &&
        ((a.is_signed && b.low >= 0) || (b.is_signed && a.low >= 0) ||
         (reach_a <= 1 && a.high > 0.5 && share_of_all_outside(&of->sample, -2, 2) > 0.2));
    if (!sizes_differ && !ranges_differ)
        return SOUND;
    return FOUND(WRONG, finding,
                 "the two sets disagree: the values of data.train, %s, lie from %.3g to %.3g, and "
                 "those of data.val, %s, from %.3g to %.3g, as " HOW_PIXELS_ARE_READ
                 "; save both sets on one scale",
                 of->train->source->path, a.low, a.high, of->source->path, b.low, b.high);
}

/* Less light lowers the std with the mean, but a negative keeps it. */
Verdict one_set_is_inverted(const AuditedSet *of, Error *finding) {
    if (!has_another_training_source(of))
        return SOUND;
    Spread a = spread_of(&of->train->sample), b = spread_of(&of->sample);
    double wider = fmax(a.std, b.std), white = fmax(a.high, b.high);
    /* By chance, the means of 32 images are at most about a quarter of a std apart. */
    double too_far_apart = (min_int(of->set->count, of->train->set->count) >= 32 ? 1 : 4) * wider;
    if (fabs(a.mean - b.mean) <= too_far_apart || fmin(a.std, b.std) <= 0.8 * wider ||
        fabs(a.mean + b.mean - white - fmin(fmin(a.low, b.low), 0)) > 0.15 * white)
        return SOUND;
    return FOUND(DOUBTFUL, finding,
                 "the values of %s have a mean of %.2f, and those of %s of %.2f, as if one set "
                 "were inverted; if so, save both alike",
                 of->train->source->path, a.mean, of->source->path, b.mean);
}

static int count_grey(const AuditedSet *of) {
    int count = 0;
    for (int i = 0; i < of->set->count; i++)
        count += facts_at(of, i)->shape.channels == 1;
    return count;
}

/* Grey is repeated to fill the channels, so the shapes alone do not give this away. */
Verdict only_one_set_is_grey(const AuditedSet *of, Error *finding) {
    if (!has_another_training_source(of))
        return SOUND;
    bool is_grey = count_grey(of) == of->set->count;
    const AuditedSet *grey = is_grey ? of : of->train, *other = is_grey ? of->train : of;
    if (count_grey(grey) < grey->set->count || 2 * count_grey(other) > other->set->count)
        return SOUND;
    return FOUND(DOUBTFUL, finding,
                 "all %d images of %s are stored as grey, and %d of the %d in %s as colour; unless "
                 "you mean to score that change, save both sets alike",
                 grey->set->count, grey->source->path, other->set->count - count_grey(other),
                 other->set->count, other->source->path);
}

static double for_channel(const Numbers *numbers, int channel) {
    return numbers->values[channel % numbers->count];
}

/* data.mean and data.std over all channels, and what they make of a set. */
typedef struct {
    double mean, std;
    double net_low, net_high;
    double far_share; /* beyond ±6: at most 1/36 under the set's own mean and std (Chebyshev) */
} Normalisation;

static Normalisation normalisation_of(const AuditedSet *of) {
    Normalisation given = {.net_low = INFINITY, .net_high = -INFINITY};
    int channels = of->sample.channels;
    for (int c = 0; c < channels; c++) {
        double mean = for_channel(&of->data->config->mean, c);
        double std = for_channel(&of->data->config->std, c);
        ChannelSummary channel = of->sample.summaries[c];
        given.mean += fabs(mean) / channels;
        /* Measuring gives a constant channel a std of 1, which says nothing of the scale. */
        given.std += std == 1 && channel.std == 0 ? 0 : std / channels;
        given.net_low = fmin(given.net_low, (channel.low - mean) / std);
        given.net_high = fmax(given.net_high, (channel.high - mean) / std);
        given.far_share += share_outside(&of->sample, c, mean - 6 * std, mean + 6 * std) / channels;
    }
    return given;
}

Verdict unfit_mean_and_std(const AuditedSet *of, Error *finding) {
    if (of->is_for_pack || of->train) /* the training set speaks for both */
        return SOUND;
    Spread own = spread_of(&of->sample);
    Normalisation given = normalisation_of(of);
    bool is_far = given.far_share > 0.05;
    bool are_too_large =
        own.std > 0 && given.mean + 2 * given.std > OTHER_SCALE * reach_of(of, own);
    bool are_too_small = is_far && own.reach > OTHER_SCALE * (given.mean + given.std);
    /* As values from −1 to 1 are under ImageNet's mean and std. */
    bool expects_no_sign = own.is_signed && given.mean > given.std / 2 &&
                           given.mean - fabs(own.mean) > 0.75 * given.std;
    bool leaves_values_raw = given.mean == 0 && given.std <= 1 + 1e-9;
    /* Then only what the model was trained on tells its scale. */
    ValueRange trained = of->data->config->history.range;
    double trained_reach = fmax(trained.high, -trained.low);
    bool is_unlike_training = leaves_values_raw && of->set == &of->data->val && trained.depths &&
                              own.std > 0 &&
                              (own.reach > OTHER_SCALE * trained_reach ||
                               trained_reach > OTHER_SCALE * reach_of(of, own));
    if (!is_far && !are_too_large && !expects_no_sign && !is_unlike_training)
        return SOUND;
    bool is_wrong =
        leaves_values_raw ? is_unlike_training : are_too_large || are_too_small || expects_no_sign;
    const char *cause = arena_text(
        "%s reaches the net as values from %.3g to %.3g, where about -2 to 2 is usual. "
        "Before data.mean and data.std they lie from %.3g to %.3g, as " HOW_PIXELS_ARE_READ,
        of->source->path, given.net_low, given.net_high, own.low, own.high);
    Verdict verdict = is_wrong ? WRONG : DOUBTFUL;
    if (of->set == &of->data->val)
        return FOUND(verdict, finding, "%s; save the images as the model's training images were",
                     cause);
    return FOUND(verdict, finding, "%s; rescale the images, or set data.mean=%.3g data.std=%.3g",
                 cause, own.mean, own.std > 0 ? own.std : 1);
}
