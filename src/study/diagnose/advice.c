#include "study/diagnose/advice.h"

#include "base/arena.h"
#include "infer/recalibrate.h"
#include "run/warnings.h"

#include <math.h>
#include <stdlib.h>

/* In points of the headline score. A smaller gain on the sample might be a loss on the whole set.
 */
static const double LEAST_GAIN = 1;

static const char NORM_BATCH_REMINDER[] =
    "Gradient accumulation and more GPUs do not enlarge the norm batch.";

typedef struct {
    const Diagnosis *diagnosis;
    const Finding *finding;
    const Trained *trained;
    const Strings *overrides;
    Advice advice;
} Case;

#define SAY(c, ...) arena_append(&(c)->advice.text, __VA_ARGS__)

static const char *set_name(ScoredSet set) {
    return set == ON_TRAIN ? "training" : "validation";
}

static void offer(Case *c, const char *text, Repair command) {
    c->advice.remedies[c->advice.count++] = (Remedy){text, command};
}

/* The diagnosis has scored these statistics already, so they are offered only if they help on the
 * validation data, or without that on the training data. */
static void offer_recalibration(Case *c, EvalStats stats, const char *ending, const char *action) {
    ScoredSet set = c->diagnosis->sets - 1;
    double before = scores_main(&c->diagnosis->scores[set][STATS_RUNNING]);
    double after = scores_main(&c->diagnosis->scores[set][stats]);
    if (after >= before + LEAST_GAIN)
        offer(c,
              arena_text("%s That takes the %s score from %.1f%% to %.1f%%:", action, set_name(set),
                         before, after),
              recalibration_command(c->trained, c->overrides, stats, c->diagnosis->norm_batch,
                                    ending));
    else
        SAY(c,
            " `%s` statistics do not clearly raise the %s score (%.1f%% against %.1f%%), so do not "
            "store them.",
            choice_name(eval_stats_names, stats).text, set_name(set), after, before);
}

static void offer_retraining(Case *c, const Config *changed, const char *ending, const char *text) {
    offer(c, text, retraining_command(c->trained, changed, ending));
}

static bool is_ordered(const Config *config) {
    return config->data.order == ORDER_BY_CLASS || config->data.order == ORDER_SEQUENTIAL;
}

static double two_digits(double value) {
    char digits[16];
    snprintf(digits, sizeof digits, "%.2g", value);
    return strtod(digits, NULL);
}

/* With frozen statistics nothing rescales the activations, so a rate that BatchNorm bears can
 * diverge. The limits are usual rates for fine-tuning at a step batch of 32. */
static void limit_updates(Config *config) {
    OptimizerConfig *optim = &config->optim;
    if (!optim->clip_norm)
        optim->clip_norm = 1;
    double step = step_batch(&config->batch);
    double most = (optim->type == OPTIMIZER_ADAMW ? 0.001 : 0.01) * sqrt(step / 32);
    double scale = optim->lr_reference_batch ? step / optim->lr_reference_batch : 1;
    if (optim->type != OPTIMIZER_LARS && optim->lr * scale > most)
        optim->lr = two_digits(most / scale);
}

/* A U-Net's encoder and decoder may have different norms. One that treats each example alone is not
 * at fault, and stays. Beside a frozen encoder, `auto` suits a fresh decoder and a pretrained one.
 */
static void replace_batch_norms(NormConfig *norm, NormType type) {
    bool in_decoder = norm_kind(norm_of_decoder(norm))->pools_examples;
    if (norm_kind(norm->type)->pools_examples)
        norm->type = type;
    if (in_decoder)
        norm->decoder = norm->type == type || type == NORM_FROZEN ? 0 : 1 + (int)type;
}

/* Returns false if the devices together have too few examples. */
static bool advise_sync(Case *c) {
    const Config *config = &c->trained->config;
    const BatchConfig *batch = &config->batch;
    int together = batch->per_device * batch->devices;
    if (together < SAFE_NORM_BATCH || together <= norm_batch(batch, &config->norm))
        return false;
    SCOPED(config_free) Config changed = config_copy(config);
    replace_batch_norms(&changed.norm, NORM_SYNC);
    changed.norm.sync_devices = 0;
    offer_retraining(c, &changed, "sync",
                     arena_text("%s again with SyncBN, which makes the norm batch %d:",
                                config->model.init ? "Fine-tune" : "Train", together));
    return true;
}

/* Pretrained weights expect BatchNorm, and another norm would lose what they compute. */
static void advise_pretrained(Case *c) {
    advise_sync(c);
    SCOPED(config_free) Config changed = config_copy(&c->trained->config);
    replace_batch_norms(&changed.norm, NORM_FROZEN);
    limit_updates(&changed);
    offer_retraining(c, &changed, "frozen",
                     arena_text("Fine-tune again with the pretrained statistics frozen%s, which "
                                "works at any batch size but needs small updates:",
                                c->trained->config.model.decoder
                                    ? ", and GroupNorm in a decoder that has none"
                                    : ""));
}

static void advise_from_scratch(Case *c) {
    advise_sync(c);
    SCOPED(config_free) Config changed = config_copy(&c->trained->config);
    PerExampleNorm other = per_example_norm(&c->trained->job);
    replace_batch_norms(&changed.norm, other.type);
    changed.model.standardize_weights |= other.standardize_weights;
    offer_retraining(c, &changed, choice_name(norm_type_names, other.type).text,
                     arena_text("Train again with a larger norm batch, or with %s, which treats "
                                "each example alone%s:",
                                other.type == NORM_LAYER ? "LayerNorm" : "GroupNorm",
                                other.standardize_weights ? ", and standardised weights" : ""));
}

static void advise_instance_norm(Case *c) {
    if (c->diagnosis->norm_batch == 1 &&
        instance_norm_check(&c->trained->job, &(Error){0}) == STATUS_OK)
        offer_recalibration(c, STATS_BATCH, "instance",
                            "BatchNorm on one example is InstanceNorm, so use the same weights "
                            "with InstanceNorm.");
}

static void advise_fine_tuning(Case *c) {
    int size = min_int(SAFE_NORM_BATCH, c->trained->job.data.train.count);
    offer(c,
          arena_text("Fine-tune the weights on shuffled batches of %d. That keeps BatchNorm; "
                     "compare the scores afterwards:",
                     size),
          fine_tuning_command(c->trained, size));
}

static void describe_dependence(Case *c, bool sorted) {
    const Diagnosis *diagnosis = c->diagnosis;
    const Config *config = &c->trained->config;
    SAY(c,
        "The model needs each batch's own statistics, as in model.train(). With them it "
        "scores %.1f%% on the %s data, and with the best fixed statistics %.1f%%, so "
        "measuring the running statistics again cannot close the gap. ",
        c->finding->higher, set_name(c->finding->set), c->finding->lower);
    if (sorted)
        SAY(c,
            "It %s on batches that were sorted by class, and uses the other examples "
            "in its batch to predict the label.",
            diagnosis->imported ? "seems to have been trained" : "was trained");
    else if (diagnosis->imported && diagnosis->trained_at)
        SAY(c, "It seems to have been trained at a norm batch of %d. %s", diagnosis->trained_at,
            NORM_BATCH_REMINDER);
    else if (diagnosis->imported)
        SAY(c, "The usual cause is training on small batches. %s", NORM_BATCH_REMINDER);
    else
        SAY(c, "Its norm batch was %d.", norm_batch(&config->batch, &config->norm));
    if (!diagnosis->imported && !can_train_again(c->trained))
        SAY(c,
            " The run cannot be repeated from here, since its model.init, %s, is "
            "missing.",
            config->model.init);
}

static void on_dependence(Case *c) {
    const Diagnosis *diagnosis = c->diagnosis;
    const Config *config = &c->trained->config;
    bool ordered = is_ordered(config) && norm_batch(&config->batch, &config->norm) > 1;
    bool sorted = diagnosis->needs_sorted_batches && (diagnosis->imported || ordered);
    describe_dependence(c, sorted);
    if (!can_train_again(c->trained)) {
        if (!sorted)
            advise_instance_norm(c);
        advise_fine_tuning(c);
    } else if (sorted) {
        SCOPED(config_free) Config changed = config_copy(config);
        changed.data.order = ORDER_SHUFFLE;
        offer_retraining(c, &changed, "shuffle", "Train again on shuffled batches:");
    } else {
        (config->model.init ? advise_pretrained : advise_from_scratch)(c);
        advise_instance_norm(c);
    }
}

static void append_size(Case *c, const char *key, Size size) {
    if (size.side)
        SAY(c, " %s=%d", key, size.side);
    else if (size.height)
        SAY(c, " '%s=[%d,%d]'", key, size.height, size.width);
}

static void describe_other_input(Case *c) {
    const OtherInput *other = &c->diagnosis->other_input;
    SAY(c, "The images are not prepared as in the model's training. With");
    if (other->swaps_channels) {
        SAY(c, " red and blue swapped");
    } else {
        append_size(c, "data.resize", other->resize);
        append_size(c, "data.size", other->size);
    }
    SAY(c,
        " they fit the stored statistics, and the score on the training data rises from "
        "%.1f%% to %.1f%%. %s",
        c->finding->lower, c->finding->higher,
        other->swaps_channels
            ? "It seems to have been trained on BGR, as OpenCV reads images, and Cohort "
              "reads RGB. Reverse the input channels of its first convolution, and the "
              "order of data.mean and data.std, and diagnose it again."
            : "Diagnose it again with the sizes of its training. If they are the ones "
              "that you gave, then its net has other strides or pooling.");
}

static void on_mismatch(Case *c) {
    const Diagnosis *diagnosis = c->diagnosis;
    const LayerDrift *off = &diagnosis->layers[diagnosis->mismatched_layer];
    Drift drift = off->drift[ON_TRAIN];
    if (diagnosis->mismatch == MISMATCH_INPUT)
        describe_other_input(c);
    else if (diagnosis->mismatch == MISMATCH_NORMALISATION)
        SAY(c,
            "The images are not normalised as in the model's training: %s is off by %.2f σ "
            "in its means and %.1f-fold in its variances, and the later norms are far "
            "nearer to their statistics. Diagnose it again with the data.mean and data.std "
            "of its training, and with images like those.",
            off->name, drift.mean_shift, drift.variance_factor);
    else
        SAY(c,
            "This does not seem to be the net that was trained. Up to %s the norms agree "
            "with their statistics, and %s is off by %.2f σ in its means and %.1f-fold in "
            "its variances. Look between the two for what a file of weights cannot tell: "
            "pooling, a stride, a dilation or an activation.",
            off[-1].name, off->name, drift.mean_shift, drift.variance_factor);
    SAY(c,
        " No repair is offered, since statistics that are measured here would harm the "
        "real model. But if your own code also scores about %.1f%% on the training data, "
        "then this is your model, and its statistics are stale after all.",
        c->finding->lower);
}

static void on_statistics(Case *c) {
    const Diagnosis *diagnosis = c->diagnosis;
    if (diagnosis->initial_share == 1)
        SAY(c, "The running statistics are lost, or were never updated.");
    else if (diagnosis->initial_share > 0)
        SAY(c,
            "The running statistics are stale: about %.0f%% of them is still the initial "
            "mean of 0 and variance of 1.",
            100 * diagnosis->initial_share);
    else
        SAY(c, "The running statistics are stale or noisy.");
    SAY(c,
        " With the same weights, measuring them again raises the score on the %s data from "
        "%.1f%% to %.1f%%.",
        set_name(c->finding->set), c->finding->lower, c->finding->higher);
    if (diagnosis->imported)
        SAY(c, " %s Your own code should also score about %.1f%% on that data.",
            diagnosis->initial_share > 0
                ? "Such statistics cannot confirm the net and the preprocessing."
                : "Nothing points to another net or other preprocessing.",
            c->finding->lower);
    offer_recalibration(c, STATS_PRECISE, "precise", "Store statistics of the training data.");
}

static void on_shift(Case *c) {
    const Scores *train = c->diagnosis->scores[ON_TRAIN], *val = c->diagnosis->scores[ON_VAL];
    SAY(c,
        "The validation data differs from the training data: the inputs of %s lie %.2f σ "
        "apart. It scores %.1f%%, and %.1f%% with statistics adapted to it.",
        c->diagnosis->layers[0].name, c->diagnosis->input_distance,
        scores_main(&val[STATS_RUNNING]), scores_main(&val[STATS_ADAPT]));
    if (c->diagnosis->shift_remains)
        SAY(c,
            " That is still far below the training data's %.1f%%. The rest needs training "
            "data like it, and may in part be overfitting.",
            fmax(scores_main(&train[STATS_RUNNING]), scores_main(&train[STATS_ADAPT])));
    SAY(c, " If it should not differ, check how it was prepared.");
    offer_recalibration(c, STATS_ADAPT, "adapt", "Store statistics of the validation data.");
}

/* One more entry for data.augment, the mildest first: strong ones take long runs to pay. */
static unsigned further_augmentation(const Trained *trained) {
    enum { SMALLEST_TO_AUGMENT = 24 }; /* `crop` moves an image by up to 4 pixels */
    const DataConfig *data = &trained->config.data;
    Shape input = trained->job.model.input;
    if (min_int(input.height, input.width) < SMALLEST_TO_AUGMENT)
        return 0;
    unsigned moving = 1u << AUGMENT_CROP | 1u << AUGMENT_RESIZED_CROP | 1u << AUGMENT_SCALE;
    if (!(data->augment & moving))
        return 1u << AUGMENT_CROP;
    bool are_photos = !task_of(&trained->config)->labels_pixels && input.channels == 3;
    return are_photos ? 1u << AUGMENT_TRIVIAL & ~data->augment : 0;
}

/* AdamW shrinks a weight by only lr · decay in a step, so SGD's usual decay does nothing there. It
 * gets one that comes to a factor of about e over the run. */
static double least_decay(const Trained *trained) {
    const OptimizerConfig *optim = &trained->config.optim;
    if (optim->type != OPTIMIZER_ADAMW)
        return 5e-4;
    double summed_rate = optim->lr * (double)trained->checkpoint.info.total_steps / 2;
    return two_digits(fmin(fmax(1 / summed_rate, 0.05), 5));
}

static void on_overfitting(Case *c) {
    const Config *config = &c->trained->config;
    SAY(c,
        "The model scores %.1f%% on the training data and at best %.1f%% on the validation data, "
        "and no choice of statistics closes the gap. %sMore data, augmentation or weight decay may "
        "narrow it.",
        c->finding->higher, c->finding->lower,
        c->diagnosis->layer_count ? ""
                                  : "It has no statistics to adapt, so validation data of another "
                                    "kind would look the same. ");
    if (!can_train_again(c->trained))
        return;
    SCOPED(config_free) Config changed = config_copy(config);
    unsigned more = further_augmentation(c->trained);
    changed.data.augment |= more;
    if (more && !config->schedule.milestones.count) { /* harder examples take longer to learn */
        changed.train.epochs *= 2;
        changed.train.steps *= 2;
    }
    /* Decay pulls pretrained weights towards zero, and not towards what they knew. */
    if (!more || !config->model.init)
        changed.optim.weight_decay = fmax(5 * config->optim.weight_decay, least_decay(c->trained));
    offer_retraining(c, &changed, "regularised",
                     arena_text("Train again with more %s. Only that run can tell "
                                "whether it helps, so compare the scores afterwards:",
                                more ? "augmentation" : "weight decay"));
}

static void on_small_batches(Case *c) {
    const Diagnosis *diagnosis = c->diagnosis;
    const Trials *ladder = &diagnosis->ladder;
    if (diagnosis->imported) {
        const Trial *two = rung_at_two(ladder), *last = &ladder->items[ladder->count - 1];
        SAY(c,
            "The model scores %.1f%% even at a norm batch of %d, against %.1f%% at %d. Large "
            "shuffled batches do not teach that: it seems to have been trained on about %d "
            "examples, or as few classes, at a time.",
            two->scores.top1, two->norm_batch, last->scores.top1, last->norm_batch,
            diagnosis->trained_at);
    } else {
        SAY(c, "The model was trained at a norm batch of %d.", diagnosis->run_norm_batch);
    }
    SAY(c, " It does not need such batches' statistics, but their noise tends to leave "
           "the weights worse than they could be.");
    bool again = can_train_again(c->trained);
    if (again && diagnosis->fine_tuned)
        advise_pretrained(c);
    else if (!again || !advise_sync(c))
        advise_fine_tuning(c);
}

static void on_guessing(Case *c) {
    const Diagnosis *diagnosis = c->diagnosis;
    SAY(c,
        "Under any statistics, the model does little better than guessing on the training data: "
        "its balanced accuracy is at best %.1f%%, where a guess has %.1f%%. ",
        c->finding->higher, c->finding->lower);
    if (diagnosis->may_mismatch)
        SAY(c, "Check that the net, the order of the classes, data.mean, data.std, "
               "data.resize and data.size are those of its training. If they are, the");
    SAY(c,
        "%s training failed: it was too short, its rate was wrong, the labels cannot "
        "be learnt%s.",
        diagnosis->may_mismatch ? "" : "The",
        diagnosis->task->has_one_class ? ", or the data was sorted by class and never shuffled"
                                       : "");
}

static void on_doubt(Case *c) {
    const Diagnosis *diagnosis = c->diagnosis;
    const bool *doubts = diagnosis->doubts;
    const Data *data = &c->trained->job.data;
    SAY(c, "No fault shows, but that does not make the model healthy.");
    if (doubts[DOUBT_LITTLE_LEARNT])
        SAY(c,
            " It has learnt too little for a fault to show: its balanced accuracy on the "
            "training data is at best %.1f%%, where a guess has %.1f%%. Train it longer%s.",
            diagnosis->findings[VERDICT_GUESSING].higher,
            diagnosis->findings[VERDICT_GUESSING].lower,
            diagnosis->may_mismatch ? ", if its classes and preprocessing are right" : "");
    if (doubts[DOUBT_NO_VALIDATION])
        SAY(c, " Shift and overfitting were not checked; add data.val=PATH, with images "
               "that it was not trained on.");
    bool has_more = diagnosis->scores[ON_TRAIN]->count < data->train.count ||
                    diagnosis->scores[ON_VAL]->count < data->val.count;
    if (doubts[DOUBT_FEW_EXAMPLES])
        SAY(c, " The samples are too small to tell a fault from noise; %s.",
            has_more ? "raise --examples" : "that takes more labelled images");
    if (doubts[DOUBT_SMALL_NORM_BATCH])
        SAY(c,
            " A norm batch of %d can harm the weights themselves, which no statistics "
            "show; to find out, train again with a larger one.",
            diagnosis->run_norm_batch);
}

static void on_health(Case *c) {
    const Diagnosis *diagnosis = c->diagnosis;
    SAY(c, "The model has learnt, and does about as well on the validation data as on "
           "the training data.");
    if (diagnosis->layer_count)
        SAY(c, " No other statistics are clearly better.");
    if (norm_is_used(&c->trained->config.norm, NORM_FROZEN))
        SAY(c, " Frozen statistics are not measured; add norm.type=batch to check them.");
}

/* Small batches can be behind any of these verdicts, and leave no trace on the ladder. */
static void mention_unknown_norm_batch(Case *c, Verdict verdict) {
    const Diagnosis *diagnosis = c->diagnosis;
    if (diagnosis->imported && diagnosis->layer_count && !diagnosis->trained_at &&
        verdict == diagnosis->verdict && verdict > VERDICT_BATCH_DEPENDENCE)
        SAY(c,
            " The weights do not tell their norm batch. Small batches leave both weights and "
            "statistics worse, often with no other trace: if yours had under %d examples a "
            "device, train again with more, with SyncBN or with frozen statistics. %s",
            SAFE_NORM_BATCH, NORM_BATCH_REMINDER);
}

Advice diagnosis_advice(const Diagnosis *diagnosis, Verdict verdict, const Trained *trained,
                        const Strings *overrides) {
    static void (*const ADVISERS[])(Case *) = {
        [VERDICT_MISMATCH] = on_mismatch,
        [VERDICT_BATCH_DEPENDENCE] = on_dependence,
        [VERDICT_STATISTICS] = on_statistics,
        [VERDICT_SHIFT] = on_shift,
        [VERDICT_SMALL_BATCHES] = on_small_batches,
        [VERDICT_OVERFITTING] = on_overfitting,
        [VERDICT_GUESSING] = on_guessing,
        [VERDICT_INCONCLUSIVE] = on_doubt,
        [VERDICT_HEALTHY] = on_health,
    };
    Case c = {diagnosis, diagnosis->findings + verdict, trained, .overrides = overrides};
    ADVISERS[verdict](&c);
    mention_unknown_norm_batch(&c, verdict);
    return c.advice;
}
