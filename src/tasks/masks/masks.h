/* The parts of segmentation that have files of their own. */
#pragma once

#include "tasks/predictor.h"
#include "tasks/task.h"

/* As loss_add and loss_weight. logits, gradient: [the mask's pixels][classes] */
void mask_loss_add(LossTotals *totals, real *gradient, LossFactors factors, const Loss *loss,
                   const real *logits, Target target);
double mask_loss_weight(const Loss *loss, Target target);

/* Writes OUT/STEM.png and, if asked, OUT/STEM.overlay.png, and prints their names. It writes
 * nothing if two images would share a name, or if it would replace anything but a prediction. */
Status predict_masks(const Predictor *predictor, Error *error);
