/* Which checks apply to which set, and what becomes of their findings. */
#include "data/audit/audit.h"

#include "base/log.h"
#include "data/audit/checks.h"

/* Findings of one topic usually have one cause, so only the first of them is reported. */
typedef enum { LABELS, SCALE, CONTENT, CROP, TOPIC_COUNT } Topic;

static const struct {
    Check *run;
    Topic topic;
} CHECKS[] = {
    {single_class, LABELS},           {splits_read_as_classes, LABELS},
    {class_for_each_example, LABELS}, {empty_classes, LABELS},
    {depths_disagree, SCALE},         {floats_on_two_scales, SCALE},
    {extreme_values, SCALE},          {sets_on_two_scales, SCALE},
    {one_set_is_inverted, SCALE},     {only_one_set_is_grey, SCALE},
    {unfit_mean_and_std, SCALE},      {dropped_content, CONTENT},
    {blank_images, CONTENT},          {lost_to_the_crop, CROP},
};

static bool applies(Topic topic, const AuditedSet *of, AuditPurpose purpose) {
    if (of->set->source->format ==
        &synthetic_format) /* which is for trying out any other setting */
        return topic == SCALE;
    return topic != LABELS || (of->set == &of->data->train && purpose != AUDIT_TO_SCORE &&
                               !of->set->source->targets.samples);
}

/* A stored run goes on with the data that it began with, and its model is scored on that data. */
static bool was_accepted_before(const AuditedSet *of, const DataRequest *request) {
    if (request->audit != AUDIT_TO_SCORE)
        return request->audit == AUDIT_TO_RESUME ||
               legacy(request->began_with)->accepts_doubtful_data;
    return of->set->fingerprint == request->model_fingerprints[of->set == &of->data->val];
}

/* Values that go into the net as they are were prepared by the user's own code. That the two sets
 * then disagree is what `diagnose` is there to find. */
static bool is_for_diagnosis(Check *check, const DataConfig *config, AuditPurpose purpose) {
    bool are_prepared = config->mean.count && config->std.count && config->mean.values[0] == 0 &&
                        config->std.values[0] == 1;
    return check == sets_on_two_scales && purpose == AUDIT_TO_SCORE && are_prepared;
}

static void take_census(AuditedSet *of) {
    for (int c = 0; c < of->data->classes && of->set == &of->data->train; c++)
        of->classes_present += of->set->class_sizes[c] > 0;
    for (int i = of->set->count - 1; i >= 0; i--) {
        const Traits *traits = traits_at(of, i);
        float high = facts_at(of, i)->type >= SAMPLE_F32 ? traits->high : 0;
        bool is[KINDS] = {[BLANK] = traits->is_blank,
                          [GREY] = facts_at(of, i)->shape.channels == 1,
                          [DEEP] = facts_at(of, i)->type != SAMPLE_U8,
                          [FLOAT_UP_TO_1] = high > 0.1 && high <= 1,
                          [FLOAT_UP_TO_255] = high > 25 && high <= 255};
        is[traits->dropped] = true;
        for (Census *kind = of->kinds; kind < of->kinds + KINDS; kind++)
            if (is[kind - of->kinds])
                *kind = (Census){kind->count + 1, i, kind->has_blank || traits->is_blank};
    }
}

Status audit_data(const Data *data, const DataRequest *request, Error *error) {
    if (request->audit == AUDIT_NONE || data->config->audited)
        return STATUS_OK;
    bool are_apart = data->train.count && data->train.source != data->val.source;
    AuditedSet sets[] = {{data, &data->train, .train = NULL},
                         {data, &data->val, .train = are_apart ? sets : NULL}};
    AuditedSet *first = sets + !data->train.count, *end = sets + 1 + (data->val.count > 0);
    for (AuditedSet *of = first; of < end; of++) {
        of->path = of->set->source->path;
        of->is_for_pack = request->audit == AUDIT_TO_PACK;
        take_census(of);
        TRY(sample_take(of, error));
    }
    const char *doubts[TOPIC_COUNT] = {0}; /* held back, so that a refusal is the only message */
    for (int check = 0; check < COUNT_OF(CHECKS); check++)
        for (const AuditedSet *of = first; of < end; of++) {
            Topic topic = CHECKS[check].topic;
            Finding finding =
                applies(topic, of, request->audit) ? CHECKS[check].run(of) : NOTHING_FOUND;
            if (finding.verdict == WRONG && !was_accepted_before(of, request) &&
                !is_for_diagnosis(CHECKS[check].run, data->config, request->audit))
                return BAD_INPUT(error, "%s", finding.message);
            doubts[topic] = doubts[topic] ? doubts[topic] : finding.message;
        }
    for (int topic = 0; topic < TOPIC_COUNT; topic++)
        if (doubts[topic])
            warning("%s", doubts[topic]);
    return STATUS_OK;
}
