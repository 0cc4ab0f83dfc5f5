/* A verdict in plain words: the sentences that apply, with the diagnosis's figures filled in. */
#include "base/arena.h"
#include "base/text.h"
#include "run/train.h"
#include "study/diagnose/diagnose.h"

#include <math.h>

#define REMINDER "Gradient accumulation and more GPUs do not enlarge the norm batch."

static const char *size_override(const char *key, Size size) {
    if (size.side)
        return arena_text(" %s=%d", key, size.side);
    return size.height ? arena_text(" '%s=[%d,%d]'", key, size.height, size.width) : "";
}

static char *with_figures(char *text, const Diagnosis *d, Verdict verdict, const Config *config) {
    const Finding *finding =
        &d->findings[verdict < VERDICT_INCONCLUSIVE ? verdict : VERDICT_GUESSING];
    const Scores *train = d->scores[ON_TRAIN], *val = d->scores[ON_VAL];
    const Trial *two = rung_at_two(&d->ladder),
                *last = &d->ladder.items[max_int(d->ladder.count - 1, 0)];
    int layer =
        verdict == VERDICT_MISMATCH && d->mismatch != MISMATCH_INPUT ? d->mismatched_layer : 0;
    LayerDrift off = d->layer_count ? d->layers[layer] : (LayerDrift){.name = ""};
    const char *const FIGURES[][2] = {
        {"{higher}", arena_text("%.1f%%", finding->higher)},
        {"{lower}", arena_text("%.1f%%", finding->lower)},
        {"{skill}", task_skill(d->task)->title},
        {"{set}", finding->set == ON_TRAIN ? "training" : "validation"},
        {"{train}", arena_text("%.1f%%", fmax(scores_main(&train[STATS_RUNNING]),
                                              scores_main(&train[STATS_ADAPT])))},
        {"{val}", arena_text("%.1f%%", scores_main(&val[STATS_RUNNING]))},
        {"{adapted}", arena_text("%.1f%%", scores_main(&val[STATS_ADAPT]))},
        {"{at two}",
         arena_text("%.1f%% even at a norm batch of %d", two->scores.top1, two->norm_batch)},
        {"{at most}", arena_text("%.1f%% at %d", last->scores.top1, last->norm_batch)},
        {"{estimate}", arena_text("%d", d->trained_at)},
        {"{norm batch}", arena_text("%d", norm_batch(&config->batch, &config->norm))},
        {"{safe batch}", arena_text("%d", SAFE_NORM_BATCH)},
        {"{initial share}", arena_text("%.0f%%", 100 * d->initial_share)},
        {"{distance}", arena_text("%.2f σ", d->input_distance)},
        {"{other input}",
         d->other_input.swaps_channels ? " red and blue swapped" : "{resize}{size}"},
        {"{resize}", size_override("data.resize", d->other_input.resize)},
        {"{size}", size_override("data.size", d->other_input.size)},
        {"{drift}",
         arena_text("%.2f σ in its means and %.1f-fold in its variances",
                    off.drift[ON_TRAIN].mean_shift, off.drift[ON_TRAIN].variance_factor)},
        {"{layer}", off.name},
        {"{layer before}", layer ? d->layers[layer - 1].name : ""},
    };
    for (int i = 0; i < COUNT_OF(FIGURES); i++)
        text = arena_keep(text_replace(text, FIGURES[i][0], FIGURES[i][1]));
    return text;
}

char *diagnosis_explain(const Diagnosis *d, Verdict verdict, const Trained *trained) {
    const Data *data = &trained->job.data;
    bool imported = d->imported, infers = d->infers_batches, sorted = d->needs_sorted_batches;
    bool other_input = d->mismatch == MISMATCH_INPUT, bgr = d->other_input.swaps_channels;
    bool has_more = d->scores[ON_TRAIN]->count < data->train.count ||
                    d->scores[ON_VAL]->count < data->val.count;
    double initial = d->initial_share;
    /* Each piece brings the space before it. */
    const struct {
        Verdict verdict;
        bool applies;
        const char *text;
    } PIECES[] = {
        {VERDICT_MISMATCH, other_input,
         "The images are not prepared as in the model's training. With{other input} they fit the "
         "stored statistics, and the score on the training data rises from {lower} to {higher}."},
        {VERDICT_MISMATCH, other_input && bgr,
         " It seems to have been trained on BGR, as OpenCV reads images, and Cohort reads RGB. "
         "Reverse the input channels of its first convolution, and the order of data.mean and "
         "data.std, and diagnose it again."},
        {VERDICT_MISMATCH, other_input && !bgr,
         " Diagnose it again with the sizes of its training."},
        {VERDICT_MISMATCH, other_input && !bgr && !d->net_is_proven,
         " If they are the ones that you gave, then its net has other strides or pooling."},
        {VERDICT_MISMATCH, d->mismatch == MISMATCH_NORMALISATION,
         "The images are not normalised as in the model's training: {layer} is off by {drift}, and "
         "the later norms are far nearer to their statistics. Diagnose it again with the data.mean "
         "and data.std of its training, and with images like those."},
        {VERDICT_MISMATCH, d->mismatch == MISMATCH_NET,
         "This does not seem to be the net that was trained. Up to {layer before} the norms agree "
         "with their statistics, and {layer} is off by {drift}. Look between the two for what a "
         "file of weights cannot tell: pooling, a stride, a dilation or an activation."},
        {VERDICT_MISMATCH, true,
         " No repair is offered, since statistics that are measured here would harm the real "
         "model. But if your own code also scores about {lower} on the training data, then this is "
         "your model, and its statistics are stale after all."},

        {VERDICT_BATCH_DEPENDENCE, true,
         "The model needs each batch's own statistics, as in model.train(). With them it scores "
         "{higher} on the {set} data, and with the best fixed statistics {lower}, so measuring the "
         "running statistics again cannot close the gap."},
        {VERDICT_BATCH_DEPENDENCE, sorted, d->sorted.count ? " It seems to have been" : " It was"},
        {VERDICT_BATCH_DEPENDENCE, sorted,
         " trained on batches that were sorted by class, and uses the other examples in its batch "
         "to predict the label."},
        {VERDICT_BATCH_DEPENDENCE, !sorted && infers && d->trained_at,
         " It seems to have been trained at a norm batch of {estimate}. " REMINDER},
        {VERDICT_BATCH_DEPENDENCE, !sorted && infers && !d->trained_at,
         " The usual cause is training on small batches. " REMINDER},
        {VERDICT_BATCH_DEPENDENCE, !sorted && !infers, " Its norm batch was {norm batch}."},

        {VERDICT_STATISTICS, initial == 1,
         "The running statistics are lost, or were never updated."},
        {VERDICT_STATISTICS, initial > 0 && initial < 1,
         "The running statistics are stale: about {initial share} of them is still the initial "
         "mean of 0 and variance of 1."},
        {VERDICT_STATISTICS, initial == 0, "The running statistics are stale or noisy."},
        {VERDICT_STATISTICS, true,
         " With the same weights, measuring them again raises the score on the {set} data from "
         "{lower} to {higher}."},
        {VERDICT_STATISTICS, imported && initial > 0,
         " Such statistics cannot confirm the net and the preprocessing."},
        {VERDICT_STATISTICS, imported && initial == 0,
         " Nothing points to another net or other preprocessing."},
        {VERDICT_STATISTICS, imported,
         " Your own code should also score about {lower} on that data."},

        {VERDICT_SHIFT, true,
         "The validation data differs from the training data: the inputs of {layer} lie {distance} "
         "apart. It scores {val}, and {adapted} with statistics adapted to it."},
        {VERDICT_SHIFT, d->shift_remains,
         " That is still far below the training data's {train}. The rest needs training data like "
         "it, and may in part be overfitting."},
        {VERDICT_SHIFT, true, " If it should not differ, check how it was prepared."},

        {VERDICT_SMALL_BATCHES, infers,
         "The model scores {at two}, against {at most}. Large shuffled batches do not teach that: "
         "it seems to have been trained on about {estimate} examples, or as few classes, at a "
         "time."},
        {VERDICT_SMALL_BATCHES, !infers, "The model was trained at a norm batch of {norm batch}."},
        {VERDICT_SMALL_BATCHES, true,
         " It does not need such batches' statistics, but their noise tends to leave the weights "
         "worse than they could be."},
        {VERDICT_SMALL_BATCHES, imported && !infers,
         " That does not hold if its statistics were frozen."},

        {VERDICT_OVERFITTING, true,
         "The model scores {higher} on the training data and at best {lower} on the validation "
         "data, and no choice of statistics closes the gap."},
        {VERDICT_OVERFITTING, !d->layer_count,
         " It has no statistics to adapt, so validation data of another kind would look the same."},
        {VERDICT_OVERFITTING, true, " More data, augmentation or weight decay may narrow it."},

        {VERDICT_GUESSING, true,
         "Under any statistics, the model does little better than guessing on the training data: "
         "its {skill} is at best {higher}, where a guess has {lower}."},
        {VERDICT_GUESSING, d->may_mismatch,
         d->net_is_proven ? " Check that" : " Check that the net,"},
        {VERDICT_GUESSING, d->may_mismatch,
         " the order of the classes, data.mean, data.std, data.resize and "
         "data.size are those of its training."},
        {VERDICT_GUESSING, true, d->may_mismatch ? " If they are, the" : " The"},
        {VERDICT_GUESSING, true,
         " training failed: it was too short, its rate was wrong, the labels cannot be learnt"},
        {VERDICT_GUESSING, true,
         d->task->has_one_class ? ", or the data was sorted by class and never shuffled." : "."},
        {VERDICT_GUESSING,
         d->may_be_sorted && !d->sorted.count && d->task->has_one_class && !infers,
         " Its batches are sorted by class, so shuffle them first."},
        {VERDICT_GUESSING, d->run_norm_batch && d->run_norm_batch <= 2 && d->task->has_one_class,
         " Its norm batch of {norm batch} can be enough to cause this."},

        {VERDICT_INCONCLUSIVE, true, "No fault shows, but that does not make the model healthy."},
        {VERDICT_INCONCLUSIVE, d->learnt_little,
         " It has learnt too little for a fault to show: its {skill} on the training "
         "data is at best {higher}, where a guess has {lower}. Train it longer"},
        {VERDICT_INCONCLUSIVE, d->learnt_little,
         d->may_mismatch ? ", if its classes and preprocessing are right." : "."},
        {VERDICT_INCONCLUSIVE, d->lacks_validation,
         " Shift and overfitting were not checked; add data.val=PATH, with images that it was not "
         "trained on."},
        {VERDICT_INCONCLUSIVE, d->has_few_examples,
         " The samples are too small to tell a fault from noise;"},
        {VERDICT_INCONCLUSIVE, d->has_few_examples,
         has_more ? " raise --examples." : " that takes more labelled images."},
        {VERDICT_INCONCLUSIVE, d->had_small_norm_batch,
         " A norm batch of {norm batch} can harm the weights themselves, which no statistics show; "
         "to find out, train again with a larger one."},

        {VERDICT_HEALTHY, true,
         "The model has learnt, and does about as well on the validation data as on the training "
         "data."},
        {VERDICT_HEALTHY, d->layer_count > 0, " No other statistics are clearly better."},
        {VERDICT_HEALTHY, norm_is_used(&trained->config.norm, NORM_FROZEN),
         " Frozen statistics are not measured; add norm.type=batch to check them."},

        /* Small batches can be behind any of the later verdicts, and leave no trace on the ladder.
         */
        {d->verdict,
         verdict > VERDICT_BATCH_DEPENDENCE && infers && d->layer_count && !d->trained_at,
         " The weights do not tell their norm batch. Small batches leave both weights and "
         "statistics worse, often with no other trace: if yours had under {safe batch} examples a "
         "device, train again with more, with SyncBN or with frozen "
         "statistics. " REMINDER},
    };
    char *text = NULL;
    for (int i = 0; i < COUNT_OF(PIECES); i++)
        if (PIECES[i].verdict == verdict && PIECES[i].applies)
            arena_append(&text, "%s", PIECES[i].text);
    return with_figures(text, d, verdict, &trained->config);
}
