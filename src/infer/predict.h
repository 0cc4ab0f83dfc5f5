/* What `cohort predict` computes. The model's task does the work. */
#pragma once

#include "infer/trained.h"
#include "tasks/predictor.h"

Status predict(Trained *trained, PredictRequest request, Error *error);
