/* The headline's 95% interval, by the jackknife. The images of one group are far from independent,
 * and so are the pixels of one image. So the set is divided into parts, each of whole groups. With
 * m a score without one of the n parts, its variance is (n − 1)/n · Σ(m − mean m)². */
#include "base/student.h"
#include "data/index/index.h"
#include "tasks/task.h"

#include <math.h>

enum { MOST_PARTS = 1000 }; /* which give the interval's width to about 2% */

static uint64_t unit_of(const Dataset *set, int example) {
    uint64_t group = set->source->identities ? identity_at(set, example)->group : 0;
    return group ? group : hash_mix(example);
}

static int compare_units(const void *a, const void *b, void *set) {
    uint64_t x = unit_of(set, *(const int *)a), y = unit_of(set, *(const int *)b);
    return (x > y) - (x < y);
}

void parts_create(Scores *scores) {
    const Dataset *set = scores->set;
    Parts *parts = &scores->parts;
    TEMPORARY int *order = allocate(set->count, sizeof *order);
    for (int i = 0; i < set->count; i++)
        order[i] = i;
    qsort_r(order, set->count, sizeof *order, compare_units, (void *)set);
    parts->of_example = allocate(set->count, sizeof(int));
    for (int i = 0; i < set->count; i++) {
        scores->units += !i || unit_of(set, order[i]) != unit_of(set, order[i - 1]);
        parts->of_example[order[i]] = (scores->units - 1) % MOST_PARTS;
    }
    parts->count = min_int(scores->units, MOST_PARTS);
    parts->width = 1 + max_int(1, scores->task->sums_per_class * scores->classes);
    parts->sums = allocate((parts->count + 1) * parts->width, sizeof(double));
}

/* `used` gets the number of parts that have images. */
static double standard_error(const Scores *scores, Statistic *statistic, int *used) {
    const Parts *parts = &scores->parts;
    const double *all = part_sums(parts, parts->count);
    TEMPORARY double *rest = allocate(parts->width, sizeof *rest);
    double whole = statistic(scores, all), sum = 0, squares = 0, n = 0;
    for (int part = 0; part < parts->count; part++) {
        if (part_sums(parts, part)[0] == 0)
            continue;
        for (size_t i = 0; i < parts->width; i++)
            rest[i] = all[i] - part_sums(parts, part)[i];
        double change = statistic(scores, rest) - whole;
        change = isfinite(change) ? change : 0;
        sum += change;
        squares += change * change;
        n++;
    }
    *used = (int)n;
    return sqrt((n - 1) / n * fmax(squares - sum * sum / n, 0));
}

void scores_find_interval(Scores *scores) {
    const Task *task = scores->task;
    int parts;
    double error = scores->standard_error = standard_error(scores, task->headline_of, &parts);
    if (task->points_of)
        scores->standard_error = standard_error(scores, task->points_of, &parts);
    double value = score_of(scores, task->headline), t = parts > 1 ? student_t_95(parts - 1) : NAN;
    if (*task->headline->unit == '%') {
        /* Wilson's interval, for as many independent trials as would give this error. */
        double n = error > 1e-9 ? value * (100 - value) / (error * error) : scores->units;
        double pull = t * t / n;
        error = sqrt(value * (100 - value) / n + 2500 * pull / n) / (1 + pull);
        value = (value + 50 * pull) / (1 + pull);
    }
    scores->low = value - t * error < 1e-9 * value ? 0 : value - t * error;
    scores->high =
        *task->headline->unit == '%' && value + t * error > 100 - 1e-9 ? 100 : value + t * error;
}
