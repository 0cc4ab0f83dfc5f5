#include "base/text.h"
#include "cli/cli.h"
#include "io/weights/checkpoint.h"
#include "run/train.h"

#include <math.h>

enum { MAX_PRINTED_CLASSES = 20 };

static size_t count_values(const Arrays *arrays) {
    size_t count = 0;
    for (int i = 0; i < arrays->count; i++)
        count += array_size(&arrays->items[i]);
    return count;
}

/* A checkpoint whose config this release cannot read is still shown. */
static const Task *task_of_checkpoint(const Checkpoint *checkpoint) {
    SCOPED(config_free) Config config = {0};
    Status status = config_parse_trained(&config, checkpoint->info.config, "", NULL, &(Error){0});
    return status == STATUS_OK ? task_of(&config) : task_at(0);
}

static void print_json(const Checkpoint *checkpoint, const Task *task) {
    const CheckpointInfo *info = &checkpoint->info;
    json_t *tensors = json_array();
    for (Section section = 0; section < SECTION_COUNT; section++)
        for (int i = 0; i < checkpoint->sections[section].count; i++) {
            const Array *array = &checkpoint->sections[section].items[i];
            json_t *tensor = json_pack("{s:s, s:o, s:s, s:o}", "group", section_name(section),
                                       "name", text_as_json(array->name), "type",
                                       element_name(array->type), "shape", array_shape_json(array));
            json_array_append_new(tensors, tensor);
        }
    json_t *json = json_pack(
        "{s:i, s:i, s:i, s:o, s:o?, s:I, s:o, s:o, s:{s:[iii], s:o, s:o}, s:o, s:o}",
        "format_version", checkpoint->format_version, "step", info->step, "total_steps",
        info->total_steps, "epoch", json_measure(info->epoch), "best_top1",
        info->best_top1 < 0 ? NULL : json_real(info->best_top1), "parameters",
        (json_int_t)count_values(&checkpoint->sections[SECTION_PARAMETERS]),
        arena_text("best_%s", task->headline->field), json_measure(best_headline(info, task)),
        "classes", strings_as_json(&info->class_names), "preprocessing", "shape",
        info->input.height, info->input.width, info->input.channels, "mean",
        numbers_as_json(&info->mean), "std", numbers_as_json(&info->std), "config",
        text_as_json(info->config), "tensors", tensors);
    json_print(arena_keep_json(json), stdout);
}

static void print_numbers(const char *label, const Numbers *numbers) {
    printf("%-12s", label);
    for (int i = 0; i < numbers->count; i++)
        printf("%s%.6g", i ? ", " : "", numbers->values[i]);
    putchar('\n');
}

static void print_best(const CheckpointInfo *info, const Task *task) {
    double headline = best_headline(info, task);
    bool adds_share = task->training_score != task->headline && info->best_top1 >= 0;
    if (!isnan(headline))
        printf("best %-7s%s%s", task->headline->label, score_text(task->headline, headline).text,
               adds_share ? ", with " : "\n");
    else if (adds_share)
        printf("%-12s", "best");
    if (adds_share)
        printf("%.2f%% of the %s\n", info->best_top1, task->training_score->label);
}

static void print_text(const Checkpoint *checkpoint, const Task *task, const char *path) {
    const CheckpointInfo *info = &checkpoint->info;
    printf("%s is whole, in format %d\n", path, checkpoint->format_version);
    printf("progress    step %d of %d, epoch %.4g\n", info->step, info->total_steps, info->epoch);
    print_best(info, task);
    printf("input       ");
    if (info->input.height)
        printf("%d high, %d wide, ", info->input.height, info->input.width);
    printf("%d channel%s\n", info->input.channels, plural(info->input.channels));
    print_numbers("mean", &info->mean);
    print_numbers("std", &info->std);
    const Strings *names = &info->class_names;
    printf("classes     %d", names->count);
    for (int i = 0; i < min_int(names->count, MAX_PRINTED_CLASSES); i++)
        printf("%s%s", i ? ", " : ": ", names->items[i]);
    printf("%s\n\n%s", names->count > MAX_PRINTED_CLASSES ? ", …" : "", info->config);
    for (Section section = 0; section < SECTION_COUNT; section++) {
        const Arrays *arrays = &checkpoint->sections[section];
        if (arrays->count)
            printf("\n/%s: %d tensors, %zu values\n", section_name(section), arrays->count,
                   count_values(arrays));
        /* The other groups repeat the shapes of these. */
        for (int i = 0; section <= SECTION_BUFFERS && i < arrays->count; i++) {
            const Array *array = &arrays->items[i];
            printf("  %-44s %-8s %s\n", array->name, element_name(array->type),
                   (char *)arena_keep(array_shape_text(array->rank, array->shape)));
        }
    }
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    (void)world;
    SCOPED(checkpoint_free) Checkpoint checkpoint = {0};
    TRY(checkpoint_read(&checkpoint, arguments->words.items[0], error));
    if (flag_value(arguments, "json"))
        print_json(&checkpoint, task_of_checkpoint(&checkpoint));
    else
        print_text(&checkpoint, task_of_checkpoint(&checkpoint), arguments->words.items[0]);
    return STATUS_OK;
}

const Command INSPECT_COMMAND = {
    "inspect",
    {"CHECKPOINT"},
    .flags = {JSON_FLAG},
    .summary = "Verifies a checkpoint and shows its progress, config and tensors.",
    .run = run,
    .alone = true,
};
