/* Validation images that the model has trained on, or is about to. */
#include "data/index/index.h"

void dataset_remove(Dataset *set, const bool *marks, Dataset *to) {
    int count = set->count;
    if (to)
        *to = (Dataset){.source = set->source,
                        .labels = allocate(count, sizeof(int)),
                        .members = allocate(count, sizeof(int))};
    set->count = 0;
    for (int i = 0; i < count; i++) {
        Dataset *into = marks[i] ? to : set;
        if (into) {
            into->members[into->count] = set->members[i];
            into->labels[into->count++] = set->labels[i];
        }
    }
}

int *class_counts(const Dataset *set) {
    int *counts = arena_allocate(count_classes(set->labels, set->count), sizeof *counts);
    for (int i = 0; i < set->count; i++)
        counts[set->labels[i]]++;
    return counts;
}

Hashes dataset_hashes(const Dataset *set) {
    uint64_t *values = allocate(set->count, sizeof *values);
    for (int i = 0; i < set->count; i++)
        values[i] = identity_at(set, i)->hash;
    return hashes_from(values, set->count);
}

int dataset_count_among(const Dataset *set, const Hashes *hashes) {
    int count = 0;
    for (int i = 0; i < set->count; i++)
        count += hashes_contain(hashes, identity_at(set, i)->hash);
    return count;
}

static void release_hashes(Hashes *hashes) {
    free(hashes->values);
}

static void remove_among(Dataset *set, const Hashes *hashes) {
    TEMPORARY bool *marks = allocate(set->count, sizeof *marks);
    for (int i = 0; i < set->count; i++)
        marks[i] = hashes_contain(hashes, identity_at(set, i)->hash);
    dataset_remove(set, marks, NULL);
}

static Status leave_out_of_training(Data *data, bool trains, Error *error) {
    Dataset *train = &data->train;
    int count = train->count, *left = class_counts(train);
    SCOPED(release_hashes) Hashes val = dataset_hashes(&data->val);
    for (int i = 0; i < count; i++) {
        if (!hashes_contain(&val, identity_at(train, i)->hash) || --left[train->labels[i]])
            continue;
        if (!trains)
            return STATUS_OK;
        const char *class =
            train->source->masks || train->source->targets.samples
                ? ""
                : arena_text("the class \"%s\" in ", data->class_names.items[train->labels[i]]);
        return BAD_INPUT(error,
                         "every image of %s%s is also in %s, which leaves none to train on; "
                         "name other images in data.val, or hold some out with data.val_fraction",
                         class, train->source->path, data->val.source->path);
    }
    remove_among(train, &val);
    if (trains && !data->config->audited)
        notice("%d of the %d validation images %s also in %s, so training leaves out %d of its %d",
               data->seen_in_train, data->val.count, data->seen_in_train == 1 ? "is" : "are",
               train->source->path, count - train->count, count);
    return STATUS_OK;
}

Status separate_sets(Data *data, const DataRequest *request, Error *error) {
    bool trains = request->audit != AUDIT_TO_SCORE, audited = data->config->audited;
    int count = data->val.count;
    SCOPED(release_hashes)
    Hashes train = dataset_hashes(&data->train), val = dataset_hashes(&data->val);
    bool are_same_set =
        train.count == val.count && dataset_count_among(&data->val, &train) == count;
    data->seen_by_model = dataset_count_among(&data->val, &request->trained_on);
    data->is_training_score = data->seen_by_model == count || (are_same_set && trains);
    if (data->is_training_score && !audited)
        notice("all %d validation images are training images, so their score is a training score",
               count);
    if (!data->is_training_score && data->seen_by_model) {
        remove_among(&data->val, &request->trained_on);
        if (!(trains && audited))
            notice("the model has trained on %d of the %d images of %s, so the scores leave %s out",
                   data->seen_by_model, count, data->val.source->path,
                   data->seen_by_model == 1 ? "it" : "them");
    }
    data->seen_in_train = dataset_count_among(&data->val, &train);
    if (!data->seen_in_train || data->is_training_score ||
        legacy(request->began_with)->keeps_overlap)
        return STATUS_OK;
    return leave_out_of_training(data, trains, error);
}
