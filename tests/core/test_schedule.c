#include "core/schedule.h"
#include "support/support.h"

enum { STEPS = 8, STEPS_PER_EPOCH = 2 };

static void each_schedule_gives_its_rates(void **state) {
    (void)state;
    double milestones[] = {1, 2.5};
    const struct {
        ScheduleConfig config;
        double factors[STEPS];
    } cases[] = {
        {{.type = SCHEDULE_CONSTANT}, {1, 1, 1, 1, 1, 1, 1, 1}},
        {{SCHEDULE_CONSTANT, .warmup_epochs = 1.5}, {1.0 / 3, 2.0 / 3, 1, 1, 1, 1, 1, 1}},
        {{.type = SCHEDULE_COSINE}, {1, 0.96194, 0.85355, 0.69134, 0.5, 0.30866, 0.14645, 0.03806}},
        {{SCHEDULE_COSINE, .warmup_epochs = 1}, {0.5, 1, 1, 0.93301, 0.75, 0.5, 0.25, 0.06699}},
        {{SCHEDULE_COSINE, .warmup_epochs = 5}, {0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8}},
        {{SCHEDULE_STEP, 0, {milestones, 2}, .gamma = 0.1},
         {1, 1, 0.1, 0.1, 0.1, 0.01, 0.01, 0.01}},
        {{SCHEDULE_STEP, 2, {milestones, 2}, .gamma = 0.5},
         {0.25, 0.5, 0.375, 0.5, 0.5, 0.25, 0.25, 0.25}},
        /* LinearLR(0.2, total_iters=4), and then CosineAnnealingLR(4, eta_min=0.1). */
        {{SCHEDULE_COSINE, 2, .warmup_start = 0.2, .min_lr = 0.1},
         {0.2, 0.4, 0.6, 0.8, 1, 0.86820, 0.55, 0.23180}},
        {{.type = SCHEDULE_LINEAR}, {1, 0.875, 0.75, 0.625, 0.5, 0.375, 0.25, 0.125}},
        /* After the warm-up, LinearLR(1, 0.2, total_iters=4). */
        {{SCHEDULE_LINEAR, 2, .min_lr = 0.2}, {0.25, 0.5, 0.75, 1, 1, 0.8, 0.6, 0.4}},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        for (int step = 0; step < STEPS; step++)
            assert_near(schedule_rate(&cases[i].config, 1, step, STEPS, STEPS_PER_EPOCH),
                        cases[i].factors[step], 1e-5);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_schedule_gives_its_rates)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
