/* Grad-CAM: where in an image a net finds its evidence for one output. With A the last feature map
 * that has more than one pixel, in PyTorch and under model.eval():
 *
 *     weights = autograd.grad(outputs[c], A)[0].mean((2, 3), keepdim=True)
 *     heat = F.interpolate(relu((weights * A).sum(1, keepdim=True)), size, mode="bilinear")
 *     heat /= heat.max() */
#pragma once

#include "core/net.h"
#include "data/image.h"

/* Readies a net for inference, before it is allocated. Returns false if it has no such map. */
bool heatmap_prepare(Net *net);
/* After net_forward. outputs: [examples] the one to explain for each; `lowers` negates it. */
void heatmap_backward(Net *net, const int *outputs, int examples, bool lowers);
/* Then this gives a new picture: the heat over the image as the net got it. */
Image heatmap_draw(const Net *net, int example, const DataConfig *config);
