/* Which checks apply to which set, and what becomes of their findings. */
#include "data/audit/audit.h"

/* Findings of one topic usually have one cause, so only the first of them is reported. */
typedef enum { LABELS, SCALE, CONTENT, CROP, TOPIC_COUNT } Topic;

static const struct {
    Check *run;
    Topic topic;
} CHECKS[] = {
    {single_class, LABELS},      {splits_read_as_classes, LABELS}, {class_for_each_example, LABELS},
    {empty_classes, LABELS},     {depths_disagree, SCALE},         {floats_on_two_scales, SCALE},
    {extreme_values, SCALE},     {sets_on_two_scales, SCALE},      {sets_look_unalike, SCALE},
    {unfit_mean_and_std, SCALE}, {dropped_content, CONTENT},       {lost_to_the_crop, CROP},
};

void audit_report(AuditedSet *of, Verdict verdict, const char *format, ...) {
    if (verdict <= of->verdict)
        return;
    va_list arguments;
    va_start(arguments, format);
    of->finding = arena_keep(text_with(NULL, format, arguments));
    of->verdict = verdict;
    va_end(arguments);
}

static bool applies(Topic topic, const AuditedSet *of) {
    if (is_synthetic(of->path)) /* which is for trying out any other setting */
        return topic == SCALE;
    return topic != LABELS || (of->set == &of->data->train && of->purpose != AUDIT_TO_SCORE &&
                               !of->set->source->targets.samples);
}

/* A stored run goes on with the data that it began with, and its model is scored on that data. */
static bool was_accepted_before(const AuditedSet *of, const DataRequest *request) {
    if (of->purpose == AUDIT_TO_SCORE)
        return of->set->fingerprint == request->model_fingerprints[of->set == &of->data->val];
    return of->purpose == AUDIT_TO_RESUME || legacy(request->began_with)->accepts_doubtful_data;
}

static void take_census(AuditedSet *of) {
    for (int c = 0; c < of->data->classes && of->set == &of->data->train; c++)
        of->classes_present += of->set->class_sizes[c] > 0;
    for (int i = of->set->count - 1; i >= 0; i--) {
        const Traits *traits = traits_at(of->set, i);
        const Facts *facts = facts_at(of->set, i);
        float high = facts->type >= SAMPLE_F32 ? traits->high : 0;
        bool is[KINDS] = {[BLANK] = traits->is_blank,
                          [GREY] = facts->shape.channels == 1,
                          [DEEP] = facts->type != SAMPLE_U8,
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
        of->purpose = request->audit;
        take_census(of);
        TRY(sample_take(of, error));
    }
    const char *doubts[TOPIC_COUNT] = {0}; /* held back, so that a refusal is the only message */
    for (int check = 0; check < COUNT_OF(CHECKS); check++)
        for (AuditedSet *of = first; of < end; of++) {
            Topic topic = CHECKS[check].topic;
            of->verdict = SOUND;
            if (applies(topic, of))
                CHECKS[check].run(of);
            if (of->verdict == WRONG && !was_accepted_before(of, request))
                return BAD_INPUT(error, "%s", of->finding);
            if (of->verdict != SOUND && !doubts[topic])
                doubts[topic] = of->finding;
        }
    for (int topic = 0; topic < TOPIC_COUNT; topic++)
        if (doubts[topic])
            warning("%s", doubts[topic]);
    return STATUS_OK;
}
