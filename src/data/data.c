/* Opening the data: sources, classes, the held-out part, the scan, and the net's input. */
#include "data/data.h"

#include "core/log.h"
#include "core/memory.h"
#include "core/random.h"
#include "data/audit.h"
#include "data/class_groups.h"
#include "data/classes.h"
#include "data/masks/masks.h"
#include "data/mean_std.h"
#include "data/scan.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The examples of `source` whose mark is `mark`; all of them if there are no marks. */
static Dataset dataset_create(Source *source, const bool *marks, bool mark) {
    Dataset set = {.source = source,
                   .labels = allocate(source->count, sizeof(int)),
                   .members = allocate(source->count, sizeof(int))};
    for (int i = 0; i < source->count; i++)
        if (!marks || marks[i] == mark) {
            set.members[set.count] = i;
            set.labels[set.count++] = source->labels[i];
        }
    return set;
}

/* Holds out a share of each class, but at least one example and never the last one. */
static Status hold_out(Data *data, Source *source, Error *error) {
    double fraction = data->config->val_fraction;
    bool *held = allocate(source->count, sizeof *held);
    ClassGroups groups = class_groups_create(source->labels, source->count);
    for (int c = 0; c < groups.classes; c++) {
        int *examples = groups.examples + groups.start[c];
        int size = groups.start[c + 1] - groups.start[c];
        Random random = random_stream(0, "hold out", c, 0);
        random_shuffle(&random, examples, size);
        for (int i = 0; i < min_int(max_int((int)round(fraction * size), 1), size - 1); i++)
            held[examples[i]] = true;
    }
    data->train = dataset_create(source, held, false);
    data->val = dataset_create(source, held, true);
    class_groups_free(&groups);
    free(held);
    if (data->val.count == 0)
        return BAD_INPUT(error,
                         "data.val_fraction has nothing to hold out, as no class of %s has "
                         "two examples; add examples or drop it",
                         source->path);
    return STATUS_OK;
}

/* `pack` has no model, so it takes the labels for what they are. */
static Status check_kind_of_labels(const Source *source, DataConfig *config,
                                   const DataRequest *request, Error *error) {
    config->segments |= source->masks && request->audit == AUDIT_TO_PACK;
    if (source->masks && !config->segments)
        return BAD_INPUT(error,
                         "%s has a mask for each image, but the model is a classifier; to segment, "
                         "train with model.decoder=unet",
                         source->path);
    if (config->segments && !source->masks && source_needs_labels(source))
        return BAD_INPUT(error,
                         "%s has no masks, which model.decoder=unet needs; give a folder with "
                         "images/ and masks/, a CSV list of both, or HDF5",
                         source->path);
    return STATUS_OK;
}

static Status open_set(Data *data, DataConfig *config, Dataset *set, const char *path,
                       const DataRequest *request, Error *error) {
    TRY(source_open(&set->source, path, set == &data->val, data->config, error));
    TRY(check_kind_of_labels(set->source, config, request, error));
    if (source_needs_labels(set->source) && !config->segments)
        TRY(classes_match(data, config, set->source, request, error));
    if (set == &data->train && data->config->val_fraction > 0)
        return hold_out(data, set->source, error);
    *set = dataset_create(set->source, NULL, true);
    return STATUS_OK;
}

static Status open_sets(Data *data, DataConfig *config, const DataRequest *request,
                        bool needs_train, Error *error) {
    if (!config->train && needs_train)
        return BAD_INPUT(error, request->train ? "data.train is not set; name a data set, or try "
                                                 "data.train=synthetic"
                                               : "data.mean and data.std are not set, and there is "
                                                 "no data.train to measure them on; set them");
    if (request->train && request->val && is_synthetic(config->val) && !is_synthetic(config->train))
        warning("data.val is still synthetic, so the scores say nothing about %s; set "
                "data.val=PATH or data.val_fraction=0.1",
                config->train);
    bool holds_out = request->val && config->val_fraction > 0 && config->train;
    if (needs_train || holds_out)
        TRY(open_set(data, config, &data->train, config->train, request, error));
    if (!needs_train)
        data->train.count = 0;
    if (!request->val)
        data->val.count = 0;
    else if (config->val)
        TRY(open_set(data, config, &data->val, config->val, request, error));
    return STATUS_OK;
}

static Shape input_shape(const Dataset *set, const DataConfig *config, Shape trained) {
    const Facts *facts = set->source->facts;
    Shape shape =
        trained.height ? trained : shape_resized(facts[set->members[0]].shape, config->resize);
    shape = shape_cut(shape, config->size);
    for (int i = 0; i < set->count && shape.channels == 1; i++)
        shape.channels = facts[set->members[i]].shape.channels;
    if (config->channels || trained.channels)
        shape.channels = config->channels ? config->channels : trained.channels;
    return shape;
}

static Status settle_shape(Data *data, const DataRequest *request, Error *error) {
    const DataConfig *config = data->config;
    const Dataset *sets[] = {&data->train, &data->val}, *first = sets[!data->train.count];
    Shape shape = input_shape(first, config, request->shape);
    if (image_shape_from(&data->shape, shape.height, shape.width, shape.channels, error)) {
        error_prefix(error, "data.resize, data.size and data.channels");
        return STATUS_BAD_INPUT;
    }
    Shape array = first->source->example.shape;
    if (array.height == 1 && array.width == 1 &&
        (size_is_set(config->resize) || size_is_set(config->size) ||
         config->augment & ~(1u << AUGMENT_MIXUP)))
        return BAD_INPUT(error,
                         "%s holds vectors, not images; drop data.resize, data.size and every "
                         "augmentation but mixup",
                         first->source->path);
    for (int s = 0; s < COUNT_OF(sets); s++)
        for (int i = 0; i < sets[s]->count; i++) {
            int index = sets[s]->members[i];
            bool takes_any_size =
                size_is_set(config->size) || (config->segments && sets[s] == &data->val);
            if (image_check_input(sets[s]->source->facts[index].shape, config->resize,
                                  takes_any_size, shape, error))
                return source_blame(sets[s]->source, index, error);
        }
    return STATUS_OK;
}

static void count_class_sizes(Dataset *set, int classes) {
    set->class_sizes = allocate(classes, sizeof(double));
    for (int i = 0; i < set->count && source_needs_labels(set->source); i++)
        set->class_sizes[set->labels[i]]++;
}

static bool must_measure(const DataConfig *config, const DataRequest *request) {
    return !request->skim && !(config->mean.count && config->std.count);
}

static Status open_and_scan(Data *data, DataConfig *config, const DataRequest *request,
                            Error *error) {
    config->began_with = request->began_with;
    *data = (Data){.config = config,
                   .threads = max_int(request->threads, 1),
                   .cache = cache_create(request->cache_mb, max_int(request->threads, 1))};
    TRY(open_sets(data, config, request, request->train || must_measure(config, request), error));
    if (data->train.count + data->val.count == 0)
        return STATUS_OK;
    TRY(scan_source(data, data->train.source, request, error));
    TRY(scan_source(data, data->val.source, request, error));

    /* From here on the peers hold the same facts, and so reach the same verdicts. */
    TRY(drop_unreadable(data, error));
    TRY(settle_shape(data, request, error));
    if (config->segments) {
        TRY(masks_settle(data, config, request, error));
    } else {
        count_class_sizes(&data->train, data->classes);
        count_class_sizes(&data->val, data->classes);
    }
    TRY(mean_std_check(config, data->shape.channels, error));
    config->channels = data->shape.channels;
    data->train.fingerprint = dataset_fingerprint(&data->train);
    data->val.fingerprint = dataset_fingerprint(&data->val);
    return STATUS_OK;
}

static bool is_as_expected(const Dataset *set, uint32_t fingerprint) {
    return !set->count || !fingerprint || set->fingerprint == fingerprint;
}

static bool fits_checkpoint(const Data *data, const DataRequest *request) {
    return is_as_expected(&data->train, request->train_fingerprint) &&
           is_as_expected(&data->val, request->val_fingerprint);
}

/* Version 0.1 skipped BMP, WebP, PGM and PPM files as unreadable, kept two Unicode spellings of a
 * class apart, and took some numbers for indices that now name classes. Its runs must go on. */
static bool version_0_1_may_differ(const Source *source) {
    return source && (source->numbered_otherwise_by_0_1 ||
                      (source->files.count && source->config->skip_unreadable));
}

static Status reopen_as_version_0_1(Data *data, DataConfig *config, const DataRequest *request,
                                    Error *error) {
    data_close(data);
    config->as_version_0_1 = true;
    Log log = log_redirect((Log){0});
    Status status = open_and_scan(data, config, request, error);
    log_redirect(log);
    if (status == STATUS_OK && fits_checkpoint(data, request))
        notice("the run began with Cohort 0.1, which read fewer of these images or numbered their "
               "classes otherwise; it keeps that reading, and a new run.dir gets today's");
    return status;
}

Status data_open(Data *data, DataConfig *config, const DataRequest *request, Error *error) {
    TRY(open_and_scan(data, config, request, error));
    if (!request->skim && !fits_checkpoint(data, request) &&
        (version_0_1_may_differ(data->train.source) || version_0_1_may_differ(data->val.source)))
        TRY(reopen_as_version_0_1(data, config, request, error));
    if (request->skim || data->train.count + data->val.count == 0)
        return STATUS_OK;
    if (must_measure(config, request))
        TRY(mean_std_measure(data, config, request, error));
    TRY(data_audit(data, config->audited ? AUDIT_NONE : request->audit, error));
    Source *sources[] = {data->train.source, data->val.source};
    for (int s = 0; s < COUNT_OF(sources); s++)
        if (sources[s]) {
            free(sources[s]->traits);
            sources[s]->traits = NULL;
        }
    return STATUS_OK;
}

void data_audit_against_training(const Data *scored, DataRequest request) {
    enum { FEW_EXAMPLES = 10000, MOST_FOR_EACH_SCORED = 20 };
    DataConfig config =
        *scored->config; /* opening frees and replaces nothing that is already set */
    Data both;
    Error unused;
    request.train = request.skim = true;
    Log log = log_redirect((Log){0});
    bool is_open = open_and_scan(&both, &config, &request, &unused) == STATUS_OK &&
                   both.train.count <= FEW_EXAMPLES + (double)MOST_FOR_EACH_SCORED * both.val.count;
    if (is_open) {
        data_close(&both);
        request.skim = false;
        is_open = open_and_scan(&both, &config, &request, &unused) == STATUS_OK;
    }
    log_redirect(log);
    if (is_open)
        data_audit(&both, AUDIT_TO_COMPARE, &unused);
    data_close(&both);
}

void data_close(Data *data) {
    if (data->val.source != data->train.source)
        source_close(data->val.source);
    source_close(data->train.source);
    free(data->train.labels);
    free(data->train.members);
    free(data->train.class_sizes);
    free(data->val.class_sizes);
    free(data->val.labels);
    free(data->val.members);
    strings_free(&data->class_names);
    free(data->cache);
    *data = (Data){0};
}
