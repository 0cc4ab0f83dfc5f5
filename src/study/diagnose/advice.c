/* A verdict in plain words, and the command that helps. */
#include "core/memory.h"
#include "io/text.h"
#include "study/diagnose/diagnose.h"

#include <libgen.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Appends a word to a shell command, and frees the word. */
static void add_word(char **command, char *word) {
    static const char PLAIN[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789./=_-";
    char *quoted = text_for_shell(word);
    text_append(command, " %s", word[strspn(word, PLAIN)] ? quoted : word);
    free(quoted);
    free(word);
}

static char *recalibration(const char *path, const Strings *overrides, EvalStats stats) {
    ChoiceName name = choice_name(eval_stats_names, stats);
    size_t stem = strlen(path) - (text_ends_with(path, ".h5") ? strlen(".h5") : 0);
    char *command = format_text("cohort recalibrate");
    add_word(&command, format_text("%s", path));
    add_word(&command, format_text("%.*s-%s.h5", (int)stem, path, name.text));
    for (int i = 0; i < overrides->count; i++)
        add_word(&command, format_text("%s", overrides->items[i]));
    if (stats != STATS_PRECISE)
        add_word(&command, format_text("eval.stats=%s", name.text));
    return command;
}

/* From the config in the checkpoint's run folder, into a new folder beside that. */
static char *retraining(const char *path, const char *ending, char *change) {
    char *copy = format_text("%s", path), *command = format_text("cohort train");
    const char *folder = dirname(copy);
    char *config = format_text("%s/config.yaml", folder);
    add_word(&command, format_text("%s", access(config, F_OK) == 0 ? config : "CONFIG"));
    bool named = folder[strlen(folder) - 1] != '.';
    add_word(&command, format_text("run.dir=%s%s%s", folder, named ? "-" : "/", ending));
    add_word(&command, change);
    free(config);
    free(copy);
    return command;
}

static const char *set_name(const Finding *finding) {
    return finding->set == ON_TRAIN ? "training" : "validation";
}

static Advice on_dependence(const Finding *finding, const Config *config, const char *path) {
    int size = norm_batch(&config->batch, &config->norm);
    bool ordered = size > 1 && finding->set == ON_TRAIN &&
                   (config->data.order == ORDER_BY_CLASS || config->data.order == ORDER_SEQUENTIAL);
    return (Advice){
        format_text("The net needs its batch's own statistics: with them it scores %.1f%% on %s "
                    "data, and with the best fixed ones %.1f%%. No repair of the checkpoint closes "
                    "that. Its norm batch is %d%s.",
                    finding->higher, set_name(finding), finding->lower, size,
                    ordered ? ", and is not drawn at random. Train again with shuffled batches"
                            : ". Train again with a larger one, or with a norm that treats each "
                              "example alone"),
        ordered ? retraining(path, "shuffle", format_text("data.order=shuffle"))
                : retraining(path, "group", format_text("norm.type=group"))};
}

static Advice on_overfitting(const Diagnosis *diagnosis, const Job *job, const char *path) {
    const Finding *finding = &diagnosis->findings[VERDICT_OVERFITTING];
    const Config *config = job->config;
    double decay = fmax(5 * config->optim.weight_decay, 5e-4);
    Advice advice = {
        format_text("The net scores %.1f%% on training data and at best %.1f%% on validation data, "
                    "and no choice of statistics closes the gap. %sMore data, augmentation or "
                    "weight decay may narrow it.",
                    finding->higher, finding->lower,
                    diagnosis->layer_count ? ""
                                           : "There are none to adapt, so validation data of "
                                             "another kind would look the same. "),
        retraining(path, "regularised", format_text("optim.weight_decay=%g", decay))};
    if (!config->data.augment && job->model.input.height > 1)
        add_word(&advice.command, format_text("data.augment=[crop]"));
    return advice;
}

static char *on_health(const Diagnosis *diagnosis, const Config *config) {
    char noise[128] = "";
    if (diagnosis->layer_count)
        snprintf(noise, sizeof noise,
                 " Other statistics would have to gain %.1f points to count; --examples sets the "
                 "size of the sample.",
                 diagnosis->findings[VERDICT_STATISTICS].threshold);
    return format_text(
        "No fault shows beyond the noise of the sample; if the scores are low, the weights have "
        "more to learn.%s%s%s",
        noise,
        config->norm.type == NORM_FROZEN
            ? " Frozen statistics are not measured; add norm.type=batch to check them."
            : "",
        diagnosis->sets < SET_COUNT
            ? " Shift and overfitting were not checked; add data.val=PATH for that."
            : "");
}

Advice diagnosis_advice(const Diagnosis *diagnosis, Verdict verdict, const Job *job,
                        const char *path, const Strings *overrides) {
    const Finding *finding = diagnosis->findings + verdict;
    switch (verdict) {
    case VERDICT_BATCH_DEPENDENCE:
        return on_dependence(finding, job->config, path);
    case VERDICT_STATISTICS:
        return (Advice){format_text("The stored statistics are stale or noisy: measuring them "
                                    "again raises the score on %s data from %.1f%% to %.1f%%, with "
                                    "the same weights.",
                                    set_name(finding), finding->lower, finding->higher),
                        recalibration(path, overrides, STATS_PRECISE)};
    case VERDICT_SHIFT:
        return (Advice){format_text("The validation data differs from the training data: "
                                    "statistics adapted to it raise its score from %.1f%% to "
                                    "%.1f%%. If it should not differ, check how it was prepared.",
                                    finding->lower, finding->higher),
                        recalibration(path, overrides, STATS_ADAPT)};
    case VERDICT_OVERFITTING:
        return on_overfitting(diagnosis, job, path);
    default:
        return (Advice){.text = on_health(diagnosis, job->config)};
    }
}
