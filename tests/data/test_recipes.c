/* What a paper's recipe needs: sizes for evaluation, and parameters for the augmentations. */
#include "commands.h"

#include "base/arena.h"
#include "config/values.h"
#include "data/transforms/augment.h"

#include <math.h>

#define SIZES "data.size=16 data.augment=resized_crop data.val_resize=28 data.val_size=24" IMAGENET

static DataConfig with(const char *augment) {
    Config config = {0};
    Node node;
    Error error;
    const Option *option = option_named("data.augment");
    if (document_parse_argument(&node, augment, "test", &error) ||
        value_set(&config, option, &node, &error))
        fail_msg("%s", error.message);
    assert_string_equal(value_text(&config, option), augment);
    return config.data;
}

static Recipe drawn(const DataConfig *config, int position) {
    return draw_recipe(&(Draw){.augment = true}, config, position, (Shape){100, 100, 3},
                       (Shape){40, 40, 3});
}

static void each_parameter_changes_its_draw(void **state) {
    (void)state;
    DataConfig a = with("[{flip: {p: 1}}, {vflip: {p: 0}}, {resized_crop: {scale: [0.25, 0.25], "
                        "ratio: [4, 4]}}, {erase: {p: 0.1, scale: [0.04, 0.04], ratio: [4, 4]}}]");
    DataConfig b = with("[{crop: {padding: 0}}, {scale: {scale_range: [0.4, 0.4]}}, {rotate: "
                        "{degrees: [90, 90]}}, {color_jitter: {brightness: [2, 2], contrast: [3, "
                        "3], saturation: [0, 0]}}]");
    DataConfig c = with("[{trivial_augment: {num_magnitude_bins: 2}}]");
    int erased = 0;
    for (int i = 0; i < 1000; i++) {
        Recipe recipe = drawn(&a, i);
        assert_true(recipe.flip && !recipe.vflip);
        assert_true(recipe.part.height == 25 && recipe.part.width == 100);
        erased += recipe.erased.height == 16 && recipe.erased.width == 4;
        recipe = drawn(&b, i);
        assert_true(recipe.zoomed.width == 40 && !recipe.crop.top && !recipe.crop.left);
        assert_near(recipe.warps[0].y[0], 1, 1e-12);
        for (ColourChange *change = recipe.colours; change < recipe.colours + 3; change++)
            assert_near(change->amount, ((double[]){2, 3, 0})[change->operation], 0);
        recipe = drawn(&c, i);
        if (recipe.colour_count && recipe.colours[0].operation == COLOUR_SOLARIZE)
            assert_near(fabs(recipe.colours[0].amount - 127.5), 127.5, 0);
    }
    assert_in_range(erased, 70, 130);
}

static void an_alternating_flip_follows_the_image_and_the_epoch(void **state) {
    (void)state;
    DataConfig config = with("[{flip: {alternate: true}}]");
    Shape shape = {8, 8, 3};
    int flipped = 0;
    for (int image = 0; image < 400; image++) {
        bool first = drawn(&config, image).flip;
        flipped += first;
        for (int epoch = 1; epoch < 4; epoch++) {
            Draw draw = {.order = &image, .augment = true, .epoch = epoch};
            assert_int_equal(draw_recipe(&draw, &config, 0, shape, shape).flip,
                             first ^ (epoch % 2));
        }
        assert_false(draw_recipe(&(Draw){.epoch = 1}, &config, image, shape, shape).flip);
    }
    assert_in_range(flipped, 170, 230);
}

static void mixing_follows_beta_for_any_alpha(void **state) {
    (void)state;
    const char *texts[] = {"[{mixup: {alpha: 0.01}}]", "[{mixup: {alpha: 1.5}}]",
                           "[{mixup: {alpha: 32}}]"};
    for (int i = 0; i < COUNT_OF(texts); i++) {
        DataConfig config = with(texts[i]);
        double variance = 0, alpha = setting_of(&config.augment, MIXUP_ALPHA).low;
        for (int step = 0; step < 10000; step++)
            variance += pow(draw_mixing(&(Draw){.augment = true, .step_batch = 2}, &config.augment,
                                        2 * step, 20000, (Shape){8, 8, 1})
                                    .share -
                                0.5,
                            2) /
                        10000;
        assert_near(variance * 4 * (2 * alpha + 1), 1, 0.05);
    }
}

static void a_crop_can_favour_the_foreground(void **state) {
    (void)state;
    SCOPED(image_free) Image labels = image_create((Shape){100, 100, 1}, SAMPLE_U16);
    image_set_value(&labels, 50 * 100 + 50, IGNORED);
    image_set_value(&labels, 99, 1); /* a corner, which a plain crop seldom reaches */
    DataConfig config = with("[{crop: {padding: 0, foreground: 0.75}}]");
    int held = 0;
    for (int i = 0; i < 400; i++) {
        Recipe recipe = drawn(&config, i);
        recipe_favour_foreground(&recipe, &(Draw){.augment = true}, &config.augment, i, &labels);
        assert_true(recipe.crop.top >= 0 && recipe.crop.left <= 60);
        held += recipe.crop.top == 0 && recipe.crop.left == 60;
    }
    assert_in_range(held, 270, 330);
}

static void wrong_settings_are_refused(void **state) {
    (void)state;
    const char *cases[][2] = {
        {"'data.augment=[{erase: {q: 1}}]'", "erase takes only p, scale, ratio"},
        {"'data.augment=[{flip: 0.5}]'", "flip takes only p"},
        {"'data.augment=[{flip: {p: 2}}]'", "p of flip takes a number from 0 to 1, not '2'"},
        {"'data.augment=[{resized_crop: {scale: 0.5}}]'", "[lowest, highest]"},
        {"'data.augment=[{rotate: {degrees: [9, 1]}}]'", "[lowest, highest]"},
        {"'data.augment=[{erase: , p: 1}]'", "erase and p in one entry"},
        {"'data.augment=[{crop: {foreground: 1}}]'", "needs masks"},
        {"data.size=32 data.val_resize=24", "short side of data.val_resize, 24"},
        {"model.arch=mlp data.val_size=16", "one size only"},
        {"schedule.min_lr=0.2", "above the rate of 0.1"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        assert_contains(run_expecting(2,
                                      "cohort train " SMALL_JOB
                                      "train.steps=1 run.dir=r%d data.train=synthetic "
                                      "data.synthetic.examples=40 %s",
                                      i, cases[i][0])
                            ->err,
                        cases[i][1]);
}

static void evaluation_has_sizes_of_its_own(void **state) {
    (void)state;
    write_noise_folders("a/cat a/dog", 6, (Shape){40, 48, 3});
    write_noise_folders("b/cat b/dog", 2, (Shape){50, 44, 3});
    const char *sets[] = {"data.val=b", "data.val_fraction=0.3 data.resize=20"};
    for (int i = 0; i < COUNT_OF(sets); i++) {
        run_expecting(
            0,
            "rm -rf r plain; t='cohort train " SMALL_JOB "train.steps=2 data.train=a %s'; "
            "$t run.dir=r " SIZES " && $t run.dir=plain " SIZES
            " data.val_size=auto data.val_resize=16 && "
            "p='data.resize=28 data.size=24' && "
            "cohort eval r/checkpoint.h5 --json > own.json && "
            "cohort eval plain/checkpoint.h5 --json $p > same.json && "
            "cohort predict r/checkpoint.h5 b --logits > own && "
            "cohort predict plain/checkpoint.h5 b --logits $p > same && "
            "cohort predict r/checkpoint.h5 b --logits data.resize=20 data.size=16 > given && "
            "cohort predict plain/checkpoint.h5 b --logits data.resize=20 > plain.csv && "
            "cmp own same && cmp given plain.csv && ! cmp -s own given",
            sets[i]);
        python("import json\n"
               "own, same = (json.load(open(n + '.json'))['loss'] for n in ('own', 'same'))\n"
               "last = [l for l in map(json.loads, open('r/metrics.jsonl')) if 'count' in l][-1]\n"
               "assert own == same and abs(last['loss'] - own) < 1e-5, (own, same, last)");
    }
    run_expecting(0,
                  "cohort export r/checkpoint.h5 m.safetensors && grep -aq 'cohort.resize\":\"28' "
                  "m.safetensors && "
                  "grep -aq 'cohort.size\":\"24' m.safetensors && cohort diagnose r/checkpoint.h5");
    run_expecting(
        0, "cohort train " SMALL_JOB
           "train.steps=1 data.train=a data.val=b model.init=r/checkpoint.h5 run.dir=tuned && "
           "grep -q ' val_resize: 28' tuned/config.yaml && grep -q ' size: 16' tuned/config.yaml");
}

static void usual_parameters_are_the_same_experiment(void **state) {
    (void)state;
    const char *train = "cohort train " SMALL_JOB
                        "train.steps=2 run.dir=r data.train=synthetic data.synthetic.examples=40";
    run_expecting(75, "%s run.stop_after_steps=1 'data.augment=[rotate, {erase: {p: 0.1}}]'",
                  train);
    assert_contains(run_expecting(2, "%s 'data.augment=[rotate, erase]'", train)->err,
                    "stored [{erase: {p: 0.1}}, rotate]");
    run_expecting(0, "%s 'data.augment=[{rotate: {degrees: 15}}, {erase: {p: 0.1}}]'", train);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_parameter_changes_its_draw),
        cmocka_unit_test(an_alternating_flip_follows_the_image_and_the_epoch),
        cmocka_unit_test(mixing_follows_beta_for_any_alpha),
        cmocka_unit_test(a_crop_can_favour_the_foreground),
        scratch_test(wrong_settings_are_refused),
        scratch_test(evaluation_has_sizes_of_its_own),
        scratch_test(usual_parameters_are_the_same_experiment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
