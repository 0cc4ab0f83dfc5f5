#include "study/diagnose/subject.h"

#include "base/log.h"
#include "base/memory.h"
#include "infer/attempt.h"
#include "study/diagnose/sample.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_EXAMPLES = 2000, USUAL_WHOLE_IMAGES = 100 };

/* In place of a number of groups: one for each channel. */
enum { AS_INSTANCE_NORM = -1 };

static NormConfig with_groups(NormConfig given, int groups) {
    given.groups = max_int(groups, 0);
    if (groups == AS_INSTANCE_NORM && given.type == NORM_GROUP)
        given.type = NORM_INSTANCE;
    if (groups == AS_INSTANCE_NORM && given.decoder == 1 + NORM_GROUP)
        given.decoder = 1 + NORM_INSTANCE;
    return given;
}

/* The tensors are the same for any number of groups, so the one with the least loss is taken. */
static Status find_groups(Job *job, NormConfig *norm, Error *error) {
    static const int GROUPS[] = {0, 1, 2, 4, 8, 16, 32, AS_INSTANCE_NORM};
    NormConfig given = *norm;
    Dataset sample = dataset_probe(&job->data.train, job);
    Status status = STATUS_OK;
    double least = INFINITY;
    int best = 0;
    for (int i = 0; i < COUNT_OF(GROUPS) && status == STATUS_OK; i++) {
        Attempt attempt;
        status = attempt_begin(&attempt, job, error);
        if (status != STATUS_OK)
            break;
        Scores scores;
        *norm = with_groups(given, GROUPS[i]);
        status =
            attempt_end(&attempt, evaluate(&scores, job, &sample, (Evaluation){0}, error), error);
        if (status == STATUS_OK && scores.loss < least) {
            least = scores.loss;
            best = GROUPS[i];
        }
        scores_free(&scores);
        if (status == STATUS_BAD_INPUT) /* they do not divide the channels */
            status = STATUS_OK;
    }
    *norm = with_groups(given, best);
    return status;
}

static bool is_given(const Strings *overrides, const char *key) {
    size_t length = strlen(key);
    for (int i = 0; i < overrides->count; i++)
        if (strncmp(overrides->items[i], key, length) == 0 && overrides->items[i][length] == '=')
            return true;
    return false;
}

/* Where the file leaves the norm open, this reads it as GroupNorm. */
static Status open_model(Subject *subject, const char *path, World *world, Error *error) {
    Trained *trained = &subject->trained;
    Strings *overrides = &subject->overrides;
    Status status;
    while ((status = trained_open_or_import(trained, path, overrides, true, world, error)) &&
           trained->leaves_norm_open) {
        subject->assumes_norm = true;
        if (!is_given(overrides, "norm.groups")) {
            subject->finds_groups = true;
            strings_append(overrides, "norm.groups=auto");
        } else if (!is_given(overrides, "norm.decoder")) {
            strings_append(overrides, "norm.decoder=group");
        } else {
            break;
        }
        trained_close(trained);
    }
    return status;
}

static Status open_and_diagnose(Subject *subject, const char *path, int examples, World *world,
                                Error *error) {
    Trained *trained = &subject->trained;
    TRY(open_model(subject, path, world, error));
    if (!trained->config.data.train)
        return BAD_INPUT(error, "data.train is not set; add data.train=PATH, with the model's "
                                "training images or labelled ones like them, and data.val=PATH");
    TRY(trained_open_data(trained, true, true, error));
    if (subject->finds_groups)
        TRY(find_groups(&trained->job, &trained->config.norm, error));
    if (!examples)
        examples = task_of(&trained->config)->labels_pixels ? USUAL_WHOLE_IMAGES : USUAL_EXAMPLES;
    return diagnose(&subject->diagnosis, trained, examples, error);
}

/* An import that was told `auto`, or that an earlier release made, has only guessed GroupNorm. */
static bool may_have_lost_buffers(const Subject *subject, const Strings *overrides) {
    const Config *config = &subject->trained.config;
    if (!subject->trained.imported || is_given(overrides, "norm.type") ||
        is_given(overrides, "norm.groups"))
        return false;
    return subject->assumes_norm ? !norm_kind(config->norm.type)->has_buffers
                                 : config->norm.type == NORM_GROUP && !config->norm.groups;
}

static Status try_batch_norm(Subject *subject, Job *first, const char *path, int examples,
                             Error *error) {
    World *world = first->world;
    notice("%s may have been saved without BatchNorm's buffers, so that is tried too", path);
    strings_append(&subject->overrides, "norm.type=batch");
    Attempt attempt;
    TRY(attempt_begin(&attempt, first, error));

    Status status = open_and_diagnose(subject, path, examples, &attempt.inner, error);

    subject->trained.job.world = world;
    return attempt_end(&attempt, status, error);
}

static void tell_assumed_norm(const Subject *subject, const char *path) {
    const NormConfig *norm = &subject->trained.config.norm;
    char groups[32] = "auto";
    if (norm->groups)
        snprintf(groups, sizeof groups, "%d", norm->groups);
    bool has_groups = norm_is_used(norm, NORM_GROUP);
    notice("%s does not say which norm it had. This diagnosis is with %s%s, which scored best",
           path, has_groups ? "GroupNorm and norm.groups=" : "InstanceNorm",
           has_groups ? groups : "");
}

Status subject_diagnose(const Subject **found, Subject readings[2], const char *path,
                        const Strings *overrides, int examples, World *world, Error *error) {
    Subject *as_given = &readings[0], *as_batch_norm = &readings[1];
    *as_given = *as_batch_norm = (Subject){0};
    *found = as_given;
    for (int i = 0; i < overrides->count; i++) {
        strings_append(&as_given->overrides, overrides->items[i]);
        strings_append(&as_batch_norm->overrides, overrides->items[i]);
    }

    TRY(open_and_diagnose(as_given, path, examples, world, error));
    if (may_have_lost_buffers(as_given, overrides)) {
        Status status =
            try_batch_norm(as_batch_norm, &as_given->trained.job, path, examples, error);
        if (status != STATUS_BAD_INPUT)
            TRY(status);
        if (status == STATUS_OK &&
            diagnosis_scores_better(&as_batch_norm->diagnosis, &as_given->diagnosis))
            *found = as_batch_norm;
    }
    if (*found == as_batch_norm)
        notice("%s scores far better with BatchNorm than with GroupNorm, so it seems to have been "
               "saved without its buffers, and this diagnosis is with norm.type=batch. If you "
               "can, save the whole state_dict() again",
               path);
    else if (as_given->assumes_norm)
        tell_assumed_norm(as_given, path);
    return STATUS_OK;
}

void subject_free(Subject *subject) {
    diagnosis_free(&subject->diagnosis);
    trained_close(&subject->trained);
    strings_free(&subject->overrides);
}
