/* From scores to a verdict. docs/diagnosis.md gives the reasons for the thresholds. */
#include "study/diagnose/diagnose.h"

#include "base/student.h"

#include <math.h>

/* A difference counts when it is this many standard errors above a floor, in points. */
static const double STANDARD_ERRORS = 2, STATISTICS_FLOOR = 1, GAP_FLOOR = 5;
/* A wrong pixel counts against two classes, so IoU falls about twice as fast as accuracy. */
static const double PIXEL_GAP_FLOOR = 10;

static const double LOSS_FLOOR = 0.04; /* a share of the loss */
/* In σ. Augmentation alone moves the training data by a good part of the second. */
static const double DISTANCE_FLOOR = 0.01, AUGMENTED_FLOOR = 0.25;

/* Percent of what a model has learnt. Only one that was trained on small batches keeps this much at
 * the norm batches 1 and 2. */
static const double KEPT_AT_ONE = 65, KEPT_AT_TWO = 85;
static const double LEAST_LEARNT = 0.2; /* of a guess's loss; a share of less would be noise */

/* Drift, in σ. A layer is off if it has over the floor, and so many times that of those that agree.
 */
static const double OFF_FLOOR = 0.2, OFF_FACTOR = 4;

/* Health needs a model that has come this share of the way from a guess to a perfect score, and
 * samples on which a difference of so many points would not be noise. */
static const double LEAST_PROGRESS = 1.0 / 3, MOST_NOISE = 10;

enum { LARGEST_SMALL_BATCH = 4, LEAST_HARMLESS_BATCH = 8 };

const char *const VERDICT_NAMES[] = {"mismatch", "batch_dependence", "statistics",
                                     "shift",    "small_batches",    "overfitting",
                                     "guessing", "inconclusive",     "healthy"};

/* Binomial, with a hit and a miss added so that 10 out of 10 is no certainty (Agresti–Caffo). */
static double top1_variance(const Scores *scores) {
    double count = scores->count + 2, share = (scores->top1 / 100 * scores->count + 1) / count;
    return 100 * 100 * share * (1 - share) / count;
}

/* An error that is itself estimated from few images is widened, as by Student's t. One image gives
 * none, so it gets the largest that a percentage can have. */
static double variance_of(const Scores *scores) {
    if (!scores->task || scores->task->has_one_class)
        return top1_variance(scores);
    double error =
        scores->count > 1 ? scores->standard_error * student_t_95(scores->count - 1) / 1.96 : 50;
    return error * error;
}

static double error_of_difference(const Scores *a, const Scores *b) {
    return sqrt(variance_of(a) + variance_of(b));
}

/* A score that was not taken has no count, and shows nothing. */
static Finding compare(const Scores *higher, const Scores *lower, ScoredSet set, double floor) {
    double threshold = floor + STANDARD_ERRORS * error_of_difference(higher, lower);
    double high = scores_main(higher), low = scores_main(lower);
    bool found = higher->count && lower->count && high - low > threshold;
    return (Finding){found, set, high, low, threshold};
}

static bool beats(const Scores *higher, const Scores *lower) {
    return compare(higher, lower, ON_TRAIN, STATISTICS_FLOOR).found;
}

static const Scores *better(const Scores *a, const Scores *b) {
    return b->count && (!a->count || scores_main(b) > scores_main(a)) ? b
                                                                      : a; /* R² may be negative */
}

static const Scores *best_trial(const Trials *trials) {
    const Scores *best = &trials->items[0].scores; /* not taken, if there are no trials */
    for (int i = 1; i < trials->count; i++)
        best = better(best, &trials->items[i].scores);
    return best;
}

/* One set's scores under each kind of statistics, and the best of several kinds. */
typedef struct {
    const Scores *running, *precise, *batch, *adapt;
    const Scores *trained; /* of those that come from the training data */
    const Scores *fixed;   /* of those that are the same for every example */
    const Scores *any;
} Kinds;

static Kinds kinds_of(const Scores *scores) {
    Kinds kinds = {&scores[STATS_RUNNING], &scores[STATS_PRECISE], &scores[STATS_BATCH],
                   .adapt = &scores[STATS_ADAPT]};
    kinds.trained = better(kinds.running, kinds.precise);
    kinds.fixed = better(kinds.trained, kinds.adapt);
    kinds.any = better(kinds.fixed, kinds.batch);
    return kinds;
}

/* The loss of a model that knows only how common each class is. */
static double guessing_loss(const Scores *scores) {
    double entropy = 0;
    for (int c = 0; c < scores->classes; c++) {
        double share = scores->per_class[c].examples / scores->count;
        entropy -= share > 0 ? share * log(share) : 0;
    }
    return entropy;
}

/* Training on tiny or class-sorted batches forces the weights to work under any statistics, at a
 * cost that evaluation alone does not show. This goes by the loss, since an easy task keeps its
 * top-1 after the logits have shrunk. An image to segment has pixels enough for fair statistics of
 * its own, so there a level ladder tells nothing. */
static Finding judge_tolerance(const Trials *ladder) {
    enum { FEWEST_RUNGS = 5 };
    const Trial *rungs = ladder->items;
    if (ladder->count < FEWEST_RUNGS || !rungs[0].scores.task->has_one_class)
        return (Finding){0};
    const Trial *two = rung_at_two(ladder);
    double guess = guessing_loss(&rungs[0].scores), largest = rungs[ladder->count - 1].scores.loss;
    double learnt = guess - fmin(largest, two->scores.loss);
    if (!(learnt > LEAST_LEARNT * guess))
        return (Finding){0};
    double at_lowest = 100 * (guess - rungs[0].scores.loss) / learnt;
    double at_two = 100 * (guess - two->scores.loss) / learnt;
    bool is_level = two != rungs && at_lowest > KEPT_AT_ONE && at_two > KEPT_AT_TWO;
    return (Finding){is_level || two->scores.loss < largest, ON_TRAIN, .higher = at_lowest,
                     .threshold = KEPT_AT_ONE};
}

/* Weights may score best near the norm batch of their training. A ladder that only rises tells
 * nothing: pretrained weights keep that shape through fine-tuning on any batch. */
int estimate_norm_batch(const Trials *ladder) {
    if (!ladder->count)
        return 0;
    const Scores *best = best_trial(ladder);
    bool peaks = beats(best, &ladder->items[ladder->count - 1].scores);
    const Trial *trial = ladder->items;
    while (peaks ? &trial->scores != best : beats(best, &trial->scores))
        trial++;
    if (peaks)
        return trial->norm_batch;
    /* Training at 1 would have left a peak. */
    return judge_tolerance(ladder).found ? max_int(trial->norm_batch, 2) : 0;
}

/* Where the batches of training are not known, any of the trials may be like them. */
static const Scores *best_with_own_batches(const Diagnosis *diagnosis) {
    const Scores *own =
        better(&diagnosis->scores[ON_TRAIN][STATS_BATCH], best_trial(&diagnosis->sorted));
    return diagnosis->infers_batches ? better(own, best_trial(&diagnosis->ladder)) : own;
}

static Finding judge_dependence(Diagnosis *diagnosis, Kinds train, Kinds val) {
    const Scores *own = best_with_own_batches(diagnosis),
                 *shuffled = best_trial(&diagnosis->ladder);
    Finding finding = compare(own, train.fixed, ON_TRAIN, STATISTICS_FLOOR);
    /* A batch of one class is much like one example, so it suits a model trained at 1 as well. */
    diagnosis->needs_sorted_batches =
        finding.found && diagnosis->task->has_one_class && diagnosis->may_be_sorted &&
        (compare(own, shuffled, ON_TRAIN, GAP_FLOOR).found || !beats(shuffled, train.fixed));
    if (finding.found && diagnosis->infers_batches && !diagnosis->needs_sorted_batches)
        finding = compare(shuffled, train.fixed, ON_TRAIN, STATISTICS_FLOOR);
    return finding.found ? finding : compare(val.batch, val.fixed, ON_VAL, STATISTICS_FLOOR);
}

static bool precise_lowers_loss(Kinds set, double share) {
    return set.precise->loss < (1 - share) * set.running->loss;
}

/* Statistics that were adapted to the validation data are not stale. */
static bool is_adapted(Kinds val) {
    return beats(val.running, val.precise);
}

static Finding judge_statistics(Kinds train, Kinds val, bool is_shifted) {
    enum { FEWEST_EXAMPLES = 250 };
    if (is_adapted(val))
        return (Finding){0};
    Finding on_train = compare(train.precise, train.running, ON_TRAIN, STATISTICS_FLOOR);
    if (on_train.found || is_shifted) /* on shifted data, any change may help by accident */
        return on_train;
    Finding on_val = compare(val.precise, val.running, ON_VAL, STATISTICS_FLOOR);
    int count = min_int(train.precise->count, val.precise->count);
    if (on_val.found || count < FEWEST_EXAMPLES)
        return on_val;
    /* On the same examples the loss is far less noisy than the top-1. So if it falls clearly on
     * both sets, a gain in top-1 counts as soon as it is worth having. */
    double gain = (on_train.higher - on_train.lower) / 2 + (on_val.higher - on_val.lower) / 2;
    double share = LOSS_FLOOR * sqrt(fmax(1000.0 / count, 1)); /* it grows as the noise does */
    bool found = precise_lowers_loss(train, share) && precise_lowers_loss(val, share) &&
                 gain > STATISTICS_FLOOR && on_val.higher > on_val.lower;
    return (Finding){found, ON_VAL, on_val.higher, on_val.lower, 0};
}

/* Whatever the classes' sizes, a guess has a balanced accuracy of 1 / classes. */
static Finding judge_guessing(const Diagnosis *diagnosis) {
    const Scores *kinds = diagnosis->scores[ON_TRAIN], *own = best_with_own_batches(diagnosis);
    const Task *task = diagnosis->task;
    const ScoreColumn *skill = task_skill(task);
    double best = own->count ? score_of(own, skill) : -INFINITY;
    for (int stats = 0; stats < EVAL_STATS_COUNT; stats++)
        best = kinds[stats].count ? fmax(best, score_of(&kinds[stats], skill)) : best;
    best = isfinite(best) ? best : task->skill_of_a_guess;
    int classes = 0;
    for (int c = 0; c < kinds->classes; c++)
        classes += kinds->per_class[c].examples > 0;
    Scores guess = {.count = kinds->count,
                    .top1 = task->skill ? task->skill_of_a_guess : 100.0 / max_int(classes, 1)};
    double threshold = GAP_FLOOR + STANDARD_ERRORS * sqrt(top1_variance(&guess));
    /* With very few examples, even a good score would not pass the threshold. */
    bool can_tell = guess.top1 + 2 * threshold < 100;
    return (Finding){can_tell && best - guess.top1 < threshold, ON_TRAIN, best, guess.top1,
                     threshold};
}

static double mean_drift_from(const Diagnosis *diagnosis, int first) {
    double sum = 0;
    for (int layer = first; layer < diagnosis->layer_count; layer++)
        sum += diagnosis->layers[layer].drift[ON_TRAIN].size;
    return sum / (diagnosis->layer_count - first);
}

static bool is_off(double drift, double agreeing) {
    return drift > OFF_FLOOR && drift > OFF_FACTOR * agreeing;
}

/* Stale or noisy statistics are off in every layer. While it is measured, the first norm undoes a
 * wrong mean and std, so the later ones agree. In another net all agree up to the difference. */
static Mismatch locate_mismatch(const Diagnosis *diagnosis, int *layer) {
    int count = diagnosis->layer_count;
    if (count < 2 || diagnosis->initial_share > 0)
        return MISMATCH_NONE;
    double before = 0;
    for (*layer = 1; *layer < count; ++*layer) {
        before = fmax(before, diagnosis->layers[*layer - 1].drift[ON_TRAIN].size);
        double own = diagnosis->layers[*layer].drift[ON_TRAIN].size,
               onward = mean_drift_from(diagnosis, *layer);
        if (!diagnosis->net_is_proven && before < OFF_FLOOR &&
            (is_off(own, before) || (is_off(onward, before) && own > onward / 2)))
            return MISMATCH_NET;
    }
    *layer = 0;
    /* One noisy batch also moves the first norm most, so this needs a wider margin. */
    bool only_first = diagnosis->layers[0].drift[ON_TRAIN].size >
                      OFF_FLOOR + OFF_FACTOR * mean_drift_from(diagnosis, 1);
    return only_first ? MISMATCH_NORMALISATION : MISMATCH_NONE;
}

/* Statistics that were frozen in training, or adapted later, are off on purpose. So drift counts
 * only where the stored statistics do harm, or nothing works at all. */
static Finding judge_mismatch(Diagnosis *diagnosis, Kinds train, Kinds val, bool is_guessing) {
    const Scores *other = &diagnosis->other_input.scores;
    if (!diagnosis->may_mismatch)
        return (Finding){0};
    Finding finding = compare(other, train.running, ON_TRAIN, STATISTICS_FLOOR);
    bool other_fits = finding.found && !beats(train.precise, other);
    bool does_harm = diagnosis->findings[VERDICT_STATISTICS].found ||
                     (precise_lowers_loss(train, LOSS_FLOOR) && !is_adapted(val));
    /* The running variances of tiny or sorted batches lack the spread between batches. */
    if ((does_harm || is_guessing || other_fits) &&
        !diagnosis->findings[VERDICT_BATCH_DEPENDENCE].found)
        diagnosis->mismatch = locate_mismatch(diagnosis, &diagnosis->mismatched_layer);
    /* Larger images make up for a missing stride, but only behind it. */
    if (other_fits &&
        !(diagnosis->mismatch == MISMATCH_NET && diagnosis->other_input.spoils_first_norm)) {
        diagnosis->mismatch = MISMATCH_INPUT;
        return finding;
    }
    finding = compare(train.precise, train.running, ON_TRAIN, STATISTICS_FLOOR);
    finding.found = diagnosis->mismatch != MISMATCH_NONE;
    return finding;
}

/* Whether the samples leave it open that the first lies above the second by more than the floor. */
static bool is_unsettled(const Scores *higher, const Scores *lower, double floor) {
    double error = error_of_difference(higher, lower);
    return lower->count && (STANDARD_ERRORS * error > MOST_NOISE ||
                            scores_main(higher) - scores_main(lower) > floor + error);
}

static bool find_doubts(Diagnosis *diagnosis, Kinds train, Kinds val, double gap_floor) {
    Finding guess = diagnosis->findings[VERDICT_GUESSING];
    int size = diagnosis->task->has_one_class ? diagnosis->run_norm_batch : 0;
    diagnosis->learnt_little = guess.higher - guess.lower < LEAST_PROGRESS * (100 - guess.lower);
    diagnosis->lacks_validation = diagnosis->sets < SET_COUNT || diagnosis->val_is_seen;
    diagnosis->has_few_examples =
        is_unsettled(train.fixed, val.any, gap_floor) ||
        (train.precise->count && is_unsettled(train.any, train.running, STATISTICS_FLOOR) &&
         !is_adapted(val));
    diagnosis->had_small_norm_batch = size > 0 && size < LEAST_HARMLESS_BATCH;
    return diagnosis->learnt_little || diagnosis->lacks_validation || diagnosis->has_few_examples ||
           diagnosis->had_small_norm_batch;
}

bool diagnosis_scores_better(const Diagnosis *diagnosis, const Diagnosis *other) {
    const Scores *rival = kinds_of(other->scores[ON_TRAIN]).fixed;
    return beats(kinds_of(diagnosis->scores[ON_TRAIN]).fixed, rival) ||
           beats(best_with_own_batches(diagnosis), rival);
}

void diagnosis_judge(Diagnosis *diagnosis) {
    Kinds train = kinds_of(diagnosis->scores[ON_TRAIN]), val = kinds_of(diagnosis->scores[ON_VAL]);
    Finding *findings = diagnosis->findings, *shift = &findings[VERDICT_SHIFT];
    findings[VERDICT_BATCH_DEPENDENCE] = judge_dependence(diagnosis, train, val);
    bool depends = findings[VERDICT_BATCH_DEPENDENCE].found;

    /* The mean of n examples has a standard error of at most σ / sqrt(n). */
    double noise = sqrt(1.0 / train.running->count + 1.0 / val.running->count);
    double floor = diagnosis->may_be_augmented ? AUGMENTED_FLOOR : DISTANCE_FLOOR;
    bool sets_differ = diagnosis->input_distance > floor + STANDARD_ERRORS * noise;
    /* `adapt` measures shuffled batches without augmentation, and `precise` those of training. To a
     * model that depends on its batch, that alone can be worth several points. */
    *shift = compare(val.adapt, val.trained, ON_VAL, STATISTICS_FLOOR);
    shift->found &= !depends || sets_differ;
    findings[VERDICT_STATISTICS] = judge_statistics(train, val, shift->found);

    /* A gap that no statistics close is overfitting only if the two sets look alike. */
    double gap_floor = diagnosis->task->labels_pixels ? PIXEL_GAP_FLOOR : GAP_FLOOR;
    double error = error_of_difference(train.fixed, val.any);
    /* The floor is only a convention. A gap that passes it by one error is no noise, if the
     * samples are fair, and most validation sets are too small for two. */
    bool is_fair = STANDARD_ERRORS * error <= MOST_NOISE;
    Finding gap = compare(train.fixed, val.any, ON_VAL, gap_floor - (is_fair ? error : 0));
    diagnosis->shift_remains = gap.found && sets_differ;
    if (!sets_differ)
        findings[VERDICT_OVERFITTING] = gap;
    else if (!shift->found)
        *shift = gap;

    /* Training leaves statistics like those measured on its batches. If the stored ones do far
     * better, they were frozen, and then the size of the batches did no harm. */
    if (diagnosis->imported && compare(train.running, train.precise, ON_TRAIN, GAP_FLOOR).found)
        diagnosis->run_norm_batch = 0;
    /* Fine-tuning on a small norm batch damages the pretrained features long before the ladder
     * shows it. */
    Finding *small = &findings[VERDICT_SMALL_BATCHES];
    int size = diagnosis->run_norm_batch;
    *small = judge_tolerance(&diagnosis->ladder);
    if (!diagnosis->infers_batches && diagnosis->task->has_one_class)
        small->found = size > 0 && size <= LARGEST_SMALL_BATCH &&
                       (small->found || diagnosis->fine_tuned || diagnosis->imported);
    small->found &= !depends;

    bool guesses = (findings[VERDICT_GUESSING] = judge_guessing(diagnosis)).found;
    findings[VERDICT_MISMATCH] = judge_mismatch(diagnosis, train, val, guesses);
    /* The scores of another model, and differences between guesses, mean nothing. */
    Verdict sole = findings[VERDICT_MISMATCH].found ? VERDICT_MISMATCH : VERDICT_GUESSING;
    diagnosis->verdict = VERDICT_HEALTHY;
    for (int fault = VERDICT_GUESSING; fault >= 0; fault--) {
        findings[fault].found &= fault == (int)sole || !findings[sole].found;
        if (findings[fault].found)
            diagnosis->verdict = fault;
    }
    if (diagnosis->verdict == VERDICT_HEALTHY && find_doubts(diagnosis, train, val, gap_floor))
        diagnosis->verdict = VERDICT_INCONCLUSIVE;
    findings[VERDICT_INCONCLUSIVE].found = diagnosis->verdict == VERDICT_INCONCLUSIVE;
}
