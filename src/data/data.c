/* Opening the data: sources, classes, the held-out part, the scan, and the net's input. */
#include "data/audit/audit.h"
#include "data/labels/classes.h"
#include "data/labels/masks/masks.h"
#include "data/labels/targets.h"
#include "data/scale.h"

#include <zlib.h>

static Status open_set(Data *data, DataConfig *config, Dataset *set, const char *path,
                       const DataRequest *request, Error *error) {
    TRY(source_open(&set->source, path, set == &data->val, data->config, request, error));
    Source *source = set->source;
    config->segments |= source->masks && request->audit == AUDIT_TO_PACK; /* which has no model */
    if (source->masks && !config->segments)
        return BAD_INPUT(
            error,
            "%s has a mask for each image, but the model is a classifier; to segment, "
            "train with model.decoder=unet, or with a net file that gives a map of classes",
            path);
    if (source_needs_labels(source) && config->segments && !source->masks)
        return BAD_INPUT(error,
                         "%s has no masks, which a model that segments needs; give a folder with "
                         "images/ and masks/, a CSV list of both, or HDF5",
                         path);
    if (source_needs_labels(source) && !config->segments)
        TRY((task_has_targets(config->task) ? targets_match : classes_match)(data, config, source,
                                                                             request, error));
    set->count = set->source->count;
    set->labels = allocate(set->count, sizeof(int));
    set->members = allocate(set->count, sizeof(int));
    for (int i = 0; i < set->count; i++) {
        set->members[i] = i;
        set->labels[i] = set->source->labels[i];
    }
    return STATUS_OK;
}

static Status open_sets(Data *data, DataConfig *config, const DataRequest *request,
                        bool needs_train, Error *error) {
    if (!config->train && needs_train)
        return BAD_INPUT(error, request->train ? "data.train is not set; name a data set, or try "
                                                 "data.train=synthetic"
                                               : "data.mean and data.std are not set, and there is "
                                                 "no data.train to measure them on; set them");
    if (request->audit == AUDIT_TO_TRAIN && !legacy(request->began_with)->accepts_doubtful_data &&
        is_synthetic(config->val) && !is_synthetic(config->train))
        return BAD_INPUT(error,
                         "data.val is still synthetic, so the scores would say nothing about %s; "
                         "set data.val=PATH, data.val_fraction=0.1 or data.val=none",
                         config->train);
    if (needs_train || (request->val && hold_out_key(config) && config->train))
        TRY(open_set(data, config, &data->train, config->train, request, error));
    if (request->val && config->val)
        TRY(open_set(data, config, &data->val, config->val, request, error));
    return STATUS_OK;
}

/* Decides which examples each set keeps, and empties a set that was not asked for. */
static Status scan_and_split(Data *data, const DataRequest *request, bool needs_train,
                             Error *error) {
    bool holds_out = data->train.count && hold_out_key(data->config);
    bool by_units = holds_out && !legacy(request->began_with)->holds_out_by_position;
    TRY(scan_source(data->train.source, data->cache, request, error));
    TRY(scan_source(data->val.source, data->cache, request, error));
    /* From here on the peers hold the same facts, and so reach the same verdicts. */
    if (by_units)
        TRY(drop_unreadable(data, error));
    if (holds_out)
        TRY(by_units ? hold_out_units(data, request, error) : hold_out_by_position(data, error));
    data->train.count = needs_train ? data->train.count : 0;
    data->val.count = request->val ? data->val.count : 0;
    TRY(drop_unreadable(data, error)); /* a split by position counts them, so they go after it */
    if (request->skim || !data->val.count || data->config->ignore_val_labels)
        return STATUS_OK;
    Error reason;
    if (data->val.source != data->train.source &&
        groups_mark(data, &data->val, &(const char *){NULL}, &reason) != STATUS_OK &&
        request->audit != AUDIT_NONE && !data->config->audited)
        notice("the score's interval takes each image by itself: %s", reason.message);
    return separate_sets(data, request, error);
}

static Shape input_shape(const Dataset *set, const DataConfig *config, Shape trained) {
    Shape shape = trained.height ? trained : shape_resized(facts_at(set, 0)->shape, config->resize);
    shape = shape_cropped(shape, config->size);
    for (int i = 0; i < set->count && shape.channels == 1; i++)
        shape.channels = facts_at(set, i)->shape.channels;
    if (config->channels || trained.channels)
        shape.channels = config->channels ? config->channels : trained.channels;
    return shape;
}

static Status check_sizes(const Dataset *set, bool evaluates, Shape input, Error *error) {
    for (int i = 0; i < set->count; i++) {
        const DataConfig *config = set->source->config;
        Fit fit = own_fit(config, evaluates);
        bool takes_any_size =
            size_is_set(config->size) || size_is_set(fit.size) || (config->segments && evaluates);
        if (image_check_input(facts_at(set, i)->shape, fit.resize, takes_any_size, input, error))
            return source_blame(set->source, set->members[i], error);
    }
    return STATUS_OK;
}

static Status settle_shape(Data *data, const DataRequest *request, Error *error) {
    const DataConfig *config = data->config;
    const Dataset *first = data->train.count ? &data->train : &data->val;
    Shape shape = input_shape(first, config, request->shape);
    TRY(within("data.resize, data.size and data.channels",
               image_shape_from(&data->shape, shape.height, shape.width, shape.channels, error),
               error));
    Shape scored = evaluation_input(config, shape);
    TRY(within("data.val_resize and data.val_size",
               image_shape_from(&scored, scored.height, scored.width, scored.channels, error),
               error));
    Shape array = first->source->example.shape;
    if (array.height == 1 && array.width == 1 &&
        (size_is_set(config->resize) || size_is_set(config->size) ||
         size_is_set(config->val_resize) || size_is_set(config->val_size) ||
         config->augment.set & ~(1u << AUGMENT_MIXUP)))
        return BAD_INPUT(error,
                         "%s holds vectors, not images; drop data.resize, data.size and every "
                         "augmentation but mixup",
                         first->source->path);
    TRY(check_sizes(&data->train, false, shape, error));
    return check_sizes(&data->val, true, scored, error);
}

static uint32_t fingerprint_of(const Dataset *set) {
    uint32_t crc = 0;
    for (int i = 0; i < set->count; i++) {
        const Source *source = set->source, *masks = source->masks;
        crc = crc32_z(crc, (const Bytef *)facts_at(set, i), sizeof(Facts));
        crc = crc32_z(crc, (const Bytef *)&set->labels[i], sizeof(int32_t));
        if (source->targets.samples)
            crc = crc32_z(crc, targets_of(source, set->members[i]), targets_row_bytes(source));
        if (masks && masks->facts)
            crc = crc32_z(crc, (const Bytef *)&masks->facts[set->members[i]], sizeof(Facts));
    }
    return crc;
}

static void summarise(Dataset *set, const Data *data) {
    set->fingerprint = fingerprint_of(set);
    if (data->config->segments) /* masks_settle has counted their pixels */
        return;
    set->class_sizes = allocate(data->classes, sizeof(double));
    for (int i = 0; i < set->count && source_needs_labels(set->source); i++) {
        bool has_targets = set->source->targets.samples;
        for (int c = 0; has_targets && c < data->classes; c++)
            set->class_sizes[c] += example_has_class(set, i, c);
        set->class_sizes[set->labels[i]] += !has_targets;
    }
}

static bool must_measure(const DataConfig *config, const DataRequest *request) {
    return !request->skim && !(config->mean.count && config->std.count);
}

static Status open_and_scan(Data *data, DataConfig *config, const DataRequest *request,
                            Error *error) {
    config->began_with = request->began_with;
    *data = (Data){.config = config, .threads = max_int(request->threads, 1)};
    data->cache = arena_keep(cache_create(request->cache_mb, data->threads));
    bool needs_train = request->train || must_measure(config, request);
    TRY(open_sets(data, config, request, needs_train, error));
    TRY(scan_and_split(data, request, needs_train, error));
    if (data->train.count + data->val.count == 0)
        return STATUS_OK;
    if (request->takes_more_bands && data->train.count &&
        facts_at(&data->train, 0)->shape.channels > config->channels) {
        config->channels = 0;
        numbers_free(&config->mean);
        numbers_free(&config->std);
    }
    TRY(settle_shape(data, request, error));
    if (config->segments)
        TRY(masks_settle(data, config, request, error));
    if (task_has_targets(config->task))
        TRY(targets_settle(data, config, request, error));
    TRY(mean_std_check(config, data->shape.channels, error));
    config->channels = data->shape.channels;
    summarise(&data->train, data);
    summarise(&data->val, data);
    return STATUS_OK;
}

static bool fits_checkpoint(const Data *data, const DataRequest *request) {
    uint32_t train = request->train_fingerprint, val = request->val_fingerprint;
    return (!data->train.count || !train || data->train.fingerprint == train) &&
           (!data->val.count || !val || data->val.fingerprint == val);
}

/* Version 0.1 skipped BMP, WebP, PGM and PPM files as unreadable, kept two Unicode spellings of a
 * class apart, and took some numbers for indices that now name classes. Its runs must go on.
 * One that 0.2 has resumed passes for a run of 0.2, so there the fingerprint decides. */
static bool version_0_1_may_differ(const Source *source) {
    return source && (source->numbered_otherwise_by_0_1 ||
                      (source->files.count && source->config->skip_unreadable));
}

Status data_open(Data *data, DataConfig *config, const DataRequest *request, Error *error) {
    TRY(open_and_scan(data, config, request, error));
    if (!request->skim && legacy(request->began_with)->may_read_as_0_1 &&
        !fits_checkpoint(data, request) &&
        (version_0_1_may_differ(data->train.source) || version_0_1_may_differ(data->val.source))) {
        data_close(data);
        config->as_version_0_1 = true;
        TRY(open_and_scan(data, config, request, error));
        if (fits_checkpoint(data, request))
            notice(
                "the run began with Cohort 0.1, which read fewer of these images or numbered their "
                "classes otherwise; it keeps that reading, and a new run.dir gets today's");
    }
    if (request->skim || data->train.count + data->val.count == 0)
        return STATUS_OK;
    TRY(data_share(data, error));
    if (must_measure(config, request))
        TRY(mean_std_measure(data, config, request, error));
    return audit_data(data, request, error);
}

void data_close(Data *data) {
    Dataset *sets[] = {&data->train, &data->val};
    for (int s = 0; s < COUNT_OF(sets); s++) {
        source_release(sets[s]->source, sets[s]->labels);
        source_release(sets[s]->source, sets[s]->members);
        free(sets[s]->class_sizes);
    }
    if (data->val.source != data->train.source)
        source_close(data->val.source);
    source_close(data->train.source);
    strings_free(&data->class_names);
    numbers_free(&data->class_values);
    *data = (Data){0};
}
