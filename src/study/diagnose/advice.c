/* Which remedies suit a verdict, and the configs that they train with. */
#include "base/arena.h"
#include "run/train.h"
#include "study/diagnose/diagnose.h"

#include <math.h>
#include <stdlib.h>

/* In points of the headline score. Less on the sample might be a loss on the whole set. */
static const double LEAST_GAIN = 1;

typedef struct {
    const Diagnosis *diagnosis;
    const Trained *trained;
    const Strings *overrides;
    Advice advice;
} Case;

static void offer(Case *c, const char *text, Remedy remedy) {
    remedy.text = text;
    c->advice.remedies[c->advice.count++] = remedy;
}

/* The diagnosis has scored these statistics already, so they are offered only if they help on the
 * validation data, or without that on the training data. */
static void offer_recalibration(Case *c, EvalStats stats, const char *ending, const char *action) {
    ScoredSet set = c->diagnosis->sets - 1;
    const char *name = set == ON_TRAIN ? "training" : "validation";
    double before = scores_main(&c->diagnosis->scores[set][STATS_RUNNING]);
    double after = scores_main(&c->diagnosis->scores[set][stats]);
    if (after >= before + LEAST_GAIN)
        offer(c,
              arena_text("%s That takes the %s score from %.1f%% to %.1f%%:", action, name, before,
                         after),
              recalibration_command(c->trained, c->overrides, stats, c->diagnosis->norm_batch,
                                    ending));
    else
        arena_append(
            &c->advice.text,
            " `%s` statistics do not clearly raise the %s score (%.1f%% against %.1f%%), so do not "
            "store them.",
            choice_name(eval_stats_names, stats).text, name, after, before);
}

static void offer_retraining(Case *c, const Config *changed, const char *ending, const char *text) {
    offer(c, text, retraining_command(c->trained, changed, ending));
}

static double two_digits(double value) {
    return strtod(arena_text("%.2g", value), NULL);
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
    Config changed = *config;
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
    Config changed = c->trained->config;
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
    Config changed = c->trained->config;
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

static void advise_on_dependence(Case *c) {
    Config changed = c->trained->config;
    bool sorted = blames_order(c->diagnosis, &changed);
    if (!can_train_again(c->trained)) {
        if (!sorted)
            advise_instance_norm(c);
        advise_fine_tuning(c);
    } else if (sorted) {
        changed.data.order = ORDER_SHUFFLE;
        offer_retraining(c, &changed, "shuffle", "Train again on shuffled batches:");
    } else {
        (changed.model.init ? advise_pretrained : advise_from_scratch)(c);
        advise_instance_norm(c);
    }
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

static void advise_regularising(Case *c) {
    const Config *config = &c->trained->config;
    Config changed = *config;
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

static void offer_remedies(Case *c, Verdict verdict) {
    bool again = can_train_again(c->trained);
    if (verdict == VERDICT_BATCH_DEPENDENCE)
        advise_on_dependence(c);
    else if (verdict == VERDICT_STATISTICS)
        offer_recalibration(c, STATS_PRECISE, "precise", "Store statistics of the training data.");
    else if (verdict == VERDICT_SHIFT)
        offer_recalibration(c, STATS_ADAPT, "adapt", "Store statistics of the validation data.");
    else if (verdict == VERDICT_OVERFITTING && again)
        advise_regularising(c);
    else if (verdict == VERDICT_SMALL_BATCHES && again && c->diagnosis->fine_tuned)
        advise_pretrained(c);
    else if (verdict == VERDICT_SMALL_BATCHES && !(again && advise_sync(c)))
        advise_fine_tuning(c);
}

void diagnosis_advise(Diagnosis *diagnosis, const Trained *trained, const Strings *overrides) {
    Verdict first = diagnosis->verdict;
    for (Verdict verdict = first; verdict == first || verdict < VERDICT_HEALTHY; verdict++) {
        if (verdict != first && !diagnosis->findings[verdict].found)
            continue;
        Case c = {diagnosis,
                  trained,
                  overrides,
                  {verdict, .text = diagnosis_explain(diagnosis, verdict, trained)}};
        offer_remedies(&c, verdict);
        diagnosis->advice[diagnosis->advice_count++] = c.advice;
    }
    /* Small batches can be behind any of the later verdicts, and leave no trace on the ladder. */
    if (diagnosis->imported && diagnosis->layer_count && !diagnosis->trained_at &&
        first > VERDICT_BATCH_DEPENDENCE)
        arena_append(
            &diagnosis->advice[0].text,
            " The weights do not tell their norm batch. Small batches leave both weights and "
            "statistics worse, often with no other trace: if yours had under %d examples a "
            "device, train again with more, with SyncBN or with frozen statistics. %s",
            SAFE_NORM_BATCH, NORM_BATCH_REMINDER);
}
