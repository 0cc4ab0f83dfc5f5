/* Files or pixels on another scale than the rest of their set. */
#include "data/audit/audit.h"

#include <math.h>

/* Such as 8-bit files beside 16-bit files that use only 12 bits. */
void depths_disagree(AuditedSet *of) {
    int brightest[SAMPLE_F64 + 1] = {0};
    double highs[SAMPLE_F64 + 1] = {0};
    for (int i = 0; i < of->set->count; i++) {
        SampleType type = facts_at(of->set, i)->type;
        brightest[type] = traits_at(of->set, i)->high > highs[type] ? i : brightest[type];
        highs[type] = fmax(highs[type], traits_at(of->set, i)->high);
    }
    for (SampleType a = SAMPLE_U8; a <= SAMPLE_F64; a++)
        for (SampleType b = SAMPLE_U8; b <= SAMPLE_F64; b++)
            if (highs[b] > 0 && highs[a] > 10 * highs[b])
                audit_report(of, WRONG,
                             "%s mixes two scales: with white as 1, its %s images, such as %s, "
                             "reach %.3g, and its %s images, such as %s, %.3g; save them all alike",
                             of->path, depth_name(a), name_of(of, brightest[a]), highs[a],
                             depth_name(b), name_of(of, brightest[b]), highs[b]);
}

/* Some images were divided by 255 and some were not: their brightest values form two clusters. */
void floats_on_two_scales(AuditedSet *of) {
    int up_to_1 = of->kinds[FLOAT_UP_TO_1].count, up_to_255 = of->kinds[FLOAT_UP_TO_255].count;
    if (up_to_1 && up_to_255 && up_to_1 + up_to_255 >= 0.95 * of->set->count)
        audit_report(of, WRONG,
                     "%s mixes two scales: %d of its images reach at most 1, and %d reach up to "
                     "255, such as %s; divide those by 255",
                     of->path, up_to_1, up_to_255, name_of(of, of->kinds[FLOAT_UP_TO_255].first));
}

/* −9999, −999.9 and the like, the ends of a 16-bit integer, or a float near its own. */
static bool is_usual_marker(double value) {
    double size = fabs(value), next_power = pow(10, round(log10(size + 1)));
    bool is_nines = size >= 99 && size < next_power && next_power - size <= 1;
    return is_nines || size == INT16_MAX || value == INT16_MIN || size == UINT16_MAX || size > 1e19;
}

/* A star or a hot pixel is extreme too, so only a marker of missing data is refused. */
static Verdict judge_extreme(double value, SampleType type, const Sample *sample,
                             bool white_is_marker) {
    double low = sample->usual_low, high = sample->usual_high;
    double width = high - low, excess = fmax(low - value, value - high);
    if (type == SAMPLE_U8 || excess < width)
        return SOUND;
    if (type == SAMPLE_U16 && value == 1 && white_is_marker && excess > 10 * width)
        return WRONG;
    if (excess > 30 * width)
        return is_usual_marker(value) || (value < 0 && low >= 0) ? WRONG : DOUBTFUL;
    /* Heights reach thousands, so −9999 need not be far from them. */
    return value < 0 && low > value / 4 && is_usual_marker(value) ? WRONG : SOUND;
}

void extreme_values(AuditedSet *of) {
    const Sample *sample = &of->sample;
    double low = sample->usual_low, high = sample->usual_high;
    if (!of->kinds[DEEP].count || !(high > low))
        return;
    /* Saturated pixels have bright neighbours, but a marker stands alone. */
    double whites = 1 - sample_share_outside(sample, 1, 1);
    double bright =
        1 - sample_share_outside(sample, nextafter(2 * high - low, INFINITY), nextafter(1, 0));
    bool white_is_marker = whites > 100 * bright && whites > 0.005;
    int counts[WRONG + 1] = {0}, firsts[WRONG + 1] = {0};
    double peaks[WRONG + 1] = {0};
    for (int i = of->set->count - 1; i >= 0; i--) {
        const Traits *traits = traits_at(of->set, i);
        SampleType type = facts_at(of->set, i)->type;
        Verdict below = judge_extreme(traits->low, type, sample, false);
        Verdict above = judge_extreme(traits->high, type, sample, white_is_marker);
        Verdict verdict = below > above ? below : above;
        counts[verdict]++;
        firsts[verdict] = i;
        peaks[verdict] = below > above ? traits->low : traits->high;
    }
    Verdict worst = counts[WRONG] ? WRONG : counts[DOUBTFUL] ? DOUBTFUL : SOUND;
    double white = sample_white(facts_at(of->set, firsts[worst])->type);
    audit_report(
        of, worst,
        "%s: most values lie from %.3g to %.3g, but %d of %d examples %s extreme ones, "
        "such as %.6g in %s. %s",
        of->path, low * white, high * white, counts[worst], of->set->count,
        counts[worst] == 1 ? "holds" : "hold", peaks[worst] * white, name_of(of, firsts[worst]),
        worst == WRONG ? "That marks missing data, and would wreck data.mean, data.std "
                         "and the batch statistics; replace it by a usual value"
                       : "They sway the batch statistics; unless they are real, clip them");
}
