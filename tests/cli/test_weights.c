/* inspect, import and export, as a user runs them. */
#include "io/weights/checkpoint.h"
#include "support/support.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

#define NORMALISED "data.mean=0.5 data.std=0.25"

/* Leaves run/checkpoint.h5. */
static void train(const char *overrides) {
    write_text("tiny.yaml", "model: {arch: resnet8, width: 0.25}\n"
                            "data: {train: synthetic, val: synthetic}\n"
                            "data.synthetic: {examples: 32, size: 8, classes: 4}\n"
                            "batch.per_device: 8\n"
                            "train.steps: 4\n"
                            "run: {dir: run, threads: 1}\n");
    run_expecting(0, "rm -rf run && cohort train tiny.yaml %s", overrides);
}

static Checkpoint read_weights(const char *path) {
    Checkpoint weights;
    Error error = {0};
    if (weights_read(&weights, path, &error) != STATUS_OK)
        fail_msg("%s", error.message);
    return weights;
}

static double loss_of(const char *checkpoint) {
    json_t *scores = parse_json(run_expecting(0, "cohort eval %s --json", checkpoint)->out);
    double loss = number_in(scores, "loss");
    json_decref(scores);
    return loss;
}

/* The file's tensors are those of the checkpoint's two sections from `first` on. */
static void assert_exported(const char *path, Section first) {
    Checkpoint original = read_weights("run/checkpoint.h5"), exported = read_weights(path);
    const Arrays *tensors = &exported.sections[SECTION_PARAMETERS],
                 *own = &original.sections[first];
    assert_int_equal(tensors->count, own[0].count + own[1].count);
    for (const Arrays *arrays = own; arrays < own + 2; arrays++)
        for (const Array *array = arrays->items; array < arrays->items + arrays->count; array++) {
            const Array *copy = arrays_find(tensors, array->name);
            assert_true(copy && copy->type == array->type && copy->rank == array->rank);
            assert_memory_equal(copy->data, array->data, array_bytes(array));
        }
    checkpoint_free(&original);
    checkpoint_free(&exported);
}

/* Writes the run's weights as another program would: under a prefix, with no metadata, and without
 * those whose names hold `left_out`. */
static void write_foreign(const char *prefix, const char *left_out) {
    Checkpoint original = read_weights("run/checkpoint.h5");
    Arrays tensors = {0};
    for (Section section = SECTION_PARAMETERS; section <= SECTION_BUFFERS; section++)
        for (int i = 0; i < original.sections[section].count; i++) {
            const Array *array = &original.sections[section].items[i];
            if (*left_out && strstr(array->name, left_out))
                continue;
            char *name = format_text("%s%s", prefix, array->name);
            Array copy = array_create(name, array->type, array->rank, array->shape);
            memcpy(copy.data, array->data, array_bytes(array));
            arrays_append(&tensors, copy);
            free(name);
        }
    assert_int_equal(safetensors_write("w.safetensors", &tensors,
                                       weights_metadata(&(CheckpointInfo){0}), &(Error){0}),
                     STATUS_OK);
    arrays_free(&tensors);
    checkpoint_free(&original);
}

static void inspect_shows_and_verifies(void **state) {
    (void)state;
    train("");
    const char *text = run_expecting(0, "cohort inspect run/checkpoint.h5")->out;
    assert_contains(text, "step 4 of 4");
    assert_contains(text, "arch: resnet8");
    assert_contains(text, "float32  [4, 3, 3, 3]");

    json_t *json =
        parse_json(run_expecting(0, "mpirun -np 2 cohort inspect run/checkpoint.h5 --json")->out);
    assert_near(number_in(json, "step"), 4, 0);
    /* The stem, three blocks with their norms, and the classifier. */
    assert_near(number_in(json, "parameters"), 116 + 304 + 896 + 3520 + 68, 0);
    assert_int_equal(json_array_size(json_object_get(json, "classes")), 4);
    json_decref(json);

    const Outcome *cut = run_expecting(2, "head -c 9000 run/checkpoint.h5 >cut.h5 && "
                                          "cohort inspect cut.h5 --json");
    assert_contains(cut->err, "cut.h5 is truncated");
    assert_string_equal(cut->out, "");
}

static void an_export_imports_with_no_options(void **state) {
    (void)state;
    const char *models[] = {"", "norm.type=group", "norm.type=none", "model.arch=mlp"};
    for (int i = 0; i < COUNT_OF(models); i++) {
        train(models[i]);
        run_expecting(0, "cohort export run/checkpoint.h5 w.safetensors");
        assert_exported("w.safetensors", SECTION_PARAMETERS);
        run_expecting(0, "cohort import w.safetensors back.h5");
        assert_near(loss_of("back.h5"), loss_of("run/checkpoint.h5"), 0);
    }
}

static void the_average_is_exported_on_request(void **state) {
    (void)state;
    train("optim.ema=0.5");
    run_expecting(0, "cohort export run/checkpoint.h5 w.safetensors --ema");
    assert_exported("w.safetensors", SECTION_EMA_PARAMETERS);
    run_expecting(0, "cohort import run/checkpoint.h5 plain.h5");
    assert_contains(run_expecting(2, "cohort export plain.h5 w.safetensors --ema")->err,
                    "plain.h5 has no moving average");
}

static void foreign_weights_need_their_normalisation(void **state) {
    (void)state;
    train("model.arch=resnet14 model.width=1");
    write_foreign("", "");
    assert_contains(run_expecting(2, "cohort import w.safetensors a.h5")->err, "0.485,0.456,0.406");
    assert_false(file_exists("a.h5"));
    assert_contains(run_expecting(0, "cohort import w.safetensors a.h5 " NORMALISED)->out,
                    "resnet14, 4 classes");
    assert_contains(run_expecting(0, "cohort inspect a.h5")->out, "0.25, 0.25, 0.25");

    const char *mistakes[][2] = {
        {"model.arch=resnet20", "has no tensor layer1.2.conv1.weight"},
        {"model.arch=resnet8", "which the model lacks"},
        {"model.classes=5", "fc.weight has the shape [4, 64], but the model needs [5, 64]"},
        {"data.std=[1,2]", "data.std has 2 values for 3 channels"},
        {"optim.lr=1", "optim.lr has no effect on import"},
    };
    run_expecting(0, "cp a.h5 before.h5");
    for (int i = 0; i < COUNT_OF(mistakes); i++)
        assert_contains(
            run_expecting(2, "cohort import w.safetensors a.h5 " NORMALISED " '%s'", mistakes[i][0])
                ->err,
            mistakes[i][1]);
    assert_true(same_bytes("a.h5", "before.h5"));
}

static void a_prefix_goes_but_a_missing_buffer_is_named(void **state) {
    (void)state;
    train("");
    const char *prefixes[] = {"module.", "model."};
    const char *import = "cohort import w.safetensors a.h5 model.width=0.25 " NORMALISED;
    for (int i = 0; i < COUNT_OF(prefixes); i++) {
        write_foreign(prefixes[i], "");
        assert_contains(run_expecting(0, "%s", import)->err, prefixes[i]);
        run_expecting(0, "cohort export a.h5 back.safetensors");
        assert_exported("back.safetensors", SECTION_PARAMETERS);
        write_foreign(prefixes[i], "layer2.0.bn1.running_var");
        assert_contains(run_expecting(2, "%s", import)->err, "no tensor layer2.0.bn1.running_var");
    }
}

static void old_weights_may_lack_every_counter_but_not_one(void **state) {
    (void)state;
    train("");
    const char *import = "cohort import w.safetensors a.h5 model.width=0.25 " NORMALISED;
    write_foreign("", "num_batches_tracked");
    assert_contains(run_expecting(0, "%s run.threads=1", import)->err, "run.threads has no effect");
    Checkpoint imported = read_weights("a.h5");
    const Array *counter =
        arrays_find(&imported.sections[SECTION_BUFFERS], "bn1.num_batches_tracked");
    assert_near(array_get(counter, 0), 0, 0);
    checkpoint_free(&imported);
    write_foreign("", "layer2.0.bn1.num_batches_tracked");
    assert_contains(run_expecting(2, "%s", import)->err, "no tensor layer2.0.bn1.num_batches");
}

/* In a block, "bn2" follows "conv2", and "downsample.1" follows "downsample.0". */
static char *name_before(const char *norm, int length, const char *stem) {
    if (strstr(norm, "downsample"))
        return format_text("%.*s0", length - 1, norm);
    return format_text("%.*s%s%c", length - 3, norm, stem, norm[length - 1]);
}

/* Puts folded tensors into the run's model, whose norms are left to add the biases and no more. */
static void unfold(const Arrays *folded, const char *stem, const char *path) {
    Checkpoint model = read_weights("run/checkpoint.h5");
    Arrays *parameters = &model.sections[SECTION_PARAMETERS];
    for (Array *array = parameters->items; array < parameters->items + parameters->count; array++) {
        const Array *same = arrays_find(folded, array->name);
        const char *ending = strrchr(array->name, '.');
        char *layer = name_before(array->name, (int)(ending - array->name), stem);
        char *bias_name = format_text("%s.bias", layer);
        const Array *bias = arrays_find(folded, bias_name);
        assert_true(same || bias);
        for (size_t i = 0; i < array_size(array);
             i++) /* an MLP's own bias is inside the folded one */
            array_set(array, i,
                      same                       ? array_get(same, i)
                      : !strcmp(ending, ".bias") ? (*stem == 'f' ? 0 : array_get(bias, i))
                                                 : 1);
        free(bias_name);
        free(layer);
    }
    Arrays *buffers = &model.sections[SECTION_BUFFERS];
    for (Array *array = buffers->items; array < buffers->items + buffers->count; array++) {
        assert_null(arrays_find(folded, array->name));
        for (size_t i = 0; i < array_size(array); i++)
            array_set(array, i, strstr(array->name, "running_var") ? 1 - 0.25 : 0);
    }
    assert_int_equal(checkpoint_write(&model, path, &(Error){0}), STATUS_OK);
    checkpoint_free(&model);
}

static void folding_keeps_the_function(void **state) {
    (void)state;
    const char *models[][2] = {{"norm.eps=0.25 model.arch=resnet18 model.width=0.125", "conv"},
                               {"norm.eps=0.25 norm.type=renorm", "conv"},
                               {"norm.eps=0.25 model.arch=mlp", "fc"}};
    for (int i = 0; i < COUNT_OF(models); i++) {
        train(models[i][0]);
        run_expecting(0, "cohort export run/checkpoint.h5 w.safetensors --fold");
        Checkpoint folded = read_weights("w.safetensors");
        assert_null(arrays_find(&folded.sections[SECTION_PARAMETERS], "bn1.weight"));
        unfold(&folded.sections[SECTION_PARAMETERS], models[i][1], "unfolded.h5");
        assert_near(loss_of("unfolded.h5"), loss_of("run/checkpoint.h5"), 1e-5);
        checkpoint_free(&folded);
    }
}

static void folding_is_refused_with_the_reason(void **state) {
    (void)state;
    const char *models[][2] = {{"norm.type=group", "from each image"},
                               {"norm.type=none", "no norms"},
                               {"model.preact=true", "follows a sum"}};
    for (int i = 0; i < COUNT_OF(models); i++) {
        train(models[i][0]);
        assert_contains(run_expecting(2, "cohort export run/checkpoint.h5 w --fold")->err,
                        models[i][1]);
        assert_false(file_exists("w"));
    }
}

static void an_input_is_never_the_output(void **state) {
    (void)state;
    train("");
    run_expecting(2, "cohort export run/checkpoint.h5 ./run/checkpoint.h5");
    run_expecting(2, "cohort import run/checkpoint.h5 ./run/checkpoint.h5");
    assert_contains(run_expecting(0, "cohort inspect run/checkpoint.h5")->out, "/optimizer");
    assert_contains(run_expecting(1, "cohort export run/checkpoint.h5 none/w.safetensors")->err,
                    "cannot write none/w.safetensors");
}

static void a_trained_run_has_a_report(void **state) {
    (void)state;
    train("train.seed=3 'eval.stats=[running,reset]'");
    run_expecting(0, "cohort report run");
    assert_contains(run_expecting(0, "cat run/results.csv")->out, "\nrun,8,8,3,finished,4,1,");
    assert_contains(run_expecting(0, "cat run/accuracy.svg")->out, "Validation, reset statistics");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(inspect_shows_and_verifies),
        scratch_test(an_export_imports_with_no_options),
        scratch_test(the_average_is_exported_on_request),
        scratch_test(foreign_weights_need_their_normalisation),
        scratch_test(a_prefix_goes_but_a_missing_buffer_is_named),
        scratch_test(old_weights_may_lack_every_counter_but_not_one),
        scratch_test(folding_keeps_the_function),
        scratch_test(folding_is_refused_with_the_reason),
        scratch_test(an_input_is_never_the_output),
        scratch_test(a_trained_run_has_a_report),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
