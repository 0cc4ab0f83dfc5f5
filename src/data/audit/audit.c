/* Which checks apply to which set, and what becomes of their findings. */
#include "data/audit/audit.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "data/audit/checks.h"

/* Findings of one topic usually have one cause, so only the first of them is reported. */
typedef enum { LABELS, MASKS, SCALE, CONTENT, CROP, TOPIC_COUNT } Topic;

static const struct {
    Check *run;
    Topic topic;
} CHECKS[] = {
    {single_class, LABELS},           {splits_read_as_classes, LABELS},
    {class_for_each_example, LABELS}, {classes_without_examples, LABELS},
    {masks_of_one_class, MASKS},      {classes_without_pixels, MASKS},
    {depths_disagree, SCALE},         {floats_on_two_scales, SCALE},
    {extreme_values, SCALE},          {sets_on_two_scales, SCALE},
    {one_set_is_inverted, SCALE},     {only_one_set_is_grey, SCALE},
    {unfit_mean_and_std, SCALE},      {content_in_alpha, CONTENT},
    {dropped_band, CONTENT},          {blank_images, CONTENT},
    {lost_to_the_crop, CROP},
};

static bool applies(Topic topic, const AuditedSet *of, AuditPurpose purpose) {
    if (!of->set->count)
        return false;
    if (of->source->format == &synthetic_format) /* which is for trying out any other setting */
        return topic == SCALE;
    if (topic != LABELS && topic != MASKS)
        return true;
    return (topic == MASKS) == of->data->config->segments && of->set == &of->data->train &&
           purpose != AUDIT_TO_SCORE;
}

/* A stored run goes on with the data that it began with, and its model is scored on that data. */
static bool was_accepted_before(const AuditedSet *of, const DataRequest *request) {
    if (request->audit != AUDIT_TO_SCORE)
        return request->audit == AUDIT_TO_RESUME ||
               legacy(request->began_with)->accepts_doubtful_data;
    return of->set->fingerprint == request->model_fingerprints[of->set == &of->data->val];
}

static Status run_checks(const AuditedSet sets[2], const DataRequest *request, Error *error) {
    Error doubts[TOPIC_COUNT] = {0}; /* held back, so that a refusal is the only message */
    for (int check = 0; check < COUNT_OF(CHECKS); check++)
        for (int s = 0; s < 2; s++) {
            Topic topic = CHECKS[check].topic;
            Error finding;
            Verdict verdict = applies(topic, &sets[s], request->audit)
                                  ? CHECKS[check].run(&sets[s], &finding)
                                  : SOUND;
            if (verdict == WRONG && !was_accepted_before(&sets[s], request))
                return BAD_INPUT(error, "%s", finding.message);
            if (verdict != SOUND && !*doubts[topic].message)
                doubts[topic] = finding;
        }
    for (int topic = 0; topic < TOPIC_COUNT; topic++)
        if (*doubts[topic].message)
            warning("%s", doubts[topic].message);
    return STATUS_OK;
}

static Status prepare(AuditedSet *of, const Data *data, const Dataset *set, AuditPurpose purpose,
                      Error *error) {
    *of = (AuditedSet){data, set, set->source, .is_for_pack = purpose == AUDIT_TO_PACK};
    for (int c = 0; c < data->classes && set->count && set == &data->train; c++)
        of->classes_present += set->class_sizes[c] > 0;
    return pixel_sample_take(&of->sample, data, set, error);
}

static void free_samples(AuditedSet (*sets)[2]) {
    pixel_sample_free(&(*sets)[0].sample);
    pixel_sample_free(&(*sets)[1].sample);
}

Status audit_data(const Data *data, const DataRequest *request, Error *error) {
    if (request->audit == AUDIT_NONE || data->config->audited)
        return STATUS_OK;
    SCOPED(free_samples) AuditedSet sets[2] = {0};
    TRY(prepare(&sets[0], data, &data->train, request->audit, error));
    TRY(prepare(&sets[1], data, &data->val, request->audit, error));
    sets[1].train = data->train.count ? &sets[0] : NULL;
    return run_checks(sets, request, error);
}
