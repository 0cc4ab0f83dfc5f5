#include "data/index/overlap.h"

#include "base/log.h"
#include "base/memory.h"
#include "data/index/units.h"
#include "data/labels/class_groups.h"

#include <stdlib.h>

Hashes dataset_hashes(const Dataset *set) {
    uint64_t *values = allocate(set->count, sizeof *values);
    for (int i = 0; i < set->count; i++)
        values[i] = hash_at(set, i);
    return hashes_from(values, set->count);
}

int dataset_count_among(const Dataset *set, const Hashes *hashes) {
    int count = 0;
    for (int i = 0; i < set->count; i++)
        count += hashes_contain(hashes, hash_at(set, i));
    return count;
}

static void leave_out(Dataset *set, const Hashes *hashes) {
    int kept = 0;
    for (int i = 0; i < set->count; i++)
        if (!hashes_contain(hashes, hash_at(set, i))) {
            set->members[kept] = set->members[i];
            set->labels[kept++] = set->labels[i];
        }
    set->count = kept;
}

/* An example whose class would have none left without these, or −1. */
static int find_emptied(const Dataset *set, const Hashes *hashes) {
    bool *remains = allocate(count_classes(set->labels, set->count), sizeof *remains);
    for (int i = 0; i < set->count; i++)
        remains[set->labels[i]] |= !hashes_contain(hashes, hash_at(set, i));
    int example = 0;
    while (example < set->count && remains[set->labels[example]])
        example++;
    free(remains);
    return example < set->count ? example : -1;
}

static Status leave_out_of_training(Data *data, const Hashes *val, bool trains, Error *error) {
    Dataset *train = &data->train;
    int emptied = find_emptied(train, val), count = train->count;
    if (emptied >= 0 && !trains)
        return STATUS_OK;
    if (emptied >= 0) {
        bool has_classes = !data->config->segments;
        return BAD_INPUT(error,
                         "every image of %s%s%s%s is also in %s, which leaves none to train on; "
                         "name other images in data.val, or hold some out with data.val_fraction",
                         has_classes ? "the class \"" : "",
                         has_classes ? data->class_names.items[train->labels[emptied]] : "",
                         has_classes ? "\" in " : "", train->source->path, data->val.source->path);
    }
    leave_out(train, val);
    if (trains && !data->config->audited)
        notice("%d of the %d validation images %s also in %s, so training leaves out %d of its %d",
               data->seen_in_train, data->val.count, data->seen_in_train == 1 ? "is" : "are",
               train->source->path, count - train->count, count);
    return STATUS_OK;
}

static void leave_out_of_scores(Data *data, const Hashes *trained_on, bool trains) {
    int count = data->val.count;
    leave_out(&data->val, trained_on);
    if (data->seen_by_model && !(trains && data->config->audited))
        notice("the model has trained on %d of the %d images of %s, so the scores leave %s out",
               data->seen_by_model, count, data->val.source->path,
               data->seen_by_model == 1 ? "it" : "them");
}

Status separate_sets(Data *data, const DataRequest *request, Error *error) {
    bool trains = request->audit != AUDIT_TO_SCORE;
    /* A run that began before 0.3 goes on with both of its sets whole. */
    bool is_old = legacy(request->began_with)->keeps_overlap;
    if (!data->val.count || data->config->ignore_val_labels)
        return STATUS_OK;
    Hashes train = dataset_hashes(&data->train), val = dataset_hashes(&data->val);
    data->seen_by_model = dataset_count_among(&data->val, &request->trained_on);
    bool are_same_set =
        train.count == val.count && dataset_count_among(&data->val, &train) == data->val.count;
    data->is_training_score = data->seen_by_model == data->val.count || (are_same_set && trains);
    if (!data->is_training_score)
        leave_out_of_scores(data, &request->trained_on, trains);
    else if (!data->config->audited)
        notice("all %d validation images are training images, so their score is a training score",
               data->val.count);
    data->seen_in_train = dataset_count_among(&data->val, &train);
    Status status = STATUS_OK;
    if (data->seen_in_train && !data->is_training_score && !is_old) {
        free(val.values);
        val = dataset_hashes(&data->val);
        status = leave_out_of_training(data, &val, trains, error);
    }
    free(val.values);
    free(train.values);
    return status;
}
