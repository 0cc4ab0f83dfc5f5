#include "config/options.h"
#include "run/run.h"

#include <float.h>
#include <math.h>
#include <string.h>

static const double WORST = -FLT_MAX; /* a checkpoint holds no infinity */

Best best_of(const CheckpointInfo *info) {
    Best best = {0};
    for (int by = 0; by < BEST_BY_COUNT; by++)
        best.merits[by] = WORST;
    if (info && info->best.count) {
        memcpy(&best, info->best.values,
               min_int(info->best.count, sizeof best / sizeof(double)) * sizeof(double));
    } else if (info) { /* version 0.1 kept only the top-1 */
        best.merits[BEST_BY_TOP1] = info->best_top1;
        best.latest_step = info->evaluation_due ? 0 : info->step;
    }
    return best;
}

static double merit(const json_t *scores, BestBy by) {
    ChoiceName field = choice_name(best_by_names, by);
    const ScoreColumn *column = task_score(task_of_scores(scores), field.text);
    const json_t *score = json_object_get(scores, field.text);
    if (!column || !json_is_number(score)) /* another task's, or not finite */
        return WORST;
    return fmax((column->lower_is_better ? -1 : 1) * json_number_value(score), WORST);
}

Best best_after(Best best, int step, const json_t *scores, BestBy by) {
    best.latest_step = step;
    best.misses++;
    if (merit(scores, by) <= best.merits[by])
        return best;
    best.step = step;
    best.misses = 0;
    for (int each = 0; each < BEST_BY_COUNT; each++)
        best.merits[each] = merit(scores, each);
    return best;
}

double best_top1(const Best *best) {
    return fmax(best->merits[BEST_BY_TOP1], -1);
}

double best_headline(const CheckpointInfo *info, const Task *task) {
    int by = choice_find(best_by_names, task->headline->field);
    if (by == BEST_BY_TOP1)
        return info->best_top1 < 0 ? NAN : info->best_top1;
    Best best = best_of(info);
    bool is_known = best.merits[by] > WORST && best_top1(&best) == info->best_top1;
    /* The last evaluation may have been the best without being recorded. Only a top-1 tells. */
    is_known &=
        info->best_top1 >= 0 || info->step < info->total_steps || best.latest_step == info->step;
    return is_known ? (task->headline->lower_is_better ? -1 : 1) * best.merits[by] : NAN;
}
