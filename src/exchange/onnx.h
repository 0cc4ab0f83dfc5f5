/* A net as an ONNX model. */
#pragma once

#include "models/models.h"

#include <jansson.h>

/* `arrays` holds the tensors of this NET_INFER net, folded by both functions of exchange/fold.h.
 * `metadata` is an object of strings. */
Status onnx_export(const Model *model, const Net *net, const Arrays *arrays, json_t *metadata,
                   const char *path, Error *error);
