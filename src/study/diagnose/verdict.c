/* From scores to a verdict. docs/diagnosis.md gives the reasons for the thresholds. */
#include "study/diagnose/diagnose.h"

#include <math.h>

/* A difference counts when it is this many standard errors above a floor, in points of top-1. */
static const double STANDARD_ERRORS = 2, STATISTICS_FLOOR = 1, GAP_FLOOR = 5;

const char *verdict_names(int index) {
    static const char *const NAMES[] = {"batch_dependence", "statistics", "shift",
                                        "overfitting",      "healthy",    NULL};
    return NAMES[index];
}

/* Binomial, with a hit and a miss added so that 10 out of 10 is no certainty (Agresti–Caffo). */
static double top1_variance(const Scores *scores) {
    double count = scores->count + 2, share = (scores->top1 / 100 * scores->count + 1) / count;
    return 100 * 100 * share * (1 - share) / count;
}

/* A score that was not taken has no count, and shows nothing. */
static Finding compare(const Scores *higher, const Scores *lower, ScoredSet set, double floor) {
    double threshold = floor + STANDARD_ERRORS * sqrt(top1_variance(higher) + top1_variance(lower));
    bool found = higher->count && lower->count && higher->top1 - lower->top1 > threshold;
    return (Finding){found, set, higher->top1, lower->top1, threshold};
}

static const Scores *better(const Scores *a, const Scores *b) {
    return b->top1 > a->top1 ? b : a;
}

/* Without seeing the data that is scored, and with that. */
static const Scores *best_from_training(const Scores *kinds) {
    return better(&kinds[STATS_RUNNING], &kinds[STATS_PRECISE]);
}

static const Scores *best_fixed(const Scores *kinds) {
    return better(best_from_training(kinds), &kinds[STATS_ADAPT]);
}

void diagnosis_judge(Diagnosis *diagnosis) {
    const Scores *train = diagnosis->scores[ON_TRAIN], *val = diagnosis->scores[ON_VAL];
    Finding *findings = diagnosis->findings;
    findings[VERDICT_SHIFT] =
        compare(&val[STATS_ADAPT], best_from_training(val), ON_VAL, STATISTICS_FLOOR);
    findings[VERDICT_OVERFITTING] =
        compare(best_fixed(train), better(best_fixed(val), &val[STATS_BATCH]), ON_VAL, GAP_FLOOR);
    for (ScoredSet set = ON_TRAIN; (int)set < diagnosis->sets; set++) {
        const Scores *kinds = diagnosis->scores[set];
        if (!findings[VERDICT_BATCH_DEPENDENCE].found)
            findings[VERDICT_BATCH_DEPENDENCE] =
                compare(&kinds[STATS_BATCH], best_fixed(kinds), set, STATISTICS_FLOOR);
        /* On shifted data, any change of statistics may help by accident. */
        if (!findings[VERDICT_STATISTICS].found &&
            !(set == ON_VAL && findings[VERDICT_SHIFT].found))
            findings[VERDICT_STATISTICS] =
                compare(&kinds[STATS_PRECISE], &kinds[STATS_RUNNING], set, STATISTICS_FLOOR);
    }
    diagnosis->verdict = 0;
    while (diagnosis->verdict < VERDICT_HEALTHY && !findings[diagnosis->verdict].found)
        diagnosis->verdict++;
}
