#include "study/diagnose/advice.h"

#include "core/memory.h"
#include "io/text.h"
#include "train/recalibrate.h"
#include "train/warnings.h"

#include <math.h>
#include <stdlib.h>

/* In points of top-1 or mIoU. A smaller gain on the sample might be a loss on the whole set. */
static const double LEAST_GAIN = 1;

typedef struct {
    const Diagnosis *diagnosis;
    const Finding *finding;
    const Trained *trained;
    const Strings *overrides;
    Advice advice;
} Case;

static const char *set_name(ScoredSet set) {
    return set == ON_TRAIN ? "training" : "validation";
}

static void offer(Case *c, char *text, Repair command) {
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
              format_text("%s That takes the %s score from %.1f%% to %.1f%%:", action,
                          set_name(set), before, after),
              recalibration_command(c->trained, c->overrides, stats, c->diagnosis->norm_batch,
                                    ending));
    else
        text_append(
            &c->advice.text,
            " `%s` statistics do not clearly raise the %s score (%.1f%% against %.1f%%), so do not "
            "store them.",
            choice_name(eval_stats_names, stats).text, set_name(set), after, before);
}

/* Frees `changed`. */
static void offer_retraining(Case *c, Config *changed, const char *ending, char *text) {
    offer(c, text, retraining_command(c->trained, changed, ending));
    config_free(changed);
}

static bool is_ordered(const Config *config) {
    return config->data.order == ORDER_BY_CLASS || config->data.order == ORDER_SEQUENTIAL;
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
    if (optim->type != OPTIMIZER_LARS && optim->lr * scale > most) {
        char digits[16];
        snprintf(digits, sizeof digits, "%.2g", most / scale);
        optim->lr = strtod(digits, NULL);
    }
}

/* A U-Net's encoder and decoder may have different norms. One that treats each example alone is not
 * at fault, and stays. Beside a frozen encoder, `auto` suits a fresh decoder and a pretrained one.
 */
static void replace_batch_norms(NormConfig *norm, NormType type) {
    bool in_decoder = norm_kind(norm_of_decoder(norm).type)->pools_examples;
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
    Config changed = config_copy(config);
    replace_batch_norms(&changed.norm, NORM_SYNC);
    changed.norm.sync_devices = 0;
    offer_retraining(c, &changed, "sync",
                     format_text("%s again with SyncBN, which makes the norm batch %d:",
                                 config->model.init ? "Fine-tune" : "Train", together));
    return true;
}

/* Pretrained weights expect BatchNorm, and another norm would lose what they compute. */
static void advise_pretrained(Case *c) {
    advise_sync(c);
    Config changed = config_copy(&c->trained->config);
    replace_batch_norms(&changed.norm, NORM_FROZEN);
    limit_updates(&changed);
    offer_retraining(
        c, &changed, "frozen",
        format_text("Fine-tune again with the pretrained statistics frozen%s, which "
                    "works at any batch size but needs small updates:",
                    c->diagnosis->of_masks ? ", and GroupNorm in a decoder that has none" : ""));
}

static void advise_from_scratch(Case *c) {
    advise_sync(c);
    Config changed = config_copy(&c->trained->config);
    PerExampleNorm other = per_example_norm(&c->trained->job);
    replace_batch_norms(&changed.norm, other.type);
    changed.model.standardize_weights |= other.standardize_weights;
    offer_retraining(c, &changed, choice_name(norm_type_names, other.type).text,
                     format_text("Train again with a larger norm batch, or with %s, which treats "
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
          format_text("Fine-tune the weights on shuffled batches of %d. That keeps BatchNorm; "
                      "compare the scores afterwards:",
                      size),
          fine_tuning_command(c->trained, size));
}

static void describe_dependence(Case *c, bool sorted) {
    const Diagnosis *diagnosis = c->diagnosis;
    const Config *config = &c->trained->config;
    char **text = &c->advice.text;
    text_append(text,
                "The model needs each batch's own statistics, as in model.train(). With them it "
                "scores %.1f%% on the %s data, and with the best fixed statistics %.1f%%, so "
                "measuring the running statistics again cannot close the gap. ",
                c->finding->higher, set_name(c->finding->set), c->finding->lower);
    if (sorted)
        text_append(text,
                    "It %s on batches that were sorted by class, and uses the other examples "
                    "in its batch to predict the label.",
                    diagnosis->imported ? "seems to have been trained" : "was trained");
    else if (diagnosis->imported)
        text_append(text,
                    "It seems to have been trained at a norm batch of %d%s. Gradient "
                    "accumulation and more GPUs do not enlarge the norm batch.",
                    diagnosis->trained_at.norm_batch,
                    diagnosis->trained_at.or_more ? " or a little more" : "");
    else
        text_append(text, "Its norm batch was %d.", norm_batch(&config->batch, &config->norm));
    if (!diagnosis->imported && !can_train_again(c->trained))
        text_append(text,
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
        Config changed = config_copy(config);
        changed.data.order = ORDER_SHUFFLE;
        offer_retraining(c, &changed, "shuffle", format_text("Train again on shuffled batches:"));
    } else {
        (config->model.init ? advise_pretrained : advise_from_scratch)(c);
        advise_instance_norm(c);
    }
}

static void on_statistics(Case *c) {
    c->advice.text = format_text(
        "The running statistics are stale, noisy or lost. With the same weights, measuring them "
        "again raises the score on the %s data from %.1f%% to %.1f%%.%s",
        set_name(c->finding->set), c->finding->lower, c->finding->higher,
        c->diagnosis->imported ? " A data.mean or data.std that is not the one of its training "
                                 "looks the same, so check those first."
                               : "");
    offer_recalibration(c, STATS_PRECISE, "precise", "Store statistics of the training data.");
}

static void on_shift(Case *c) {
    const Scores *train = c->diagnosis->scores[ON_TRAIN], *val = c->diagnosis->scores[ON_VAL];
    char **text = &c->advice.text;
    text_append(text,
                "The validation data differs from the training data: the inputs of %s lie %.2f σ "
                "apart. It scores %.1f%%, and %.1f%% with statistics adapted to it.",
                c->diagnosis->layers[0].name, c->diagnosis->input_distance,
                scores_main(&val[STATS_RUNNING]), scores_main(&val[STATS_ADAPT]));
    if (c->diagnosis->shift_remains)
        text_append(text,
                    " That is still far below the training data's %.1f%%. The rest needs training "
                    "data like it, and may in part be overfitting.",
                    fmax(scores_main(&train[STATS_RUNNING]), scores_main(&train[STATS_ADAPT])));
    text_append(text, " If it should not differ, check how it was prepared.");
    offer_recalibration(c, STATS_ADAPT, "adapt", "Store statistics of the validation data.");
}

static void on_overfitting(Case *c) {
    const Config *config = &c->trained->config;
    c->advice.text = format_text(
        "The model scores %.1f%% on the training data and at best %.1f%% on the validation data, "
        "and no choice of statistics closes the gap. %sMore data, augmentation or weight decay may "
        "narrow it.",
        c->finding->higher, c->finding->lower,
        c->diagnosis->layer_count ? ""
                                  : "It has no statistics to adapt, so validation data of another "
                                    "kind would look the same. ");
    if (!can_train_again(c->trained))
        return;
    Config changed = config_copy(config);
    changed.optim.weight_decay = fmax(5 * config->optim.weight_decay, 5e-4);
    Shape input = c->trained->job.model.input;
    enum { SMALLEST_TO_CROP = 24 }; /* `crop` moves an image by up to 4 pixels */
    if (!config->data.augment && min_int(input.height, input.width) >= SMALLEST_TO_CROP)
        changed.data.augment = 1u << AUGMENT_CROP;
    offer_retraining(c, &changed, "regularised",
                     format_text("Train again with more regularisation. Only that run can tell "
                                 "whether it helps, so compare the scores afterwards:"));
}

static void on_small_batches(Case *c) {
    const Diagnosis *diagnosis = c->diagnosis;
    const Trials *ladder = &diagnosis->ladder;
    char **text = &c->advice.text;
    if (diagnosis->imported) {
        const Trial *two = rung_at_two(ladder), *last = &ladder->items[ladder->count - 1];
        text_append(
            text,
            "The model scores %.1f%% even at a norm batch of %d, against %.1f%% at %d. Large "
            "shuffled batches do not teach that: it seems to have been trained on about %d "
            "examples, or as few classes, at a time.",
            two->scores.top1, two->norm_batch, last->scores.top1, last->norm_batch,
            diagnosis->trained_at.norm_batch);
    } else {
        text_append(text, "The model was trained at a norm batch of %d.",
                    diagnosis->run_norm_batch);
    }
    text_append(text, " It does not need such batches' statistics, but their noise tends to leave "
                      "the weights worse than they could be.");
    bool again = can_train_again(c->trained);
    if (again && diagnosis->fine_tuned)
        advise_pretrained(c);
    else if (!again || !advise_sync(c))
        advise_fine_tuning(c);
}

static void on_guessing(Case *c) {
    c->advice.text = format_text(
        "Under any statistics, the model does little better than guessing on the training data: "
        "its balanced accuracy is at best %.1f%%, where a guess has %.1f%%. Check that the classes "
        "are in the order of its training, and that data.mean, data.std, data.resize and data.size "
        "are those of its training. If they are, the training failed%s.",
        c->finding->higher, c->finding->lower,
        c->diagnosis->of_masks
            ? ""
            : ", as it does when the data is sorted by class and never shuffled");
}

static void on_health(Case *c) {
    const Diagnosis *diagnosis = c->diagnosis;
    const Config *config = &c->trained->config;
    char **text = &c->advice.text;
    text_append(text, "No fault shows beyond the noise of the sample. If the scores are low, the "
                      "weights have more to learn.");
    if (diagnosis->layer_count)
        text_append(text,
                    " Other statistics would have to gain %.1f points to count; a larger "
                    "--examples finds smaller gains.",
                    diagnosis->findings[VERDICT_BATCH_DEPENDENCE].threshold);
    int size = diagnosis->run_norm_batch;
    if (size > 0 && size < SAFE_NORM_BATCH)
        text_append(text,
                    " A norm batch of %d can also harm the weights themselves, which no statistics "
                    "show; to find out, train again with %s.",
                    size,
                    !config->model.init                ? "a larger one"
                    : config->norm.type == NORM_FROZEN ? "norm.decoder=group"
                                                       : "norm.type=frozen");
    if (diagnosis->imported && diagnosis->layer_count)
        text_append(text,
                    " Training on small batches can harm the weights and leave no other trace. If "
                    "yours had under %d examples a device, train again with more, or with SyncBN.",
                    SAFE_NORM_BATCH);
    if (norm_is_used(&config->norm, NORM_FROZEN))
        text_append(text,
                    " Frozen statistics are not measured; add norm.type=batch to check them.");
    if (diagnosis->sets < SET_COUNT)
        text_append(text, " Shift and overfitting were not checked; add data.val=PATH for that.");
}

Advice diagnosis_advice(const Diagnosis *diagnosis, Verdict verdict, const Trained *trained,
                        const Strings *overrides) {
    static void (*const ADVISERS[])(Case *) = {
        [VERDICT_BATCH_DEPENDENCE] = on_dependence,
        [VERDICT_STATISTICS] = on_statistics,
        [VERDICT_SHIFT] = on_shift,
        [VERDICT_SMALL_BATCHES] = on_small_batches,
        [VERDICT_OVERFITTING] = on_overfitting,
        [VERDICT_GUESSING] = on_guessing,
        [VERDICT_HEALTHY] = on_health,
    };
    Case c = {diagnosis, diagnosis->findings + verdict, trained, .overrides = overrides};
    ADVISERS[verdict](&c);
    return c.advice;
}

void advice_free(Advice *advice) {
    for (int i = 0; i < advice->count; i++) {
        free(advice->remedies[i].text);
        free(advice->remedies[i].command.arguments);
        free(advice->remedies[i].command.result);
    }
    free(advice->text);
}
