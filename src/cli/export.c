#include "exchange/export.h"
#include "cli/cli.h"
#include "infer/trained.h"

static Status run(const Arguments *arguments, World *world, Error *error) {
    SCOPED(trained_close) Trained trained = {0};
    Export export = {arguments->words.items[0], arguments->words.items[1],
                     .fold = flag_value(arguments, "fold"), .checkpoint = &trained.checkpoint,
                     .config = &trained.config};
    TRY(trained_open(&trained, export.path, &arguments->overrides, world, error));
    TRY(trained_check_measured(&trained, error));
    const char *sets[] = {trained.config.data.train, trained.config.data.val};
    for (int i = 0; i < COUNT_OF(sets); i++)
        if (sets[i])
            output_protect(sets[i]);
    if (flag_value(arguments, "ema"))
        TRY(trained_take_average(&trained, error));
    int tensors = 0;
    TRY(export_model(&tensors, &trained.job.model, &export, error));
    printf("wrote %s: %d tensors\n", export.out, tensors);
    return STATUS_OK;
}

const Command EXPORT_COMMAND = {
    "export",
    {"CHECKPOINT", "OUT"},
    .flags = {{"fold", NULL, "Merge each BatchNorm into the layer before it, which gains a bias."},
              {"ema", NULL, "Take the moving average that optim.ema kept."},
              FORCE_FLAG},
    .writes = &EXPORT_OUTPUT,
    .summary = "Writes a model for PyTorch or ONNX. OUT.safetensors is a state dict, and OUT.onnx "
               "an ONNX model.",
    .run = run,
    .alone = true,
};
