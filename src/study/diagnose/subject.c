#include "study/diagnose/subject.h"

#include "core/log.h"
#include "core/memory.h"
#include "train/attempt.h"

enum { USUAL_EXAMPLES = 2000, USUAL_MASKS = 100 };

static Status open_and_diagnose(Subject *subject, const char *path, int examples, World *world,
                                Error *error) {
    Trained *trained = &subject->trained;
    TRY(trained_open_or_import(trained, path, &subject->overrides, true, world, error));
    if (!trained->config.data.train)
        return BAD_INPUT(error, "data.train is not set; add data.train=PATH, with the model's "
                                "training images or labelled ones like them, and data.val=PATH");
    TRY(trained_open_data(trained, true, true, error));
    if (!examples)
        examples = trained->config.data.segments ? USUAL_MASKS : USUAL_EXAMPLES;
    return diagnose(&subject->diagnosis, trained, examples, error);
}

static bool may_have_lost_buffers(const Trained *trained) {
    const Config *config = &trained->config;
    return trained->imported && config->norm.type == NORM_GROUP && !config->norm.groups &&
           config_origin(config, "norm.type") != ORIGIN_OVERRIDE;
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
    if (!may_have_lost_buffers(&as_given->trained))
        return STATUS_OK;

    strings_append(&as_batch_norm->overrides, "norm.type=batch");
    Attempt attempt;
    TRY(attempt_begin(&attempt, &as_given->trained.job, error));
    Log log = log_redirect((Log){0}); /* the first reading has given the notices */
    Status status = open_and_diagnose(as_batch_norm, path, examples, &attempt.inner, error);
    log_redirect(log);
    status = attempt_end(&attempt, status, error);
    as_batch_norm->trained.job.world = world;
    if (status == STATUS_OK &&
        diagnosis_scores_better(&as_batch_norm->diagnosis, &as_given->diagnosis)) {
        warning("%s scores far better with BatchNorm than with GroupNorm, so it seems to have been "
                "saved without its buffers, and this diagnosis is with norm.type=batch. If you "
                "can, save the whole state_dict() again",
                path);
        *found = as_batch_norm;
    }
    return status == STATUS_BAD_INPUT ? STATUS_OK : status;
}

void subject_free(Subject *subject) {
    diagnosis_free(&subject->diagnosis);
    trained_close(&subject->trained);
    strings_free(&subject->overrides);
}
