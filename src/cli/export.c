#include "exchange/export.h"
#include "cli/cli.h"
#include "io/files.h"
#include "train/trained.h"

static Status run(const Arguments *arguments, World *world, Error *error) {
    Export export = {arguments->words.items[0], arguments->words.items[1],
                     .fold = flag_value(arguments, "fold"), .ema = flag_value(arguments, "ema")};
    TRY(file_check_output(export.out, export.path, error));
    Trained trained;
    int tensors = 0;
    Status status = trained_open(&trained, export.path, &arguments->overrides, world, error);
    if (status == STATUS_OK)
        status = export_model(&tensors, &trained.job.model, &trained.checkpoint, &export, error);
    if (status == STATUS_OK)
        printf("wrote %s: %d tensors\n", export.out, tensors);
    trained_close(&trained);
    return status;
}

const Command EXPORT_COMMAND = {
    "export",
    {"CHECKPOINT", "OUT.safetensors"},
    .flags = {{"fold", NULL, "Merge each BatchNorm into the layer before it, which gains a bias."},
              {"ema", NULL, "Take the moving average that optim.ema kept."}},
    .summary = "Writes a checkpoint's weights as a PyTorch state dict.",
    .run = run,
    .alone = true,
};
