/* From a path to a diagnosis. Weights without running statistics may be GroupNorm's, or BatchNorm's
 * that have lost their buffers. They are read as both, and the reading that scores better stands.
 */
#include "study/diagnose/diagnose.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"

#include <math.h>

enum { USUAL_EXAMPLES = 2000, USUAL_WHOLE_IMAGES = 100 };

typedef struct {
    Trained trained;
    Strings overrides; /* the user's, and any that this reading needs */
    bool assumes_norm; /* where neither the file nor the user has told it */
    char *notices;     /* of its import, which are told if the reading stands */
} Reading;

static void reading_close(Reading *reading) {
    trained_close(&reading->trained);
    strings_free(&reading->overrides);
    if (reading->notices && log_current().notices)
        fputs(reading->notices, log_current().notices);
}

static bool is_given(const Strings *overrides, const char *key) {
    for (int i = 0; i < overrides->count; i++)
        if (key_matches(overrides->items[i], arena_text("%s=*", key)))
            return true;
    return false;
}

/* `addition` is one more override, or NULL. A norm that the file leaves open is GroupNorm. */
static Status reading_open(Reading *reading, const char *path, const Strings *given,
                           const char *addition, World *world, Error *error) {
    Strings *overrides = &reading->overrides;
    for (int i = 0; i < given->count; i++)
        strings_append(overrides, given->items[i]);
    for (;; trained_close(&reading->trained)) {
        if (addition)
            strings_append(overrides, addition);
        size_t size;
        Log log = log_redirect((Log){.notices = open_memstream(&reading->notices, &size)});
        Status status =
            trained_open_or_import(&reading->trained, path, overrides, true, world, error);
        fclose(log_redirect(log).notices);
        arena_keep(reading->notices);
        bool has_groups = is_given(overrides, "norm.groups");
        if (!status || !reading->trained.leaves_norm_open ||
            (has_groups && is_given(overrides, "norm.decoder")))
            return status;
        reading->assumes_norm = true;
        addition = has_groups ? "norm.decoder=group" : "norm.groups=auto";
    }
}

/* The tensors are the same for any number of groups, so the one with the least loss is taken. */
static Status find_groups(NormConfig *best, const Job *job, Error *error) {
    enum { AS_INSTANCE_NORM = -1 };
    static const int GROUPS[] = {0, 1, 2, 4, 8, 16, 32, AS_INSTANCE_NORM};
    Dataset sample = dataset_probe(&job->data.train, job);
    double least = INFINITY;
    for (int i = 0; i < COUNT_OF(GROUPS); i++) {
        Config config = *job->config;
        config.norm.groups = max_int(GROUPS[i], 0);
        if (GROUPS[i] == AS_INSTANCE_NORM && config.norm.type == NORM_GROUP)
            config.norm.type = NORM_INSTANCE;
        if (GROUPS[i] == AS_INSTANCE_NORM && config.norm.decoder == 1 + NORM_GROUP)
            config.norm.decoder = 1 + NORM_INSTANCE;
        Job variant = job_variant(job, &config);
        Scores scores = {0}; /* none if the groups do not divide the channels */
        TRY(sample_try(&scores, &variant, &sample, (Evaluation){0}, error));
        if (scores.count && scores.loss < least) {
            least = scores.loss;
            *best = config.norm;
        }
    }
    return STATUS_OK;
}

/* An import that was told `auto`, or that an earlier release made, has only guessed GroupNorm. */
static bool may_have_lost_buffers(const Reading *reading, const Strings *given) {
    const NormConfig *norm = &reading->trained.config.norm;
    if (!reading->trained.imported || is_given(given, "norm.type") ||
        is_given(given, "norm.groups"))
        return false;
    return reading->assumes_norm ? !norm_kind(norm->type)->has_buffers
                                 : norm->type == NORM_GROUP && !norm->groups;
}

/* If BatchNorm scores better on the same data, it replaces the diagnosis and gives the advice. */
static Status try_batch_norm(Diagnosis *diagnosis, Reading *first, const Strings *given,
                             int examples, Error *error) {
    const char *path = first->trained.path;
    notice("%s may have been saved without BatchNorm's buffers, so that is tried too", path);
    Attempt attempt;
    TRY(attempt_begin(&attempt, &first->trained.job, error));
    SCOPED(reading_close) Reading second = {0};
    Status status = reading_open(&second, path, given, "norm.type=batch", &attempt.inner, error);
    Trained lent = second.trained;
    lent.job.data = first->trained.job.data;
    lent.job.model.input = first->trained.job.model.input;
    Diagnosis other = {0};
    if (status == STATUS_OK)
        status = diagnosis_measure(&other, &lent, lent.config.norm, examples, error);
    bool is_better = status == STATUS_OK && diagnosis_scores_better(&other, diagnosis);
    if (is_better) {
        *diagnosis = other;
        diagnosis_advise(diagnosis, &lent, &second.overrides);
        notice("%s scores far better with BatchNorm than with GroupNorm, so it seems to have been "
               "saved without its buffers, and this diagnosis is with norm.type=batch. If you "
               "can, save the whole state_dict() again",
               path);
    }
    (is_better ? first : &second)->notices = NULL;
    status = attempt_end(&attempt, status, error);
    return status == STATUS_BAD_INPUT ? STATUS_OK : status;
}

Status diagnose(Diagnosis *diagnosis, const char *path, const Strings *overrides, int examples,
                World *world, Error *error) {
    SCOPED(reading_close) Reading reading = {0};
    Trained *trained = &reading.trained;
    TRY(reading_open(&reading, path, overrides, NULL, world, error));
    if (!trained->config.data.train)
        return BAD_INPUT(error, "data.train is not set; add data.train=PATH, with the model's "
                                "training images or labelled ones like them, and data.val=PATH");
    TRY(trained_open_data(trained, true, true, error));
    NormConfig norm = trained->config.norm;
    if (reading.assumes_norm && !is_given(overrides, "norm.groups"))
        TRY(find_groups(&norm, &trained->job, error));
    if (!examples)
        examples = task_of(&trained->config)->labels_pixels ? USUAL_WHOLE_IMAGES : USUAL_EXAMPLES;
    TRY(diagnosis_measure(diagnosis, trained, norm, examples, error));
    if (may_have_lost_buffers(&reading, overrides))
        TRY(try_batch_norm(diagnosis, &reading, overrides, examples, error));
    if (diagnosis->advice_count)
        return STATUS_OK;
    diagnosis_advise(diagnosis, trained, &reading.overrides);
    const char *groups = norm.groups ? arena_text("%d", norm.groups) : "auto";
    if (reading.assumes_norm)
        notice("%s does not say which norm it had. This diagnosis is with %s, which scored best",
               path,
               norm_is_used(&norm, NORM_GROUP) ? arena_text("GroupNorm and norm.groups=%s", groups)
                                               : "InstanceNorm");
    return STATUS_OK;
}
