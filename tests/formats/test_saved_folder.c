/* The folder of cohort.save, in format 1. saved-1 holds a wrapped model whose names would mislead
 * any guess, with a head of one output, a norm without γ and β, and unused integers. */
#include "support/support.h"

#include "base/arena.h"
#include "io/weights/checkpoint.h"

#include <string.h>

#define TRAIN "cohort train c.yaml "

static void prepare(void) {
    run_expecting(0, "cp -r '" SOURCE_DIR "/tests/formats/saved-1' saved");
    write_text("c.yaml", "model.init: saved\ndata.train: synthetic\noptim.ema: 0.9\n"
                         "data.synthetic: {examples: 16, classes: 2, size: 8}\n"
                         "batch.per_device: 8\ntrain.steps: 2\nrun.threads: 1\n");
}

static void read_tensors(Arrays *tensors, const char *path) {
    assert_int_equal(safetensors_read(path, tensors, &(json_t *){NULL}, &(Error){0}), STATUS_OK);
}

static void the_export_is_the_models_own_state_dict(void **state) {
    (void)state;
    prepare();
    assert_string_equal(
        run_expecting(0, "cohort import saved a.h5 && cohort export a.h5 a.safetensors")->err, "");
    run_expecting(0, "cohort import a.safetensors b.h5 && cohort export b.h5 b.safetensors");
    SCOPED(arrays_free) Arrays own = {0}, exported = {0};
    read_tensors(&own, "saved/model.safetensors");
    read_tensors(&exported, "b.safetensors");
    assert_int_equal(exported.count, own.count);
    for (const Array *array = own.items; array < own.items + own.count; array++) {
        const Array *twin = arrays_find(&exported, array->name);
        assert_true(twin && twin->rank == array->rank &&
                    memcmp(twin->shape, array->shape, array->rank * sizeof(int)) == 0);
        for (size_t i = 0; twin && i < array_size(array); i++)
            assert_near(array_get(twin, i), array_get(array, i), 0);
    }
}

static void another_function_is_refused_by_every_command(void **state) {
    (void)state;
    prepare();
    const char *cases[][2] = {
        {"sed -i s/silu/gelu/ net.yaml", "differs from the model's own"},
        {"sed -i s/adaptive_avg/adaptive_max/ net.yaml", "differs from the model's own"},
        {"sed -i 's/eps: 0.001/eps: 0.01/' net.yaml", "differs from the model's own"},
        {"sed -i /module.seen/d net.yaml", "has the tensor module.seen"},
        {"sed -i 's/: 1,/: 2,/' config.json", "cohort_format 2"},
        {"rm example.safetensors", "example.safetensors"},
        {"cp model.safetensors example.safetensors", "needs a batch"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        run_expecting(0, "rm -rf bad; cp -r saved bad; cd bad; %s", cases[i][0]);
        assert_contains(run_expecting(2, "cohort import bad a.h5")->err, cases[i][1]);
    }
    run_expecting(0, "cp saved/net.yaml own.yaml; sed -i s/silu/gelu/ saved/net.yaml");
    assert_contains(run_expecting(2, TRAIN "norm.type=group")->err, "differs from the model's");
    assert_contains(run_expecting(2, "cohort diagnose saved data.train=synthetic")->err,
                    "differs from the model's");
    run_expecting(0, "cohort import saved/model.safetensors a.h5 model.net=own.yaml data.mean=0 "
                     "data.std=1");
    assert_contains(
        run_expecting(0, "sed s/module.// own.yaml >bare.yaml; cohort import "
                         "saved/model.safetensors a.h5 model.net=bare.yaml data.mean=0 data.std=1")
            ->err,
        "dropped the prefix \"module.\" from every name");
}

static void it_trains_with_changes_and_resumes_without_the_folder(void **state) {
    (void)state;
    prepare();
    const char *cases[][2] = {
        {"'data.classes=[no,yes]' model.reset=[module.fc]", "took its model.net"},
        {"data.synthetic.classes=5", "for 2 classes, and this model has 5, so module.out starts"},
        {"norm.type=frn", "the pretrained function is lost"},
        {"norm.type=none", "the pretrained function is lost"},
        {"data.synthetic.channels=5", "module.stem.weight from 3 channels to 5"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++) {
        const char *keys = cases[i][0];
        assert_contains(run_expecting(0, "rm -rf a b; " TRAIN "run.dir=a %s", keys)->err,
                        cases[i][1]);
        run_expecting(75, TRAIN "run.dir=b %s run.stop_after_steps=1", keys);
        run_expecting(0, "mv saved away; " TRAIN "run.dir=b %s && mv away saved", keys);
        assert_true(same_bytes("a/checkpoint.h5", "b/checkpoint.h5"));
    }
    run_expecting(0, "cohort export a/checkpoint.h5 a.safetensors --ema");
    assert_contains(
        run_expecting(0, TRAIN "model.init=a.safetensors run.dir=next data.synthetic.channels=5")
            ->err,
        "took its model.net");
}

static void one_output_can_be_a_number(void **state) {
    (void)state;
    prepare();
    assert_contains(run_expecting(0,
                                  "cohort import saved a.h5 model.task=regress data.classes=[age] "
                                  "data.target_mean=0 data.target_std=1")
                        ->out,
                    "net, 1 ");
}

static void the_stem_adapts_as_in_timm(void **state) {
    (void)state;
    prepare();
    SCOPED(arrays_free) Arrays own = {0}, grey = {0}, wide = {0};
    run_expecting(0,
                  "cohort import saved a.h5 data.channels=1 && cohort export a.h5 a.safetensors");
    assert_contains(run_expecting(2, "cohort import saved b.h5 data.channels=4")->err, "data.mean");
    run_expecting(0, "cohort import saved b.h5 data.channels=4 data.mean=0 data.std=1 && "
                     "cohort export b.h5 b.safetensors");
    read_tensors(&own, "saved/model.safetensors");
    read_tensors(&grey, "a.safetensors");
    read_tensors(&wide, "b.safetensors");
    const char *name = "module.stem.weight";
    const Array *w = arrays_find(&own, name);
    enum { TAPS = 9 }; /* these are of the second filter's last tap */
    double red = array_get(w, 4 * TAPS - 1);
    assert_near(array_get(arrays_find(&grey, name), 2 * TAPS - 1),
                red + array_get(w, 5 * TAPS - 1) + array_get(w, 6 * TAPS - 1), 1e-7);
    assert_near(array_get(arrays_find(&wide, name), 8 * TAPS - 1), 0.75 * red, 1e-7);
    assert_contains(run_expecting(0, "grep -ao 'cohort.mean\":\"[^\"]*' a.safetensors")->out,
                    "[0.5");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_export_is_the_models_own_state_dict),
        scratch_test(another_function_is_refused_by_every_command),
        scratch_test(it_trains_with_changes_and_resumes_without_the_folder),
        scratch_test(one_output_can_be_a_number),
        scratch_test(the_stem_adapts_as_in_timm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
