/* A net as an ONNX model. */
#pragma once

#include "core/net.h"

#include <jansson.h>

/* `arrays` holds the tensors of this NET_INFER net, folded by both functions of exchange/fold.h.
 * With `any_size` the input's height and width are left free. `metadata` is an object of strings.
 */
Status onnx_export(const Net *net, const Arrays *arrays, bool any_size, json_t *metadata,
                   const char *path, Error *error);
