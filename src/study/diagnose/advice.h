/* A verdict in plain words, and the commands that help. */
#pragma once

#include "study/diagnose/commands.h"
#include "study/diagnose/diagnose.h"

typedef struct {
    const char *text; /* what the command does, and what is known of its effect */
    Repair command;
} Remedy;

enum { MAX_REMEDIES = 3 };
typedef struct {
    char *text;
    Remedy remedies[MAX_REMEDIES]; /* alternatives, the best first */
    int count;
} Advice;

/* `overrides` are those that the model was opened with. Its text is in the arena. */
Advice diagnosis_advice(const Diagnosis *diagnosis, Verdict verdict, const Trained *trained,
                        const Strings *overrides);
