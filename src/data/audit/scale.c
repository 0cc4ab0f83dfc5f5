/* A whole set on the wrong scale. A darker or lighter set is correct input, so only what no
 * lighting explains is refused. */
#include "data/scale.h"
#include "data/audit/audit.h"

#include <math.h>

#define HOW_PIXELS_ARE_READ "8 and 16 bits are divided by 255 and 65535, and floating point by 1"

enum { OTHER_SCALE = 12 }; /* a factor just short of that between 12 and 16 bits */

/* Whether much of it lies well below 0. */
static bool is_signed(const Sample *sample) {
    return sample_share_outside(sample, -sample->reach / 10, INFINITY) > 0.2;
}

/* The largest values of a set of stars or cells are rare, so they are not left to the sample. */
static double reach_of(const AuditedSet *of) {
    if (!of->kinds[DEEP].count) /* a fixed scale, unless it holds only 0 and 1 */
        return of->sample.high > 1.5 / UINT8_MAX || of->sample.std == 0 ? 1 : of->sample.high;
    ValueRange range = value_range_of(of->set);
    return fmax(fmax(range.high, -range.low), of->sample.reach);
}

void sets_on_two_scales(AuditedSet *of) {
    if (!of->train || (!of->kinds[DEEP].count && !of->train->kinds[DEEP].count))
        return;
    Sample a = of->train->sample, b = of->sample;
    double reach_a = reach_of(of->train), reach_b = reach_of(of);
    /* The sample must agree, or one hot pixel would pass for a scale. */
    bool sizes_differ = (reach_a > OTHER_SCALE * reach_b && a.reach > OTHER_SCALE * b.reach) ||
                        (reach_b > OTHER_SCALE * reach_a && b.reach > OTHER_SCALE * a.reach);
    bool ranges_differ =
        min_int(of->set->count, of->train->set->count) >= 8 &&
        ((is_signed(&a) && b.low >= 0) || (is_signed(&b) && a.low >= 0) ||
         (reach_a <= 1 && a.high > 0.5 && sample_share_outside(&of->sample, -2, 2) > 0.2));
    /* Values that go into the net as they are were prepared by the user's own code. That the two
     * sets then disagree is what `diagnose` is there to find. */
    const DataConfig *config = of->data->config;
    bool are_prepared = config->mean.values[0] == 0 && config->std.values[0] == 1;
    if (a.std > 0 && b.std > 0 && (sizes_differ || ranges_differ))
        audit_report(
            of, are_prepared && of->purpose == AUDIT_TO_SCORE ? DOUBTFUL : WRONG,
            "the two sets disagree: the values of data.train, %s, lie from %.3g to %.3g, and "
            "those of data.val, %s, from %.3g to %.3g, as " HOW_PIXELS_ARE_READ
            "; save both sets on one scale",
            of->train->path, a.low, a.high, of->path, b.low, b.high);
}

void sets_look_unalike(AuditedSet *of) {
    if (!of->train)
        return;
    Sample a = of->train->sample, b = of->sample;
    double wider = fmax(a.std, b.std), white = fmax(a.high, b.high);
    /* By chance, the means of 32 images are at most about a quarter of a std apart. */
    double too_far_apart = (min_int(of->set->count, of->train->set->count) >= 32 ? 1 : 4) * wider;
    /* Less light lowers the std with the mean, but a negative keeps it. */
    if (fabs(a.mean - b.mean) > too_far_apart && fmin(a.std, b.std) > 0.8 * wider &&
        fabs(a.mean + b.mean - white - fmin(fmin(a.low, b.low), 0)) <= 0.15 * white)
        audit_report(of, DOUBTFUL,
                     "the values of %s have a mean of %.2f, and those of %s of %.2f, as if one set "
                     "were inverted; if so, save both alike",
                     of->train->path, a.mean, of->path, b.mean);
    /* Grey is repeated to fill the channels, so the shapes alone do not give this away. */
    bool is_grey = of->kinds[GREY].count == of->set->count;
    const AuditedSet *grey = is_grey ? of : of->train, *other = is_grey ? of->train : of;
    int coloured = other->set->count - other->kinds[GREY].count;
    if (grey->kinds[GREY].count == grey->set->count && 2 * coloured >= other->set->count)
        audit_report(of, DOUBTFUL,
                     "all %d images of %s are stored as grey, and %d of the %d in %s as colour; "
                     "unless you mean to score that change, save both sets alike",
                     grey->set->count, grey->path, coloured, other->set->count, other->path);
}

void unfit_mean_and_std(AuditedSet *of) {
    bool is_val = of->set == &of->data->val;
    if (of->purpose == AUDIT_TO_PACK || (is_val && of->data->train.count))
        return; /* the first has no mean and std, and the training set speaks for the second */
    Sample own = of->sample;
    const DataConfig *config = of->data->config;
    double mean = 0, std = 0, net_low = INFINITY, net_high = -INFINITY; /* over all channels */
    double far_share = 0; /* beyond ±6: at most 1/36 under the set's own mean and std (Chebyshev) */
    for (int c = 0; c < own.channels; c++) {
        double centre = config->mean.values[c % config->mean.count];
        double unit = config->std.values[c % config->std.count];
        Sample channel = {1, own.pixels, .values = own.values + (size_t)c * own.pixels};
        double low = channel.values[0], high = channel.values[own.pixels - 1];
        mean += fabs(centre) / own.channels;
        /* Measuring gives a constant channel a std of 1, which says nothing of the scale. */
        std += unit == 1 && low == high ? 0 : unit / own.channels;
        net_low = fmin(net_low, (low - centre) / unit);
        net_high = fmax(net_high, (high - centre) / unit);
        far_share +=
            sample_share_outside(&channel, centre - 6 * unit, centre + 6 * unit) / own.channels;
    }
    bool is_far = far_share > 0.05;
    bool are_too_large = own.std > 0 && mean + 2 * std > OTHER_SCALE * reach_of(of);
    bool are_too_small = is_far && own.reach > OTHER_SCALE * (mean + std);
    /* As values from −1 to 1 are under ImageNet's mean and std. */
    bool expects_no_sign = is_signed(&own) && mean > std / 2 && mean - fabs(own.mean) > 0.75 * std;
    bool leaves_values_raw = mean == 0 && std <= 1 + 1e-9;
    /* Then only what the model was trained on tells its scale. */
    ValueRange trained = config->history.range;
    double trained_reach = fmax(trained.high, -trained.low);
    bool is_unlike_training =
        leaves_values_raw && is_val && trained.depths && own.std > 0 &&
        (own.reach > OTHER_SCALE * trained_reach || trained_reach > OTHER_SCALE * reach_of(of));
    bool is_wrong =
        leaves_values_raw ? is_unlike_training : are_too_large || are_too_small || expects_no_sign;
    const char *remedy = is_val
                             ? "save the images as the model's training images were"
                             : arena_text("rescale the images, or set data.mean=%.3g data.std=%.3g",
                                          own.mean, own.std > 0 ? own.std : 1);
    if (is_wrong || is_far || are_too_large || expects_no_sign)
        audit_report(
            of, is_wrong ? WRONG : DOUBTFUL,
            "%s reaches the net as values from %.3g to %.3g, where about -2 to 2 is usual. Before "
            "data.mean and data.std they lie from %.3g to %.3g, as " HOW_PIXELS_ARE_READ "; %s",
            of->path, net_low, net_high, own.low, own.high, remedy);
}
