/* Stored statistics are a record of what each norm saw in training. How they differ from measured
 * ones tells whether they are stale, or belong to another net or other input. */
#include "study/diagnose/diagnose.h"

#include <math.h>

Drift drift_of(const NormLayer *norm, const double *stored, const double *measured,
               double initial_share) {
    double shifts = 0, logs = 0, eps = norm->settings.eps;
    int channels = norm->layer.shape.channels;
    for (int c = 0; c < channels; c++) {
        size_t mean = norm->running_mean->offset + c, variance = norm->running_var->offset + c;
        Moments expected =
            blend((Moments){0, 1}, (Moments){measured[mean], measured[variance]}, initial_share);
        shifts += pow(stored[mean] - expected.mean, 2) / (measured[variance] + eps);
        logs += pow(log((stored[variance] + eps) / (expected.variance + eps)), 2);
    }
    return (Drift){sqrt(shifts / channels), exp(sqrt(logs / channels))};
}

double drift_size(Drift drift) {
    return hypot(drift.mean_shift, log(drift.variance_factor) / 2);
}

double drift_overall(const TrackedNorms *norms, const double *stored, const double *measured,
                     double initial_share) {
    double sum = 0;
    for (int i = 0; i < norms->count; i++)
        sum += drift_size(drift_of(norms->items[i], stored, measured, initial_share));
    return sum / max_int(norms->count, 1);
}

double drift_initial_share(const TrackedNorms *norms, const double *stored,
                           const double *measured) {
    enum { HUNDRED = 100 };
    double best = 0, least = drift_overall(norms, stored, measured, 0) / 2;
    for (int percent = 1; percent <= HUNDRED; percent++) {
        double left = drift_overall(norms, stored, measured, (double)percent / HUNDRED);
        if (left < least) {
            least = left;
            best = (double)percent / HUNDRED;
        }
    }
    return best;
}
