/* Settings that train without complaint and then evaluate badly. */
#include "run/train.h"

#include "base/arena.h"
#include "base/memory.h"
#include "infer/evaluate.h"

#define WARN(...) strings_append(warnings, arena_text(__VA_ARGS__))

/* docs/experiments.md: nothing is lost at 8, a point at 4, and five at 2. */
enum { HARMLESS_NORM_BATCH = 8, TINY_NORM_BATCH = 4 };

PerExampleNorm per_example_norm(const Job *job) {
    /* On vectors, a group of a few features is too small a set for statistics. */
    if (!model_takes_any_size(&job->model))
        return (PerExampleNorm){.type = NORM_LAYER};
    /* Standardising gains a classifier two points (docs/experiments.md); a U-Net is unmeasured. */
    return (PerExampleNorm){NORM_GROUP, task_of(job->config)->has_one_class &&
                                            blueprint_can_standardize(job->model.blueprint)};
}

static void check_size(Strings *warnings, const Job *job, int size) {
    const Config *config = job->config;
    if (size >= HARMLESS_NORM_BATCH)
        return;
    bool can_sync = size < config->batch.per_device * config->batch.devices;
    const char *sync = !can_sync                                ? ""
                       : norm_is_used(&config->norm, NORM_SYNC) ? "raise norm.sync_devices, or "
                                                                : "set norm.type=sync, or ";
    PerExampleNorm other = per_example_norm(job);
    char *text = arena_text("the norm batch is %d, under %d, so its statistics are noisy and %s; ",
                            size, HARMLESS_NORM_BATCH,
                            size < TINY_NORM_BATCH ? "evaluation may be far worse than training"
                                                   : "may cost some accuracy");
    if (!norm_kind(config->norm.type)->pools_examples)
        arena_append(&text, "raise batch.per_device, or set norm.decoder=group");
    else if (config->model.init) /* another norm would lose what the pretrained weights compute */
        arena_append(&text,
                     "set norm.type=frozen to keep the pretrained statistics, or %sraise "
                     "batch.per_device",
                     sync);
    else
        arena_append(&text, "raise batch.per_device, or %s%s norm.type=%s%s", sync,
                     size < TINY_NORM_BATCH ? "try" : "compare with",
                     choice_name(norm_type_names, other.type).text,
                     other.standardize_weights ? " model.standardize_weights=true" : "");
    strings_append(warnings, text);
    if (config->batch.accumulate > 1)
        WARN("batch.accumulate=%d makes the step batch %d, but the norm batch "
             "stays %d; trade batch.accumulate for batch.per_device",
             config->batch.accumulate, step_batch(&config->batch), size);
}

/* Only a chosen eval.stats can cause these warnings, since `auto` avoids both faults. */
static void check_statistics(Strings *warnings, const Job *job, int steps) {
    const Config *config = job->config;
    StatsAge end = stats_age(job, steps);
    EvalStats scored = stats_scored(config, end).kinds[0], shipped = stats_shipped(config, end);
    if (scored != shipped)
        WARN("eval.stats=%s only measures: predict and export use the %s "
             "statistics, which may score otherwise; name those first",
             choice_name(eval_stats_names, scored).text,
             choice_name(eval_stats_names, shipped).text);
    if (steps && shipped == STATS_RUNNING && stats_are_unsettled(config, end))
        WARN("with norm.momentum=%g, the running statistics end the run as %.0f%% their "
             "initial values; set eval.stats=auto, or raise norm.momentum",
             model_momentum(&config->model, &config->norm), 100 * stats_initial_share(config, end));
}

/* The share of the first epoch's norm batches whose examples are all of one class. */
static double one_class_share(const Dataset *set, const int *order, const BatchConfig *batch,
                              int size) {
    int batches = set->count / step_batch(batch) * (step_batch(batch) / size), pure = 0;
    for (int first = 0; first < batches * size; first += size) {
        int same = 1, label = set->labels[order[dealt_position(batch, first)]];
        while (same < size && set->labels[order[dealt_position(batch, first + same)]] == label)
            same++;
        pure += same == size;
    }
    return (double)pure / batches;
}

static void check_classes(Strings *warnings, const Job *job, int size) {
    const DataConfig *data = &job->config->data;
    const BatchConfig *batch = &job->config->batch;
    const Dataset *set = &job->data.train;
    if (size == 1 || !task_of(job->config)->has_one_class || data->order == ORDER_SHUFFLE ||
        data->order == ORDER_BALANCED)
        return;
    int *order = arena_allocate(set->count, sizeof *order);
    data_order(order, set, data->order, data->class_run, job->config->train.seed, 0);
    double share = one_class_share(set, order, batch, size);
    data_order(order, set, ORDER_SHUFFLE, 0, 0, 0);
    double by_chance = one_class_share(set, order, batch, size);
    /* Interleaving spreads a run over the devices, of which a norm batch has one or a few. */
    int run = data->class_run, together = size / batch->per_device;
    if (batch->interleave)
        run = min_int(run, together) * divide_up(run, batch->devices);
    if (share > by_chance + 0.2)
        WARN("%.0f%% of the norm batches hold one class only, so the net can "
             "read labels from its statistics; set data.order=shuffle",
             100 * share);
    else if (data->order == ORDER_BY_CLASS && run > 1)
        WARN("a norm batch holds runs of %d examples of one class, which the "
             "net can learn to rely on; set data.order=shuffle",
             run);
}

Strings training_warnings(const Trainer *trainer) {
    const Config *config = trainer->job->config;
    Strings warnings = {0};
    bool pools_examples = false;
    for (int i = 0; i < trainer->net.count; i++)
        pools_examples |= trainer->net.layers[i]->pools_examples;
    if (!pools_examples)
        return warnings;
    int size = norm_batch(&config->batch, &config->norm);
    check_size(&warnings, trainer->job, size);
    check_statistics(&warnings, trainer->job, trainer->steps);
    check_classes(&warnings, trainer->job, size);
    return warnings;
}
