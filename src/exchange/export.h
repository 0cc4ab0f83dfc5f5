/* Writes a checkpoint's model for other tools to load. See docs/exporting.md. */
#pragma once

#include "config/config.h"
#include "io/weights/checkpoint.h"

typedef struct {
    const char *path, *out; /* of the checkpoint, and of the file to write */
    bool fold;              /* merge each BatchNorm into the layer before it */
    const Checkpoint *checkpoint;
    const Config *config; /* its own */
} Export;

/* Writes ONNX if `out` ends in .onnx, and safetensors otherwise. `model` holds the checkpoint's
 * weights, or their moving average. Sets `tensors` to the number of tensors written. */
Status export_model(int *tensors, Model *model, const Export *export, Error *error);

/* Its part for ONNX. `arrays` holds the tensors of this NET_INFER net, after fold_net. */
Status onnx_export(const Model *model, const Net *net, const Arrays *arrays,
                   struct json_t *metadata, const char *path, Error *error);

/* For a checkpoint that was written under a name such as model.onnx or model.pt. */
void warn_if_named_as_export(const char *checkpoint);
