#include "base/arena.h"
#include "base/text.h"
#include "cli/cli.h"
#include "io/weights/checkpoint.h"
#include "io/weights/tensors.h"
#include "run/best.h"

#include <math.h>
#include <stdlib.h>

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

static json_t *tensor_json(Section section, const Array *array) {
    json_t *shape = json_array();
    for (int axis = 0; axis < array->rank; axis++)
        json_array_append_new(shape, json_integer(array->shape[axis]));
    return json_pack("{s:s, s:o, s:s, s:o}", "group", section_name(section), "name",
                     text_as_json(array->name), "type", element_name(array->type), "shape", shape);
}

static void print_json(const Checkpoint *checkpoint) {
    const CheckpointInfo *info = &checkpoint->info;
    json_t *tensors = json_array();
    for (Section section = 0; section < SECTION_COUNT; section++)
        for (int i = 0; i < checkpoint->sections[section].count; i++)
            json_array_append_new(tensors,
                                  tensor_json(section, &checkpoint->sections[section].items[i]));
    json_t *json = json_pack("{s:i, s:i, s:i, s:o, s:o?, s:I}", "format_version",
                             checkpoint->format_version, "step", info->step, "total_steps",
                             info->total_steps, "epoch", json_measure(info->epoch), "best_top1",
                             info->best_top1 < 0 ? NULL : json_real(info->best_top1), "parameters",
                             (json_int_t)count_values(&checkpoint->sections[SECTION_PARAMETERS]));
    const Task *task = task_of_checkpoint(checkpoint);
    json_object_set_new(json, arena_text("best_%s", task->headline->field),
                        json_measure(best_headline(info, task)));
    json_object_set_new(json, "classes", strings_as_json(&info->class_names));
    json_object_set_new(json, "preprocessing",
                        json_pack("{s:[iii], s:o, s:o}", "shape", info->input.height,
                                  info->input.width, info->input.channels, "mean",
                                  numbers_as_json(&info->mean), "std",
                                  numbers_as_json(&info->std)));
    json_object_set_new(json, "config", text_as_json(info->config));
    json_object_set_new(json, "tensors", tensors);
    json_print(json, stdout);
    json_decref(json);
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

static void print_info(const CheckpointInfo *info, const Task *task) {
    printf("%-12sstep %d of %d, epoch %.4g\n", "progress", info->step, info->total_steps,
           info->epoch);
    print_best(info, task);
    printf("%-12s", "input");
    if (info->input.height)
        printf("%d high, %d wide, ", info->input.height, info->input.width);
    printf("%d channel%s\n", info->input.channels, plural(info->input.channels));
    print_numbers("mean", &info->mean);
    print_numbers("std", &info->std);
    const Strings *names = &info->class_names;
    printf("%-12s%d", "classes", names->count);
    for (int i = 0; i < min_int(names->count, MAX_PRINTED_CLASSES); i++)
        printf("%s%s", i ? ", " : ": ", names->items[i]);
    puts(names->count > MAX_PRINTED_CLASSES ? ", …" : "");
}

static void print_text(const Checkpoint *checkpoint, const char *path) {
    printf("%s is whole, in format %d\n", path, checkpoint->format_version);
    print_info(&checkpoint->info, task_of_checkpoint(checkpoint));
    printf("\n%s", checkpoint->info.config);
    for (Section section = 0; section < SECTION_COUNT; section++) {
        const Arrays *arrays = &checkpoint->sections[section];
        if (arrays->count)
            printf("\n/%s: %d tensors, %zu values\n", section_name(section), arrays->count,
                   count_values(arrays));
        /* The other groups repeat the shapes of these. */
        for (int i = 0; section <= SECTION_BUFFERS && i < arrays->count; i++) {
            const Array *array = &arrays->items[i];
            char *shape = array_shape_text(array->rank, array->shape);
            printf("  %-44s %-8s %s\n", array->name, element_name(array->type), shape);
            free(shape);
        }
    }
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    (void)world;
    Checkpoint checkpoint;
    Status status = checkpoint_read(&checkpoint, arguments->words.items[0], error);
    if (status == STATUS_OK && flag_value(arguments, "json"))
        print_json(&checkpoint);
    else if (status == STATUS_OK)
        print_text(&checkpoint, arguments->words.items[0]);
    checkpoint_free(&checkpoint);
    return status;
}

const Command INSPECT_COMMAND = {
    "inspect",
    {"CHECKPOINT"},
    .flags = {JSON_FLAG},
    .summary = "Verifies a checkpoint and shows its progress, config and tensors.",
    .run = run,
    .alone = true,
};
