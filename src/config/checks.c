/* Combinations of keys that make no sense, as far as that shows without the data or the model. */
#include "base/arena.h"
#include "config/settings.h"
#include "data/transforms/augment.h"

#include <string.h>

static Status check_batch(const Config *config, Error *error) {
    int per_device = config->batch.per_device, devices = config->batch.devices;
    int accumulate = config->batch.accumulate, sync_devices = config->norm.sync_devices;
    double step_batch = (double)per_device * max_int(devices, 1) * accumulate;
    if (step_batch > MAX_STEP_BATCH)
        return BAD_INPUT(
            error,
            "batch.per_device × batch.devices × batch.accumulate is %d × %d × %d, over "
            "the limit of %d examples a step; lower one of them",
            per_device, max_int(devices, 1), accumulate, MAX_STEP_BATCH);
    if (devices && sync_devices && devices % sync_devices)
        return BAD_INPUT(error,
                         "norm.sync_devices is %d, which does not divide batch.devices, %d; change "
                         "one of them",
                         sync_devices, devices);
    return STATUS_OK;
}

static bool mixes(const DataConfig *data) {
    return augments(&data->augment, AUGMENT_MIXUP) || augments(&data->augment, AUGMENT_CUTMIX);
}

static const char *const TASK_SCORES[] = {
    [TASK_CLASSIFY] = "top1, balanced_accuracy, auc or loss",
    [TASK_MULTILABEL] = "map, auc or loss",
    [TASK_REGRESS] = "mae or loss",
    [TASK_SEGMENT] = "miou, foreground_iou, top1, balanced_accuracy or loss"};

BestBy task_headline(TaskKind task) { /* the first of its list */
    const char *scores = TASK_SCORES[task];
    return choice_find(best_by_names, arena_text("%.*s", (int)strcspn(scores, ", "), scores));
}

static Status check_score(const Config *config, Error *error) {
    TaskKind task = model_task(&config->model);
    BestBy by = config->eval.best_by;
    bool is_open = !config->model.task && config_leaves_to_weights(config, "model.decoder");
    ChoiceName score = choice_name(best_by_names, by);
    if (by == BEST_BY_FOREGROUND_IOU && task == TASK_SEGMENT && config->model.classes > 2)
        return BAD_INPUT(error,
                         "eval.best_by=foreground_iou needs masks of two classes, not %d; "
                         "choose miou",
                         config->model.classes);
    if (is_open || strstr(TASK_SCORES[task], score.text) ||
        !option_applies(option_named("eval.best_by"), config))
        return STATUS_OK;
    if (task == TASK_CLASSIFY && strstr(score.text, "iou"))
        return BAD_INPUT(error,
                         "eval.best_by=%s needs masks; take a model that segments, as with "
                         "model.decoder=unet, or choose another score",
                         score.text);
    return BAD_INPUT(error, "eval.best_by=%s is no score of model.task=%s; choose %s", score.text,
                     choice_name(task_names, task - 1).text, TASK_SCORES[task]);
}

static Status check_task(const Config *config, Error *error) {
    const DataConfig *data = &config->data;
    if (setting_of(&data->augment, CROP_FOREGROUND).low > 0 && !model_segments(&config->model) &&
        !config_leaves_to_weights(config, "model.decoder"))
        return BAD_INPUT(error, "data.augment: foreground of crop needs masks, and the model does "
                                "not segment; leave it out");
    TaskKind task = model_task(&config->model);
    bool orders_by_class = data->order == ORDER_BALANCED || data->order == ORDER_BY_CLASS;
    const ClassWeights *weights = &config->loss.class_weights;
    bool weighs = weights->balanced || weights->list.count;
    const char *idle = config->loss.label_smoothing > 0 ? "loss.label_smoothing"
                       : orders_by_class                ? "this data.order"
                       : task == TASK_REGRESS && weighs ? "loss.class_weights"
                                                        : NULL;
    if (idle && task_has_targets(task))
        return BAD_INPUT(
            error, "%s needs one class for each image, and model.task is %s; leave the key out",
            idle, choice_name(task_names, task - 1).text);
    if (task != TASK_SEGMENT)
        return STATUS_OK;
    if (config->model.classes == 1)
        return BAD_INPUT(error,
                         "model.classes=1 would give every pixel the same class; leave it "
                         "out, as the background counts, and one output becomes two classes");
    if (mixes(data))
        return BAD_INPUT(error, "mixup and cutmix blend the labels of two whole images, which "
                                "makes no sense with masks; take them out of data.augment");
    if (orders_by_class)
        return BAD_INPUT(error,
                         "data.order=%s needs one class for each image, but a mask has many; use "
                         "shuffle, and loss.class_weights for the rare classes",
                         choice_name(order_names, data->order).text);
    return STATUS_OK;
}

static Status check_data(const DataConfig *data, Error *error) {
    if (data->folds && data->fold >= data->folds)
        return BAD_INPUT(error, "data.fold is %d, but %d folds are numbered from 0 to %d; lower it",
                         data->fold, data->folds, data->folds - 1);
    if (augments(&data->augment, AUGMENT_CROP) && augments(&data->augment, AUGMENT_RESIZED_CROP))
        return BAD_INPUT(error, "data.augment has crop and resized_crop, and each crops the image; "
                                "keep one");
    if (augments(&data->augment, AUGMENT_SCALE) && augments(&data->augment, AUGMENT_RESIZED_CROP))
        return BAD_INPUT(error, "data.augment has scale and resized_crop, which would undo the "
                                "scaling; keep one, and use crop after scale");
    if (data->mean.count > 1 && data->std.count > 1 && data->mean.count != data->std.count)
        return BAD_INPUT(error,
                         "data.mean has %d values and data.std has %d; give one for each channel",
                         data->mean.count, data->std.count);
    return STATUS_OK;
}

/* The names are those of the keys, after "data.". */
static Status check_sizes(Size resize, const char *resize_name, Size size, const char *size_name,
                          Error *error) {
    Shape crop = shape_cropped((Shape){0}, size);
    int short_side = min_int(crop.height, crop.width);
    if (resize.side && short_side > resize.side)
        return BAD_INPUT(error,
                         "data.%s, %d, cannot be cropped from a short side of data.%s, %d; lower "
                         "data.%s or raise data.%s",
                         size_name, short_side, resize_name, resize.side, size_name, resize_name);
    if (resize.height && (crop.height > resize.height || crop.width > resize.width))
        return BAD_INPUT(error,
                         "data.%s, [%d, %d], cannot be cropped from data.%s, [%d, %d]; lower "
                         "data.%s or raise data.%s",
                         size_name, crop.height, crop.width, resize_name, resize.height,
                         resize.width, size_name, resize_name);
    return STATUS_OK;
}

static Status check_crop(const DataConfig *data, Error *error) {
    TRY(check_sizes(data->resize, "resize", data->size, "size", error));
    Fit scored = own_fit(data, true);
    return check_sizes(scored.resize, size_is_set(data->val_resize) ? "val_resize" : "resize",
                       scored.size, size_is_set(data->val_size) ? "val_size" : "size", error);
}

static Status check_loss(const Config *config, Error *error) {
    const Numbers *weights = &config->loss.class_weights.list;
    if (!weights->count)
        return STATUS_OK;
    if (config->model.classes && weights->count != config->model.classes)
        return BAD_INPUT(error,
                         "loss.class_weights has %d values for %d classes; give one for each class",
                         weights->count, config->model.classes);
    for (int i = 0; i < weights->count; i++)
        if (weights->values[i] > 0)
            return STATUS_OK;
    return BAD_INPUT(error, "loss.class_weights are all 0; give some class a weight");
}

static Status check_update(const Config *config, Error *error) {
    if (config->optim.nesterov && config->optim.type != OPTIMIZER_SGD &&
        config->optim.type != OPTIMIZER_MUON)
        return BAD_INPUT(error,
                         "optim.nesterov needs optim.type=sgd or muon, not %s; change one of them",
                         choice_name(optimizer_type_names, config->optim.type).text);
    if (config->optim.nesterov && config->optim.momentum == 0)
        return BAD_INPUT(error, "optim.nesterov needs optim.momentum above 0; change one of them");
    if (config->batch.devices && config->schedule.min_lr > config_peak_rate(config))
        return BAD_INPUT(error,
                         "schedule.min_lr is %g, above the rate of %g that it is to fall from; "
                         "lower it, or raise optim.lr",
                         config->schedule.min_lr, config_peak_rate(config));
    if (config->schedule.type == SCHEDULE_STEP && !config->schedule.milestones.count)
        return BAD_INPUT(error, "schedule.type=step needs schedule.milestones, the epochs at which "
                                "the rate drops, such as [30, 60]");
    return STATUS_OK;
}

static Status check_outputs(const Config *config, Error *error) {
    const ModelConfig *model = &config->model;
    if (model->task && (model->task == TASK_SEGMENT) != model_segments(model) &&
        !config_leaves_to_weights(config, "model.net"))
        return BAD_INPUT(
            error, "model.task is %s, but the model gives outputs for each %s; change one of them",
            choice_name(task_names, model->task - 1).text,
            model_segments(model) ? "pixel, of which one class wins" : "whole image");
    for (int c = 0; model->task == TASK_REGRESS && c < model->classes; c++) {
        TargetScale scale = target_scale(&config->data, c);
        if ((scale.mean != 0 || scale.std != 1) && !model_ends_linearly(model))
            return BAD_INPUT(
                error,
                "the net %s does not end in a linear layer with a bias, so it cannot learn "
                "standardised targets; end it so, or set data.target_mean=0 and data.target_std=1",
                model->net->name);
    }
    const Numbers *lists[] = {&config->data.target_mean, &config->data.target_std};
    for (int i = 0; i < COUNT_OF(lists); i++)
        if (model->classes && lists[i]->count > 1 && lists[i]->count != model->classes)
            return BAD_INPUT(error,
                             "data.target_%s has %d values for %d targets; give one for each",
                             i ? "std" : "mean", lists[i]->count, model->classes);
    return STATUS_OK;
}

Status config_check_trained(const Config *config, Error *error) {
    TRY(check_outputs(config, error));
    TRY(check_batch(config, error));
    if (!model_segments(&config->model)) /* a U-Net crops images only to train on them */
        TRY(check_crop(&config->data, error));
    return check_data(&config->data, error);
}

Status config_check(const Config *config, Error *error) {
    TRY(config_check_trained(config, error));
    TRY(check_crop(&config->data, error));
    TRY(check_task(config, error));
    if (config->data.folds && config->earlier.has_no_history)
        return BAD_INPUT(error,
                         "this folder began before Cohort had data.folds; choose another run.dir");
    TRY(check_score(config, error));
    if (step_batch(&config->batch) == 1 && mixes(&config->data))
        return BAD_INPUT(error, "data.augment mixes the examples of a step, but the step batch is "
                                "1; raise batch.per_device, or leave out mixup and cutmix");
    if (config->model.zero_init_residual && config->norm.type == NORM_FROZEN && !config->model.init)
        return BAD_INPUT(error, "with model.zero_init_residual, norm.type=frozen would hold every "
                                "residual branch at zero for ever; change one of them");
    const Blueprint *net = config->model.net;
    if (net && config->model.drop_path > 0 && !blueprint_count(net, KIND_DROP_PATH))
        return BAD_INPUT(error,
                         "model.drop_path is set, but the net %s has no drop_path layer; add "
                         "one to each residual branch, or leave the key out",
                         net->name);
    TRY(check_loss(config, error));
    return check_update(config, error);
}

Status config_check_new_run(const Config *config, Error *error) {
    if (!config->is_from_file)
        return STATUS_OK;
    if (config->refusal)
        return BAD_INPUT(error, "%s", config->refusal);
    const Blueprint *net = config->model.net;
    if (net && config->model.standardize_weights && !blueprint_can_standardize(net))
        return BAD_INPUT(error, "model.standardize_weights is true, but the net has no convolution "
                                "before its head; set it to false");
    if (norm_is_used(&config->norm, NORM_FROZEN) && !config->model.init)
        return BAD_INPUT(error,
                         "%s=frozen keeps pretrained statistics, but there is no model.init, so "
                         "nothing would be normalised; set model.init, or choose another norm",
                         config->norm.type == NORM_FROZEN ? "norm.type" : "norm.decoder");
    return STATUS_OK;
}

Status config_check_length(const Config *config, Error *error) {
    if (!config->train.epochs && !config->train.steps)
        return BAD_INPUT(error, "the run has no length; set train.epochs or train.steps");
    return STATUS_OK;
}
