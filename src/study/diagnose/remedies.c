/* The remedies that suit a verdict, as shell commands. */
#include "base/arena.h"
#include "base/text.h"
#include "config/values.h"
#include "io/files.h"
#include "run/train.h"
#include "study/diagnose/diagnose.h"

#include <libgen.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* In points of the headline score. Less on the sample might be a loss on the whole set. */
static const double LEAST_GAIN = 1;

typedef struct {
    const Diagnosis *diagnosis;
    const Trained *trained;
    const Strings *overrides;
    const char *file;   /* the run's config file, or the empty config if that cannot be read */
    const Config *base; /* what `file` holds */
    bool can_train_again;
    Advice *advice;
} Case;

static void add_word(Remedy *remedy, const char *word) {
    arena_append(&remedy->arguments, " %s", shell_word(word));
}

/* KEY=PATH, or the path alone. In a value, a quote or `~` at the start has a meaning of its own.
 * Alone, a path that starts with `-` would be read as a flag, and a name with `=` as an override.
 */
static void add_path(Remedy *remedy, const char *key, const char *path) {
    bool misread =
        key ? strchr("'\"~", path[0]) != NULL : path[0] == '-' || path[strcspn(path, "=/")] == '=';
    add_word(remedy,
             arena_text("%s%s%s%s", key ? key : "", key ? "=" : "", misread ? "./" : "", path));
}

static Remedy *offer(Case *c, const char *text, const char *command, const char *path) {
    Remedy *remedy = &c->advice->remedies[c->advice->count++];
    *remedy = (Remedy){text, .arguments = arena_text("%s", command)};
    add_path(remedy, NULL, path);
    return remedy;
}

/* PATH-ENDING, without the extension that a file of weights has. If the folder is read-only, as
 * shared models often are, then the same name in the current folder. */
static const char *name_beside(const char *path, const char *ending, const char *extension) {
    size_t length = strlen(path);
    if (text_ends_with(path, ".h5") || text_ends_with(path, ".safetensors"))
        length = strrchr(path, '.') - path;
    while (length > 1 && path[length - 1] == '/')
        length--;
    bool is_dots = path[length - 1] == '.'; /* such as `..`, which is no name to add to */
    char *name = arena_text("%.*s%s%s", (int)length, path, is_dots ? "/" : "-", ending);
    bool is_read_only = access(dirname(arena_text("%s", name)), W_OK) != 0;
    return file_unused_name(is_read_only && strchr(name, '/') ? strrchr(name, '/') + 1 : name,
                            extension);
}

/* KEY=VALUE for each key that matches the pattern and that `wanted` has otherwise than `base`. */
static void add_differences(Remedy *remedy, const Config *base, const Config *wanted,
                            const char *pattern) {
    for (int i = 0; option_at(i); i++) {
        const Option *option = option_at(i);
        bool replaced = false;
        EACH_RIVAL(rival, option)
        replaced |= !value_is_blank(wanted, rival);
        if (!key_matches(option->key, pattern) || !option_applies(option, wanted) || replaced ||
            value_equals(base, wanted, option))
            continue;
        const char *value = arena_keep(value_format(wanted, option));
        if (option->type == OPTION_PATH && strchr(value, '/')) /* no need for YAML's quotes */
            add_path(remedy, option->key, *(char *const *)((const char *)wanted + option->offset));
        else
            add_word(remedy, arena_text("%s=%s", option->key, value));
    }
}

static void add_run_folder(Remedy *remedy, const char *beside, const char *ending) {
    const char *folder = name_beside(beside, ending, "");
    add_path(remedy, "run.dir", folder);
    remedy->result = arena_text("%s/checkpoint.h5", folder);
}

/* The diagnosis has scored these statistics already, so they are offered only if they help on the
 * validation data, or without that on the training data. */
static void offer_recalibration(Case *c, EvalStats stats, const char *action) {
    ScoredSet set = c->diagnosis->sets - 1;
    const char *name = set == ON_TRAIN ? "training" : "validation";
    const char *kind = arena_text("%s", choice_name(eval_stats_names, stats).text);
    double before = scores_main(&c->diagnosis->scores[set][STATS_RUNNING]);
    double after = scores_main(&c->diagnosis->scores[set][stats]);
    if (!(after >= before + LEAST_GAIN)) {
        arena_append(
            &c->advice->text,
            " `%s` statistics do not clearly raise the %s score (%.1f%% against %.1f%%), so do not "
            "store them.",
            kind, name, after, before);
        return;
    }
    const char *text = arena_text("%s That takes the %s score from %.1f%% to %.1f%%:", action, name,
                                  before, after);
    Remedy *remedy = offer(c, text, "recalibrate", c->trained->path);
    remedy->result = name_beside(c->trained->path, stats == STATS_BATCH ? "instance" : kind, ".h5");
    add_path(remedy, NULL, remedy->result);
    for (int i = 0; i < c->overrides->count; i++)
        add_word(remedy, c->overrides->items[i]);
    if (stats != STATS_PRECISE)
        add_word(remedy, arena_text("eval.stats=%s", kind));
    if (c->diagnosis->norm_batch != evaluation_norm_batch(&c->trained->config))
        add_word(remedy, arena_text("eval.norm_batch=%d", c->diagnosis->norm_batch));
}

static const char *const EMPTY_CONFIG = "/dev/null";

static void offer_retraining(Case *c, const Config *changed, const char *ending, const char *text) {
    Remedy *remedy = offer(c, text, "train", c->file);
    add_differences(remedy, c->base, changed, "@(!(run.*)|run.stop_after_steps)");
    add_run_folder(remedy,
                   c->file == EMPTY_CONFIG ? c->trained->path : dirname(arena_text("%s", c->file)),
                   ending);
}

static void advise_fine_tuning(Case *c) {
    enum { FEWEST_STEPS = 500 };
    int count = c->trained->job.data.train.count, size = min_int(SAFE_NORM_BATCH, count);
    const char *text = arena_text("Fine-tune the weights on shuffled batches of %d. That keeps "
                                  "BatchNorm; compare the scores afterwards:",
                                  size);
    SCOPED(config_free) Config empty = {0};
    (void)config_load_stored(&empty, EMPTY_CONFIG, &(Error){0});
    Remedy *remedy = offer(c, text, "train", EMPTY_CONFIG);
    add_path(remedy, "model.init", c->trained->path);
    add_differences(remedy, &empty, &c->trained->config,
                    "@(model.!(init|reset|freeze|net)|norm.eps|data.!(order|class_run))");
    for (int i = 0; i < c->overrides->count; i++) /* any other net comes with the weights */
        if (key_matches(c->overrides->items[i], "model.net=*"))
            add_word(remedy, c->overrides->items[i]);
    arena_append(&remedy->arguments, " batch.per_device=%d optim.lr=0.01 train.steps=%d", size,
                 max_int(FEWEST_STEPS, count / size));
    add_run_folder(remedy, c->trained->path, "tuned");
}

static double two_digits(double value) {
    return strtod(arena_text("%.2g", value), NULL);
}

/* With frozen statistics nothing rescales the activations, so a rate that BatchNorm bears can
 * diverge. The limits are usual rates for fine-tuning at a step batch of 32. */
static void limit_updates(OptimizerConfig *optim, double step) {
    if (!optim->clip_norm)
        optim->clip_norm = 1;
    double most = (optimizer_is_like_adamw(optim->type) ? 0.001 : 0.01) * sqrt(step / 32);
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

/* Each of these changes its own copy of the config. This one fails if the devices together have too
 * few examples. */
static bool advise_sync(Case *c, Config config) {
    int together = config.batch.per_device * config.batch.devices;
    if (together < SAFE_NORM_BATCH || together <= norm_batch(&config.batch, &config.norm))
        return false;
    replace_batch_norms(&config.norm, NORM_SYNC);
    config.norm.sync_devices = 0;
    offer_retraining(c, &config, "sync",
                     arena_text("%s again with SyncBN, which makes the norm batch %d:",
                                config.model.init ? "Fine-tune" : "Train", together));
    return true;
}

/* Pretrained weights expect BatchNorm, and another norm would lose what they compute. */
static void advise_pretrained(Case *c, Config config) {
    advise_sync(c, config);
    replace_batch_norms(&config.norm, NORM_FROZEN);
    limit_updates(&config.optim, step_batch(&config.batch));
    const char *decoder = config.model.decoder ? ", and GroupNorm in a decoder that has none" : "";
    offer_retraining(c, &config, "frozen",
                     arena_text("Fine-tune again with the pretrained statistics frozen%s, which "
                                "works at any batch size but needs small updates:",
                                decoder));
}

static void advise_from_scratch(Case *c, Config config) {
    advise_sync(c, config);
    PerExampleNorm other = per_example_norm(&c->trained->job);
    replace_batch_norms(&config.norm, other.type);
    config.model.standardize_weights |= other.standardize_weights;
    offer_retraining(c, &config, choice_name(norm_type_names, other.type).text,
                     arena_text("Train again with a larger norm batch, or with %s, which treats "
                                "each example alone%s:",
                                other.type == NORM_LAYER ? "LayerNorm" : "GroupNorm",
                                other.standardize_weights ? ", and standardised weights" : ""));
}

static void advise_on_dependence(Case *c, Config config) {
    bool sorted = c->diagnosis->needs_sorted_batches, again = c->can_train_again;
    const char *init = config.model.init;
    if (!again && !c->trained->imported)
        arena_append(
            &c->advice->text, " The run cannot be repeated from here, since its %s is missing.",
            init && access(init, F_OK) ? arena_text("model.init, %s,", init) : "config.yaml");
    if (again && sorted) {
        config.data.order = ORDER_SHUFFLE;
        offer_retraining(c, &config, "shuffle", "Train again on shuffled batches:");
    } else if (again) {
        (init ? advise_pretrained : advise_from_scratch)(c, config);
    }
    if (!sorted && c->diagnosis->norm_batch == 1 &&
        instance_norm_check(&c->trained->job, &(Error){0}) == STATUS_OK)
        offer_recalibration(
            c, STATS_BATCH,
            "BatchNorm on one example is InstanceNorm, so use the same weights with InstanceNorm.");
    if (!again)
        advise_fine_tuning(c);
}

/* One more entry for data.augment, the mildest first: strong ones take long runs to pay. */
static unsigned further_augmentation(const Trained *trained, unsigned present) {
    enum { SMALLEST_TO_AUGMENT = 24 }; /* `crop` moves an image by up to 4 pixels */
    Shape input = trained->job.model.input;
    if (min_int(input.height, input.width) < SMALLEST_TO_AUGMENT)
        return 0;
    unsigned moving = 1u << AUGMENT_CROP | 1u << AUGMENT_RESIZED_CROP | 1u << AUGMENT_SCALE;
    if (!(present & moving))
        return 1u << AUGMENT_CROP;
    bool are_photos = !task_of(&trained->config)->labels_pixels && input.channels == 3;
    return are_photos ? 1u << AUGMENT_TRIVIAL & ~present : 0;
}

/* AdamW shrinks a weight by only lr · decay in a step, so SGD's usual decay does nothing there. It
 * gets one that comes to a factor of about e over the run. */
static double least_decay(const Trained *trained) {
    const OptimizerConfig *optim = &trained->config.optim;
    if (!optimizer_is_like_adamw(optim->type))
        return 5e-4;
    double summed_rate = optim->lr * (double)trained->checkpoint.info.total_steps / 2;
    return two_digits(fmin(fmax(1 / summed_rate, 0.05), 5));
}

static void advise_regularising(Case *c, Config config) {
    unsigned more = further_augmentation(c->trained, config.data.augment.set);
    config.data.augment.set |= more;
    if (more && !config.schedule.milestones.count) { /* harder examples take longer to learn */
        config.train.epochs *= 2;
        config.train.steps *= 2;
    }
    /* Decay pulls pretrained weights towards zero, and not towards what they knew. */
    if (!more || !config.model.init)
        config.optim.weight_decay = fmax(5 * config.optim.weight_decay, least_decay(c->trained));
    offer_retraining(c, &config, "regularised",
                     arena_text("Train again with more %s. Only that run can tell "
                                "whether it helps, so compare the scores afterwards:",
                                more ? "augmentation" : "weight decay"));
}

static void offer_remedies(Case *c, Verdict verdict, Config config) {
    bool again = c->can_train_again;
    if (verdict == VERDICT_BATCH_DEPENDENCE)
        advise_on_dependence(c, config);
    else if (verdict == VERDICT_STATISTICS)
        offer_recalibration(c, STATS_PRECISE, "Store statistics of the training data.");
    else if (verdict == VERDICT_SHIFT)
        offer_recalibration(c, STATS_ADAPT, "Store statistics of the validation data.");
    else if (verdict == VERDICT_OVERFITTING && again)
        advise_regularising(c, config);
    else if (verdict == VERDICT_SMALL_BATCHES && again && c->diagnosis->fine_tuned)
        advise_pretrained(c, config);
    else if (verdict == VERDICT_SMALL_BATCHES && !(again && advise_sync(c, config)))
        advise_fine_tuning(c);
}

void diagnosis_advise(Diagnosis *diagnosis, const Trained *trained, const Strings *overrides) {
    const ModelConfig *model = &trained->config.model;
    SCOPED(config_free) Config base = {0};
    Case c = {diagnosis, trained, overrides, .base = &base,
              .file = arena_text("%s/config.yaml", dirname(arena_text("%s", trained->path)))};
    if (trained->imported || config_load_stored(&base, c.file, &(Error){0}) != STATUS_OK) {
        config_free(&base);
        (void)config_load_stored(&base, c.file = EMPTY_CONFIG, &(Error){0});
    }
    /* A command cannot spell out a net, so that must come from the run's config file. */
    c.can_train_again =
        !trained->imported && (!model->init || access(model->init, F_OK) == 0) &&
        (!model->net || value_equals(&base, &trained->config, option_named("model.net")));
    Verdict first = diagnosis->verdict;
    for (Verdict verdict = first; verdict == first || verdict < VERDICT_HEALTHY; verdict++) {
        if (verdict != first && !diagnosis->findings[verdict].found)
            continue;
        c.advice = &diagnosis->advice[diagnosis->advice_count++];
        *c.advice = (Advice){verdict, .text = diagnosis_explain(diagnosis, verdict, trained)};
        offer_remedies(&c, verdict, trained->config);
    }
}
