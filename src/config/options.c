#include "config/options.h"

#include "base/arena.h"
#include "base/text.h"
#include "core/kernels/kernels.h"

#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <string.h>

CHOICES(eval_stats_names, "running stored", "precise precisebn", "batch", "adapt adapted", "reset")
CHOICES(best_by_names, "top1 accuracy", "balanced_accuracy", "loss", "miou iou", "auc roc_auc",
        "map", "mae", "foreground_iou")
CHOICES(task_names, "classify classification", "multilabel", "regress regression",
        "segment segmentation")
CHOICES(average_over_names, "step", "device")

/* Defines a condition from an expression in `config`. */
#define CONDITION(name, expression, text)            \
    static bool holds_##name(const Config *config) { \
        return expression;                           \
    }                                                \
    static const Condition name = {holds_##name, text}

CONDITION(WITH_RESNET, model_is_resnet(&config->model), "to a ResNet");
CONDITION(WITH_NORMED_RESNET, model_is_resnet(&config->model) && config->norm.type != NORM_NONE,
          "to a ResNet whose `norm.type` is not `none`");
CONDITION(WITH_BUILT_IN, !config->model.net, "without `model.net`");
/* A built-in net takes images of any size just if it has convolutions. */
CONDITION(WITH_CONVOLUTIONS,
          config->model.net || model_takes_any_size(&(Model){.config = &config->model}),
          "to a model with convolutions");
CONDITION(WITH_NORM_LAYERS, !config->model.net || blueprint_has_norm(config->model.net, NULL),
          "to a model with `norm` layers");
CONDITION(WITH_INIT, config->model.init != NULL, "with `model.init`");

CONDITION(WITH_MASKS,
          model_segments(&config->model) || config_leaves_to_weights(config, "model.decoder"),
          "to a segmentation model");
CONDITION(WITH_NUMBERS,
          config->model.task == TASK_REGRESS ||
              (!config->model.task && config_leaves_to_weights(config, "model.decoder")),
          "with `model.task=regress`");
CONDITION(WITH_DECODER,
          config->model.net ? blueprint_has_norm(config->model.net, "decoder")
                            : holds_WITH_MASKS(config),
          "with `model.decoder`, or a net with norms under the name `decoder`");

/* Beside a frozen encoder, a fresh decoder gets GroupNorm. */
static bool may_use_groups(const Config *config) {
    const NormConfig *norm = &config->norm;
    return norm_is_used(norm, NORM_GROUP) || config_leaves_to_weights(config, "norm.type") ||
           (holds_WITH_DECODER(config) && !norm->decoder && norm->type == NORM_FROZEN);
}

static NormType leading_norm(const Config *config) {
    return holds_WITH_NORM_LAYERS(config) ? norm_leading(&config->norm) : NORM_NONE;
}

static bool has_fixed_norm(const Blueprint *net) {
    bool has = false;
    for (int i = 1; net && i < net->count; i++)
        has |= net->specs[i]->type != FIXED_BY_CONFIG;
    return has;
}

CONDITION(WITH_NORM, leading_norm(config) != NORM_NONE || has_fixed_norm(config->model.net),
          "when `norm.type` is not `none`");
CONDITION(WITH_SYNC, norm_is_used(&config->norm, NORM_SYNC), "to the `sync` norm");
CONDITION(WITH_GROUP, may_use_groups(config), "to the `group` norm");
CONDITION(WITH_RENORM, norm_is_used(&config->norm, NORM_RENORM), "to the `renorm` norm");
CONDITION(WITH_BATCH_STATISTICS, norm_kind(leading_norm(config))->pools_examples,
          "to the `batch`, `sync` and `renorm` norms");
CONDITION(WITH_STORED_STATISTICS, norm_kind(leading_norm(config))->has_buffers,
          "to the `batch`, `sync`, `renorm` and `frozen` norms");

CONDITION(WITH_SYNTHETIC, is_synthetic(config->data.train) || is_synthetic(config->data.val),
          "to `synthetic` data");
CONDITION(WITH_BY_CLASS, config->data.order == ORDER_BY_CLASS, "with `data.order=by_class`");
CONDITION(WITH_SCALING,
          size_is_set(config->data.resize) || size_is_set(config->data.val_resize) ||
              config_leaves_to_weights(config, "data.resize") ||
              augments(&config->data.augment, AUGMENT_RESIZED_CROP) ||
              augments(&config->data.augment, AUGMENT_SCALE),
          "with `data.resize`, `resized_crop` or `scale`");
CONDITION(WITHOUT_MASKS, !model_segments(&config->model), "to a model that does not segment");
CONDITION(WITH_CUT,
          size_is_set(config->data.size) || size_is_set(config->data.val_size) ||
              config_leaves_to_weights(config, "data.size"),
          "with `data.size`");
CONDITION(WITH_VAL_SET, config->data.val != NULL, "with `data.val`");
/* `pack` names its source outside the config. */
CONDITION(WITH_GROUPS, hold_out_key(&config->data) || config->data.val || !config->data.train,
          "with a validation set, and to `pack`");
CONDITION(WITH_FOLDS, config->data.folds, "with `data.folds`");
CONDITION(WITH_VALIDATION, config->data.val || hold_out_key(&config->data),
          "with a validation set");

CONDITION(WITH_DECAY, config->optim.weight_decay > 0, "when `optim.weight_decay` is above 0");
CONDITION(WITH_WARMUP, config->schedule.warmup_epochs > 0, "with `schedule.warmup_epochs`");
CONDITION(WITH_SMOOTH_SCHEDULE, schedule_spans_run(&config->schedule),
          "with `schedule.type=cosine` or `linear`");
CONDITION(WITH_STEP_SCHEDULE, config->schedule.type == SCHEDULE_STEP, "with `schedule.type=step`");

enum { MAX_CLASSES = 1 << 20, MAX_SIDE = 16384, MAX_EPOCHS = 1000000 };

/* A key is the name of its field, so the two cannot drift apart. */
#define KEY(field) #field, offsetof(Config, field)
#define PROPER_FRACTION .range = {0, 1, .low_excluded = true, .high_excluded = true}

static const Option OPTIONS[] = {
    {KEY(model.arch), OPTION_CHOICE, "resnet20",
     "The CIFAR ResNets (8 to 110), torchvision's (18 to 152, Wide and ResNeXt), timm's ResNet-D, "
     "MobileNetV3 and EfficientNet, or two hidden layers of 256 × width.",
     .choices = architecture_names, .applies = &WITH_BUILT_IN, .rival = "model.net"},
    {KEY(model.net), OPTION_NET, "none", "A file that lists the model's layers.", .blank = "none",
     .rival = "model.arch"},
    {KEY(model.decoder), OPTION_CHOICE, "none",
     "`unet` makes a segmentation model, which gives a class to each pixel.",
     .choices = decoder_names},
    {KEY(model.task), OPTION_CHOICE, "auto",
     "What an image's label is: a class, tags, numbers or a mask. `auto` follows the model.",
     .choices = task_names, .blank = "auto"},
    {KEY(model.classes), OPTION_WHOLE, "auto",
     "Outputs of the classifier. `auto` takes them from the data, or in `import` from the weights.",
     FROM(1, MAX_CLASSES), .blank = "auto"},
    {KEY(model.blocks), OPTION_WHOLES, "auto",
     "Residual blocks in each stage; 0 leaves one out. `auto` is the architecture's own.",
     FROM(0, 1000), .blank = "auto", .applies = &WITH_RESNET},
    {KEY(model.width), OPTION_NUMBER, "1", "Multiplies every layer's channels.", ABOVE(0, 64),
     .applies = &WITH_BUILT_IN},
    {KEY(model.preact), OPTION_FLAG, "false", "Norm and ReLU stand before each convolution.",
     .applies = &WITH_RESNET},
    {KEY(model.zero_init_residual), OPTION_FLAG, "false",
     "Each block's residual branch starts at zero.", .applies = &WITH_NORMED_RESNET},
    {KEY(model.standardize_weights), OPTION_FLAG, "false",
     "Convolutions use each filter with mean 0 and variance 1. It is meant for `norm.type=group`.",
     .applies = &WITH_CONVOLUTIONS},
    {KEY(model.dropout), OPTION_NUMBER, "0",
     "The share of the classifier's inputs to drop, or the rate of a net file's dropout layers.",
     BELOW_ONE, .blank = "auto"},
    {KEY(model.drop_path), OPTION_NUMBER, "0",
     "Stochastic depth: the chance to skip a residual branch rises linearly to this, as in timm.",
     BELOW_ONE, .blank = "auto", .applies = &WITH_CONVOLUTIONS},
    {KEY(model.init), OPTION_PATH, "none",
     "Weights to start from: a model's folder from the Hugging Face hub, safetensors, or HDF5. "
     "They decide the architecture, the norm and the preprocessing, where you leave those out.",
     .blank = "none"},
    {KEY(model.reset), OPTION_NAMES, "[]",
     "Prefixes of tensor names, such as `[fc]`, that `model.init` leaves fresh. A classifier for "
     "other classes is added to them.",
     .blank = "[] none", .applies = &WITH_INIT},
    {KEY(model.freeze), OPTION_NAMES, "[]",
     "Prefixes, such as `[conv1, layer1]`, whose parameters and statistics stay fixed.",
     .blank = "[] none"},

    {KEY(norm.type), OPTION_CHOICE, "batch",
     "The normalisation. With `none`, a ResNet starts as Fixup's.", .choices = norm_type_names,
     .applies = &WITH_NORM_LAYERS},
    {KEY(norm.decoder), OPTION_CHOICE, "auto",
     "The decoder's norm. `auto` is `norm.type`, but `group` where that is `frozen` and the "
     "decoder is fresh. With `none` its convolutions get a bias.",
     .choices = norm_type_names, .blank = "auto", .applies = &WITH_DECODER},
    {KEY(norm.sync_devices), OPTION_WHOLE, "all",
     "Consecutive devices that share statistics. It must divide `batch.devices`.",
     FROM(1, MAX_STEP_BATCH), .blank = "all auto", .applies = &WITH_SYNC},
    {KEY(norm.groups), OPTION_WHOLE, "auto",
     "Groups of channels. It must divide each layer's channels; `auto` takes the largest divisor "
     "up to 32 that leaves two channels in a group.",
     FROM(1, 1 << 20), .blank = "auto", .applies = &WITH_GROUP, .layers_judge = true},
    {KEY(norm.eps), OPTION_NUMBER, "auto",
     "Added to the variance. `auto` is 1e-5, or 1e-6 for `rms` and `frn`, unless a net file's "
     "layer has its own.",
     ABOVE(0, INFINITY), .blank = "auto", .applies = &WITH_NORM},
    {KEY(norm.momentum), OPTION_NUMBER, "0.1",
     "The weight of each micro-batch in the running statistics. Left out, a net file's layers keep "
     "their own.",
     FROM(0, 1), .blank = "auto", .applies = &WITH_BATCH_STATISTICS},
    {KEY(norm.running_stats), OPTION_CHOICE, "mean",
     "Running statistics follow the mean over the norm batches, or the first one as in PyTorch "
     "DDP.",
     .choices = running_stats_names, .applies = &WITH_BATCH_STATISTICS},
    {KEY(norm.rmax), OPTION_NUMBER, "3", "The final limit on the correction of scale.",
     FROM(1, INFINITY), .applies = &WITH_RENORM},
    {KEY(norm.dmax), OPTION_NUMBER, "5", "The final limit on the correction of the mean.",
     FROM(0, INFINITY), .applies = &WITH_RENORM},

    {KEY(batch.per_device), OPTION_WHOLE, "32", "Examples in one device's micro-batch.",
     FROM(1, MAX_STEP_BATCH)},
    {KEY(batch.devices), OPTION_WHOLE, "auto",
     "Logical replicas of the model. `auto` is the rank count, on resume the stored value, and in "
     "a sweep 1.",
     FROM(1, MAX_STEP_BATCH), .blank = "auto"},
    {KEY(batch.accumulate), OPTION_WHOLE, "1",
     "Micro-batches in one update. They do not share statistics.", FROM(1, MAX_STEP_BATCH)},
    {KEY(batch.interleave), OPTION_FLAG, "false",
     "Deals a micro-batch's examples to the devices in turn, as `DistributedSampler` does. It "
     "changes which examples share statistics, and nothing else.",
     .applies = &WITH_BATCH_STATISTICS},

    {KEY(data.train), OPTION_PATH, "none", "The training set: a file, a folder or `synthetic`.",
     .blank = "none"},
    {KEY(data.val), OPTION_PATH, "none", "The validation set, in the same forms.", .blank = "none",
     .rival = "data.val_fraction"},
    {KEY(data.val_fraction), OPTION_NUMBER, "none",
     "The share of each training class to hold out for validation, the same for every seed.",
     PROPER_FRACTION, .blank = "none", .rival = "data.folds"},
    {KEY(data.folds), OPTION_WHOLE, "none",
     "Divides the training set into this many stratified folds.", FROM(2, 1000), .blank = "none",
     .rival = "data.val"},
    {KEY(data.fold), OPTION_WHOLE, "0", "The fold to hold out, from 0.", FROM(0, 999),
     .applies = &WITH_FOLDS},
    {KEY(data.group_by), OPTION_NAME, "auto",
     "What stays together in a held-out split and in a score's interval: `folder` (the one below "
     "the class), a list's "
     "column, a regular expression whose first group names it in the path, or `none` for exact "
     "copies alone. `auto` takes a column such as `patient_id`, or subfolders if each class that "
     "has any has five.",
     .blank = "auto", .applies = &WITH_GROUPS},
    {KEY(data.classes), OPTION_CLASS_NAMES, "auto",
     "The names of the classes in the order of their numbers, or a table that gives each an id or "
     "a colour. `auto` takes them from the data.",
     .blank = "auto none"},
    {KEY(data.ignore_label), OPTION_LABEL, "auto",
     "The value in the masks that counts in no loss and no score. `auto` is 255, unless the "
     "training masks hold only 0 and 255, which are then two classes.",
     FROM(LEAST_MASK_VALUE, UINT16_MAX), .blank = "auto", .applies = &WITH_MASKS},
    {KEY(data.foreground), OPTION_FOREGROUND, "none",
     "Makes two classes: these values of the masks, and the rest.",
     FROM(LEAST_MASK_VALUE, UINT16_MAX), .blank = "none", .applies = &WITH_MASKS},
    {KEY(data.images), OPTION_NAME, "auto",
     "The column of a list, by heading or by number from 1, the HDF5 data set, or with masks the "
     "folder, that holds the images.",
     .blank = "auto"},
    {KEY(data.masks), OPTION_NAME, "auto",
     "The masks' folder inside the set's. Either may end in a pattern: `gtFine/*_labelIds.png`.",
     .blank = "auto", .applies = &WITH_MASKS},
    {KEY(data.labels), OPTION_NAMES, "auto",
     "The same for the labels. Several columns are one-hot, tags or numbers.", .blank = "auto"},
    {KEY(data.image_folder), OPTION_PATH, "auto",
     "Where a list's paths start. `auto` is the list's folder, or the one beside the list that has "
     "the images.",
     .blank = "auto"},
    {KEY(data.split), OPTION_NAMES, "auto",
     "Takes only these splits of a list, or of a folder with masks. `auto` is `train`, if it "
     "has splits, and `all` is every row.",
     .blank = "auto"},
    {KEY(data.split_column), OPTION_NAME, "auto",
     "The column that says which split a row belongs to, or `none`.", .blank = "auto"},
    {KEY(data.val_images), OPTION_NAME, "auto", "`data.images` for `data.val`, if it differs.",
     .blank = "auto", .applies = &WITH_VAL_SET},
    {KEY(data.val_masks), OPTION_NAME, "auto", "`data.masks` for `data.val`, if it differs.",
     .blank = "auto", .applies = &WITH_VAL_SET},
    {KEY(data.val_labels), OPTION_NAMES, "auto", "`data.labels` for `data.val`, if it differs.",
     .blank = "auto", .applies = &WITH_VAL_SET},
    {KEY(data.val_image_folder), OPTION_PATH, "auto", "`data.image_folder` for `data.val`.",
     .blank = "auto", .applies = &WITH_VAL_SET},
    {KEY(data.val_split), OPTION_NAMES, "auto",
     "`data.split` for `data.val`. `auto` is the one held-out split. Without `data.val`, this or "
     "`data.val_images` takes the validation set from `data.train`.",
     .blank = "auto", .applies = &WITH_VAL_SET},
    {KEY(data.layout), OPTION_CHOICE, "nhwc",
     "The order of the axes of HDF5 images. A file from `pack` is always `nhwc`.",
     .choices = image_layout_names},
    {KEY(data.background), OPTION_CHOICE, "none",
     "Puts transparent images on this colour. `none` drops alpha, as torchvision does.",
     .choices = background_names},
    {KEY(data.channels), OPTION_WHOLE, "auto",
     "Input channels; grey images are repeated to fill them, and a count that includes alpha keeps "
     "it. `auto` takes them from `model.init`, unless the images have more than its three. A "
     "pretrained stem adapts to another count, as in timm.",
     FROM(1, MAX_CHANNELS), .blank = "auto"},
    {KEY(data.order), OPTION_CHOICE, "shuffle",
     "An epoch's order: random, the file's, classes equally often, or runs of one class.",
     .choices = order_names},
    {KEY(data.class_run), OPTION_WHOLE, "2", "Consecutive examples of one class.",
     FROM(1, MAX_STEP_BATCH), .applies = &WITH_BY_CLASS},
    {KEY(data.augment), OPTION_AUGMENT, "[]",
     "Random changes to training images. An entry may have parameters: `{erase: {p: 0.1}}`.",
     .choices = augmentation_names, .blank = "[] none"},
    {KEY(data.mean), OPTION_NUMBERS, "auto",
     "Subtracted from each channel, after 8-bit pixels are divided by 255 and 16-bit ones by "
     "65535. `auto` takes it from a `model.init` checkpoint, else from the training set.",
     FROM(-INFINITY, INFINITY), .blank = "auto"},
    {KEY(data.std), OPTION_NUMBERS, "auto", "Then divides each channel. `auto` as for `data.mean`.",
     ABOVE(0, INFINITY), .blank = "auto"},
    {KEY(data.target_mean), OPTION_NUMBERS, "auto",
     "Subtracted from each target. `auto` is the training set's.", FROM(-INFINITY, INFINITY),
     .blank = "auto", .applies = &WITH_NUMBERS},
    {KEY(data.target_std), OPTION_NUMBERS, "auto", "Then divides each target.", ABOVE(0, INFINITY),
     .blank = "auto", .applies = &WITH_NUMBERS},
    {KEY(data.resize), OPTION_SIZE, "native",
     "Scales the short side to this many pixels, or the whole image to `[height, width]`.",
     FROM(1, MAX_SIDE), .blank = "native none auto"},
    {KEY(data.size), OPTION_SIZE, "native",
     "Then crops a square or rectangle of this size: the centre, unless an augmentation crops at "
     "random.",
     FROM(1, MAX_SIDE), .blank = "native none auto"},
    {KEY(data.val_resize), OPTION_SIZE, "auto",
     "`data.resize` for evaluation, `predict` and exports, if it differs.", FROM(1, MAX_SIDE),
     .blank = "auto"},
    {KEY(data.val_size), OPTION_SIZE, "auto", "The same for `data.size`.", FROM(1, MAX_SIDE),
     .blank = "auto", .applies = &WITHOUT_MASKS},
    {KEY(data.interpolation), OPTION_CHOICE, "bilinear",
     "The scaling filter, antialiased as in torchvision.", .choices = interpolation_names,
     .applies = &WITH_SCALING},
    {KEY(data.crop_rounding), OPTION_CHOICE, "even",
     "How the centre crop halves an odd margin: to the even number as torchvision and timm do, or "
     "down as Transformers does.",
     .choices = crop_rounding_names, .applies = &WITH_CUT},
    {KEY(data.exif_orientation), OPTION_FLAG, "true", .help = "Turns photos upright."},
    {KEY(data.skip_unreadable), OPTION_FLAG, "false",
     .help = "Leaves out and counts the image files that cannot be read, instead of stopping."},
    {KEY(data.synthetic.examples), OPTION_WHOLE, "1024", "Images in the set.", FROM(1, 100000000),
     .applies = &WITH_SYNTHETIC},
    {KEY(data.synthetic.size), OPTION_SIZE, "32", "Their height and width.", FROM(1, MAX_SIDE),
     .applies = &WITH_SYNTHETIC},
    {KEY(data.synthetic.channels), OPTION_WHOLE, "3", "Their channels.", FROM(1, MAX_CHANNELS),
     .applies = &WITH_SYNTHETIC},
    {KEY(data.synthetic.classes), OPTION_WHOLE, "10", "Their classes.", FROM(1, MAX_CLASSES),
     .applies = &WITH_SYNTHETIC},

    {KEY(loss.label_smoothing), OPTION_NUMBER, "0",
     "The share of each target that is spread over all classes.", FROM(0, 1)},
    {KEY(loss.class_weights), OPTION_WEIGHTS, "none",
     "A weight for each class, normalised over the step batch. `balanced` weighs by rarity. "
     "For tags it is `pos_weight`.",
     FROM(0, INFINITY), .blank = "none"},
    {KEY(loss.average_over), OPTION_CHOICE, "step",
     "`device` averages each device's micro-batch by itself, as a plain DDP or accumulation loop "
     "does. That differs with class weights or ignored pixels.",
     .choices = average_over_names},
    {KEY(loss.dice), OPTION_NUMBER, "0", "The weight of a Dice term beside the cross-entropy.",
     FROM(0, INFINITY), .applies = &WITH_MASKS},

    {KEY(optim.type), OPTION_CHOICE, "sgd",
     "`sgd`, `adamw` and `muon` follow PyTorch. `lars` has trust 0.001, but not for norms and "
     "biases.",
     .choices = optimizer_type_names},
    {KEY(optim.lr), OPTION_NUMBER, "auto",
     "The base learning rate. `auto` is 0.1, or 0.001 for `adamw` and `muon`, or 0.01 for `sgd` "
     "with `model.init`.",
     FROM(0, INFINITY), .blank = "auto"},
    {KEY(optim.lr_reference_batch), OPTION_WHOLE, "none",
     "If set, the rate is `optim.lr` × step batch / this.", FROM(1, MAX_STEP_BATCH),
     .blank = "none"},
    {KEY(optim.pretrained_lr_scale), OPTION_NUMBER, "1",
     "Multiplies the rate of the tensors that came from `model.init`.", FROM(0, INFINITY),
     .applies = &WITH_INIT},
    {KEY(optim.momentum), OPTION_NUMBER, "0.9", "Also AdamW's β₁.", BELOW_ONE},
    {KEY(optim.nesterov), OPTION_FLAG, "false",
     .help = "Nesterov's form of momentum, for `sgd` and `muon`."},
    {KEY(optim.weight_decay), OPTION_NUMBER, "0.0001",
     "Added to the gradient times the weight; decoupled for `adamw` and `muon`.",
     FROM(0, INFINITY)},
    {KEY(optim.decay_norm_and_bias), OPTION_FLAG, "true",
     "Whether norms' parameters and biases decay too.", .applies = &WITH_DECAY},
    {KEY(optim.clip_norm), OPTION_NUMBER, "none", "The limit on the whole gradient's L2 norm.",
     ABOVE(0, INFINITY), .blank = "none"},
    {KEY(optim.ema), OPTION_NUMBER, "none",
     "The decay, each step, of a moving average of parameters and buffers. It holds nothing of "
     "the start.",
     PROPER_FRACTION, .blank = "none"},

    {KEY(schedule.type), OPTION_CHOICE, "cosine", "How the rate falls over the run.",
     .choices = schedule_type_names},
    {KEY(schedule.warmup_epochs), OPTION_NUMBER, "0", "The rate first rises linearly for so long.",
     FROM(0, MAX_EPOCHS)},
    {KEY(schedule.warmup_start), OPTION_NUMBER, "0", "The rate that it rises from.",
     FROM(0, INFINITY), .applies = &WITH_WARMUP},
    {KEY(schedule.min_lr), OPTION_NUMBER, "0", "The rate that it falls to.", FROM(0, INFINITY),
     .applies = &WITH_SMOOTH_SCHEDULE},
    {KEY(schedule.milestones), OPTION_NUMBERS, "[]", "The epochs at which the rate drops.",
     ABOVE(0, MAX_EPOCHS), .blank = "[] none", .applies = &WITH_STEP_SCHEDULE},
    {KEY(schedule.gamma), OPTION_NUMBER, "0.1", "Multiplies the rate at each milestone.",
     ABOVE(0, INFINITY), .applies = &WITH_STEP_SCHEDULE},

    {KEY(train.epochs), OPTION_WHOLE, "none", "The run's length in epochs.", FROM(1, MAX_EPOCHS),
     .blank = "none", .rival = "train.steps"},
    {KEY(train.steps), OPTION_WHOLE, "none", "The run's length in updates.", FROM(1, INT_MAX),
     .blank = "none", .rival = "train.epochs"},
    {KEY(train.patience), OPTION_WHOLE, "none",
     "The run finishes after this many evaluations in a row with no new best.", FROM(1, INT_MAX),
     .blank = "none", .applies = &WITH_VALIDATION},
    {KEY(train.seed), OPTION_WHOLE, "0",
     "Decides the initial weights, the order, the augmentation and dropout.", FROM(0, INT_MAX)},

    {KEY(eval.every), OPTION_NUMBER, "1", "Epochs between evaluations. A run also ends with one.",
     ABOVE(0, MAX_EPOCHS), .applies = &WITH_VALIDATION},
    {KEY(eval.stats), OPTION_CHOICE_LIST, "auto",
     "The statistics to evaluate with. `auto` is `running`, but `precise` while those are over 1% "
     "their initial values. Training takes several: the first chooses `best.h5`, and checkpoints "
     "hand on the first that is `running` or `precise`.",
     .choices = eval_stats_names, .blank = "auto"},
    {KEY(eval.best_by), OPTION_CHOICE, "top1",
     "The score that chooses `best.h5` and drives `train.patience`. The default is the task's "
     "headline: `top1`, `map`, `mae` or `miou`.",
     .choices = best_by_names, .applies = &WITH_VALIDATION},
    {KEY(eval.precise_examples), OPTION_WHOLE, "10000",
     "Training examples behind `precise` statistics.", FROM(1, INT_MAX),
     .applies = &WITH_STORED_STATISTICS},
    {KEY(eval.norm_batch), OPTION_WHOLE, "auto",
     "Examples that share statistics while evaluation measures them. `auto` is training's.",
     FROM(1, MAX_STEP_BATCH), .blank = "auto", .applies = &WITH_STORED_STATISTICS},
    {KEY(eval.adapt_prior), OPTION_NUMBER, "16",
     "In `adapt`, the stored statistics weigh as much as this many images.", FROM(0, INFINITY),
     .applies = &WITH_STORED_STATISTICS},

    {KEY(run.dir), OPTION_PATH, "auto",
     "The run folder. `auto` is `runs/NAME`, after the config file's name without its ending.",
     .blank = "auto"},
    {KEY(run.threads), OPTION_WHOLE, "auto",
     "Threads in a rank. `auto` is `OMP_NUM_THREADS` or Slurm's `--cpus-per-task`, or else 1 under "
     "a launcher and every core without one. It stays within the rank's cores and CPU quota.",
     FROM(1, 1024), .blank = "auto"},
    {KEY(run.isa), OPTION_CHOICE, "auto", "The kernel set. `auto` is the best that the CPU runs.",
     .choices = kernel_set_names},
    {KEY(run.precision), OPTION_CHOICE, "fp32",
     "`bf16` is mixed precision: activations and their gradients take half the memory.",
     .choices = precision_names, .applies = &WITH_CONVOLUTIONS},
    {KEY(run.max_resident), OPTION_WHOLE, "auto",
     "Examples in a rank's memory at once. `auto` depends on shapes alone.", FROM(1, INT_MAX),
     .blank = "auto"},
    {KEY(run.cache_mb), OPTION_WHOLE, "auto",
     "Megabytes of data to keep in memory. A larger data set is read on demand.", FROM(1, INT_MAX),
     .blank = "auto"},
    {KEY(run.log_every), OPTION_WHOLE, "auto", "Steps between lines of `metrics.jsonl`.",
     FROM(1, INT_MAX), .blank = "auto"},
    {KEY(run.tensorboard), OPTION_FLAG, "true",
     .help = "Also writes the metrics to an event file in the run folder, for TensorBoard."},
    {KEY(run.checkpoint_every), OPTION_WHOLE, "auto",
     "Steps between checkpoints. `auto` saves each epoch, and at least every ten minutes.",
     FROM(1, INT_MAX), .blank = "auto"},
    {KEY(run.only_best), OPTION_FLAG, "false",
     .help = "A finished run keeps only `best.h5`, without the optimiser's state."},
    {KEY(run.stop_after_steps), OPTION_WHOLE, "none",
     "Saves and exits 75 after this many steps of one launch.", FROM(1, INT_MAX), .blank = "none"},
    {KEY(run.max_minutes), OPTION_NUMBER, "none",
     "Saves and exits 75 after this much wall time in one launch.", ABOVE(0, 1000000),
     .blank = "none"},
    {KEY(run.stall_minutes), OPTION_NUMBER, "30",
     "A rank that waits this long for the others ends the job.", ABOVE(0, 1000000),
     .blank = "none"},
};
_Static_assert(COUNT_OF(OPTIONS) <= MAX_OPTIONS, "raise MAX_OPTIONS");

const Option *option_at(int index) {
    return index < COUNT_OF(OPTIONS) ? &OPTIONS[index] : NULL;
}

int option_find(const char *key) {
    for (int i = 0; i < COUNT_OF(OPTIONS); i++)
        if (strcmp(OPTIONS[i].key, key) == 0)
            return i;
    return -1;
}

Origin config_origin(const Config *config, const char *key) {
    return config->origins[option_find(key)];
}

bool key_matches(const char *key, const char *pattern) {
    return fnmatch(pattern, key, FNM_EXTMATCH) == 0;
}

bool key_is_listed(const char *key, const char *list) {
    return key_matches(key, arena_text("@(%s)", (char *)arena_keep(text_replace(list, ", ", "|"))));
}

bool key_matches_any(const char *key, const char *const *patterns) {
    while (patterns && *patterns && !key_matches(key, *patterns))
        patterns++;
    return patterns && *patterns;
}
