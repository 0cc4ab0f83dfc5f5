#include "core/loss.h"
#include "support/support.h"
#include "tasks/masks/masks.h"

#include <math.h>

static const double CLASS_WEIGHTS[] = {1, 4, 0.5};

static double loss_of(const Loss *loss, const real *logits, Target target) {
    LossTotals totals = {0};
    loss_add(&totals, NULL, (LossFactors){1, 0, 1}, loss, logits, target);
    return totals.loss;
}

static void a_mixed_target_blends_two_losses_and_has_their_gradient(void **state) {
    (void)state;
    for (int form = 0; form < 4; form++) {
        Loss loss = {3, form & 1 ? 0.1 : 0, .class_weights = form & 2 ? CLASS_WEIGHTS : NULL};
        Target mixed = {2, 1, .partner_share = 0.3};
        real logits[] = {0.5, -1, 2}, gradient[3];
        LossTotals totals = {0};
        loss_add(&totals, gradient, (LossFactors){1, 0, 0.25}, &loss, logits, mixed);
        assert_near(totals.loss,
                    0.7 * loss_of(&loss, logits, (Target){.label = 2}) +
                        0.3 * loss_of(&loss, logits, (Target){.label = 1}),
                    1e-14);
        assert_near(totals.weight, form & 2 ? 0.7 * 0.5 + 0.3 * 4 : 1, 1e-14);
        assert_near(totals.correct, 0.7, 1e-14);
        for (int c = 0; c < 3; c++) {
            logits[c] += 1e-5;
            double above = loss_of(&loss, logits, mixed);
            logits[c] -= 2e-5;
            assert_near(gradient[c], 0.25 * (above - loss_of(&loss, logits, mixed)) / 2e-5, 1e-9);
            logits[c] += 1e-5;
        }
    }
}

enum { PIXELS = 70, VALUES = 3 * PIXELS };

static double mask_loss(const Loss *loss, LossFactors factors, const real *logits, Target target,
                        real *gradient) {
    LossTotals totals = {0};
    mask_loss_add(&totals, gradient, factors, loss, logits, target);
    return totals.loss;
}

static void a_mask_has_the_loss_of_its_counted_pixels_and_its_gradient(void **state) {
    (void)state;
    uint16_t mask[PIXELS];
    real logits[VALUES], gradient[VALUES], unused[VALUES];
    for (int i = 0; i < VALUES; i++) {
        logits[i] = 3 * sin(i * i);
        mask[i / 3] = i % 5 ? i % 7 % 3 : IGNORED;
    }
    Target target = {.mask = mask, 7, 10};
    for (int form = 0; form < 8; form++) {
        Loss loss = {3, form & 1 ? 0.1 : 0, .class_weights = form & 2 ? CLASS_WEIGHTS : NULL};
        double sum = 0;
        for (size_t i = 0; i < PIXELS; i++)
            sum +=
                mask[i] == IGNORED ? 0 : loss_of(&loss, logits + 3 * i, (Target){.label = mask[i]});
        assert_near(mask_loss(&loss, (LossFactors){1, 0, 1}, logits, target, unused), sum, 1e-11);
        LossFactors factors = {0.02, form & 4 ? 5 : 0, 0.25};
        mask_loss(&loss, factors, logits, target, gradient);
        for (int i = 0; i < VALUES; i++) {
            logits[i] += 1e-5;
            double above = mask_loss(&loss, factors, logits, target, unused);
            logits[i] -= 2e-5;
            double below = mask_loss(&loss, factors, logits, target, unused);
            logits[i] += 1e-5;
            assert_near(gradient[i], 0.25 * (above - below) / 2e-5, 1e-9);
        }
    }
}

/* p is (3/4, 1/4) in both counted pixels. So the classes have 1 − (2·3/2 + 1) / (3/2 + 2 + 1) and
 * 1 − 1 / (1/2 + 1). */
static void the_dice_term_has_its_worked_value(void **state) {
    (void)state;
    real logits[] = {log(3), 0, 5000, -5000, log(3), 0}, gradient[6];
    Target target = {.mask = (uint16_t[]){0, IGNORED, 0}, 1, 3};
    assert_near(mask_loss(&(Loss){.classes = 2}, (LossFactors){0, 1, 1}, logits, target, gradient),
                (1.0 / 9 + 1.0 / 3) / 2, 1e-15);
}

static double item(const json_t *object, const char *key, int index) {
    const json_t *number = json_array_get(json_object_get(object, key), index);
    assert_true(json_is_number(number));
    return json_number_value(number);
}

/* F.cross_entropy with soft targets, as scripts/dev/make_references.py has recorded it. */
static void mixed_targets_match_pytorch(void **state) {
    (void)state;
    json_t *cases = json_load_file(SOURCE_DIR "/tests/reference/mixed_targets.json", 0, NULL),
           *json;
    assert_int_equal(json_array_size(cases), 3);
    size_t i;
    json_array_foreach (cases, i, json) {
        double weights[] = {item(json, "weights", 0), item(json, "weights", 1),
                            item(json, "weights", 2)};
        Loss loss = {3, number_in(json, "smoothing"), .class_weights = weights};
        LossTotals totals = {0};
        for (int n = 0; n < 4; n++) {
            real logits[3], gradient[3];
            for (int c = 0; c < 3; c++)
                logits[c] = item(json, "logits", 3 * n + c);
            Target target = {(int)item(json, "labels", n), (int)item(json, "partners", n),
                             .partner_share = item(json, "shares", n)};
            loss_add(&totals, gradient, (LossFactors){1, 0, 1}, &loss, logits, target);
            for (int c = 0; c < 3; c++)
                assert_near(gradient[c], item(json, "gradient", 3 * n + c), 1e-13);
        }
        assert_near(totals.loss, number_in(json, "loss"), 1e-13);
    }
    json_decref(cases);
}

static void huge_logits_do_not_overflow(void **state) {
    (void)state;
    real logits[] = {5000, -5000, 5000};
    assert_near(loss_of(&(Loss){.classes = 3}, logits, (Target){.label = 1}), 1e4 + log(2), 1e-9);
}

static void ties_go_to_the_first_class(void **state) {
    (void)state;
    real logits[] = {1, 7, 7, 3};
    assert_int_equal(predicted_class(logits, 4), 1);
    for (int c = 0; c < 4; c++)
        assert_int_equal(rank_of_class(logits, 4, c), (c + 3) % 4);
}

static void logits_that_are_not_numbers_score_as_ties(void **state) {
    (void)state;
    real logits[] = {NAN, NAN, NAN};
    for (int c = 0; c < 3; c++)
        assert_int_equal(rank_of_class(logits, 3, c), c);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mixed_target_blends_two_losses_and_has_their_gradient),
        cmocka_unit_test(a_mask_has_the_loss_of_its_counted_pixels_and_its_gradient),
        cmocka_unit_test(the_dice_term_has_its_worked_value),
        cmocka_unit_test(mixed_targets_match_pytorch),
        cmocka_unit_test(huge_logits_do_not_overflow),
        cmocka_unit_test(ties_go_to_the_first_class),
        cmocka_unit_test(logits_that_are_not_numbers_score_as_ties),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
