/* export to ONNX, against ONNX Runtime, and what the endings and --fold select. */
#include "base/memory.h"
#include "base/text.h"
#include "core/random.h"
#include "io/weights/checkpoint.h"
#include "support/support.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define SMALL "model.arch=resnet8 model.width=0.3 "
#define NARROW "model.blocks=[1,1,1,1] model.width=0.125 "
#define TWO_SIZES "[[40,40],[67,45]]"

static Checkpoint read_checkpoint(const char *path) {
    Checkpoint checkpoint;
    Error error;
    if (weights_read(&checkpoint, path, &error) != STATUS_OK)
        fail_msg("%s", error.message);
    return checkpoint;
}

/* A fresh model has zeros and ones in many places, which would hide a missing node. */
static void perturb(Arrays *arrays) {
    for (Array *array = arrays->items; array < arrays->items + arrays->count; array++) {
        Random random = random_stream(0, array->name, 0, 0);
        double size = array->rank > 1 ? sqrt((double)array->shape[0] / array_size(array)) : 0.3;
        for (size_t i = 0; array->rank > 0 && i < array_size(array); i++)
            array_set(array, i, array_get(array, i) + size * (2 * random_uniform(&random) - 1));
    }
}

/* Makes NAME.h5. A high momentum brings the running statistics near the data's in one step. */
static void make_checkpoint(const char *name, const char *keys) {
    run_expecting(
        0,
        "rm -rf run && cohort train /dev/null run.dir=run run.threads=1 data.train=synthetic "
        "data.synthetic.size=40 data.synthetic.examples=10 optim.lr=1e-4 batch.per_device=8 "
        "train.steps=1 norm.momentum=0.6 eval.stats=running %s",
        keys);
    Checkpoint checkpoint = read_checkpoint("run/checkpoint.h5");
    perturb(&checkpoint.sections[SECTION_PARAMETERS]);
    char *path = format_text("%s.h5", name);
    assert_int_equal(checkpoint_write(&checkpoint, path, &(Error){0}), STATUS_OK);
    free(path);
    checkpoint_free(&checkpoint);
}

/* Fails unless each NAME.onnx gives the logits of NAME.h5. Returns check_onnx.py's list. */
static json_t *compare(const char *sizes, const char *names) {
    json_t *results = parse_json(
               run_expecting(0, "python '" SOURCE_DIR "/tests/cli/check_onnx.py' '%s' %s", sizes,
                             names)
                   ->out),
           *result;
    size_t i;
    json_array_foreach (results, i, result) {
        print_message("model %zu: logits differ by %.1e\n", i, number_in(result, "error"));
        assert_near(number_in(result, "error"), 0, 1e-4);
        assert_true(number_in(result, "contrast") > 1e-2);
    }
    return results;
}

static json_t *export_and_compare(const char *const *models, int count, const char *sizes) {
    char *names = NULL;
    for (int i = 0; i < count; i++) {
        char *name = format_text("m%d", i);
        make_checkpoint(name, models[i]);
        assert_string_equal(run_expecting(0, "cohort export %s.h5 %s.onnx", name, name)->err, "");
        text_append(&names, " %s", name);
        free(name);
    }
    json_t *results = compare(sizes, names);
    assert_int_equal(json_array_size(results), count);
    free(names);
    return results;
}

static const char *text_in(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    assert_non_null(text);
    return text;
}

static int count_nodes(const json_t *results, int model, const char *operation) {
    const json_t *nodes = json_object_get(json_array_get(results, model), "nodes");
    return (int)json_integer_value(json_object_get(nodes, operation));
}

static void every_norm_and_architecture_runs_in_onnx_runtime(void **state) {
    (void)state;
    static const char *const MODELS[] = {
        SMALL "model.dropout=0.5",
        SMALL "model.preact=true norm.type=sync norm.eps=0.01",
        SMALL "norm.type=renorm model.standardize_weights=true",
        SMALL "norm.type=frozen model.init=m0.h5",
        SMALL "norm.type=group model.standardize_weights=true norm.eps=0.01",
        SMALL "norm.type=layer",
        SMALL "norm.type=instance",
        SMALL "norm.type=rms norm.eps=0.01",
        SMALL "norm.type=frn",
        SMALL "norm.type=none",
        NARROW "model.arch=resnet18 model.preact=true norm.type=frn",
        NARROW "model.arch=wide_resnet50_2 norm.type=none",
        NARROW "model.arch=resnext50_32x4d",
        NARROW "model.arch=resnet50d",
    };
    json_t *results = export_and_compare(MODELS, COUNT_OF(MODELS), TWO_SIZES);
    assert_string_equal(text_in(json_array_get(results, 0), "input"), "N×3×H×W");
    assert_int_equal(count_nodes(results, 0, "Conv"), 7);
    assert_int_equal(count_nodes(results, 0, "BatchNormalization"), 0);
    /* With pre-activation each block's second norm folds. Its first and bn_final cannot. */
    assert_int_equal(count_nodes(results, 1, "BatchNormalization"), 4);
    json_decref(results);
}

/* What every-kind.yaml leaves out: the ways of a window, and norms that fold the hard way. */
static const char WINDOWS[] =
    "- {name: a, kind: conv, out_channels: 4, kernel_size: [3, 4], stride: 2, padding: same}\n"
    "- {name: a_norm, kind: norm, affine: false}\n"
    "- {kind: gelu, approximate: tanh}\n"
    "- {name: b, kind: conv_transpose, out_channels: 6, kernel_size: [2, 3], stride: 3, groups: 2,"
    " dilation: [2, 1], output_padding: [2, 0]}\n"
    "- {name: b_norm, kind: norm}\n"
    "- {kind: avg_pool, kernel_size: [3, 2], stride: 2, padding: 1, ceil_mode: true}\n"
    "- {kind: max_pool, kernel_size: 2, stride: [2, 1], padding: 1, ceil_mode: true}\n"
    "- {name: pooled_norm, kind: norm, affine: false}\n"
    "- {kind: resize, mode: bilinear, scale_factor: [1.7, 2]}\n"
    "- {kind: avg_pool, kernel_size: 3, stride: 2, padding: same}\n"
    "- {kind: max_pool, kernel_size: 3, stride: [1, 2], padding: same}\n"
    "- {kind: pad, like: input}\n"
    "- {kind: adaptive_avg_pool, output_size: [7, 3]}\n"
    "- {name: small, kind: resize, size: [3, 2]}\n"
    "- {name: top, kind: adaptive_max_pool}\n"
    "- {kind: add, inputs: [top, small]}\n"
    "- {kind: flatten}\n"
    "- {name: fc, kind: linear, out_features: classes}\n"
    "- {name: fc_norm, kind: norm}\n";

static void net_files_run_in_onnx_runtime(void **state) {
    (void)state;
#define EVERY_KIND "model.net='" SOURCE_DIR "/tests/models/every-kind.yaml' "
    static const char *const MODELS[] = {
        "model.net=windows.yaml",
        EVERY_KIND,
        EVERY_KIND "norm.type=rms",
        EVERY_KIND "norm.type=none",
    };
    write_text("windows.yaml", WINDOWS);
    json_t *results = export_and_compare(MODELS, COUNT_OF(MODELS), "[[40,40],[33,47],[18,21]]");
    assert_string_equal(text_in(json_array_get(results, 0), "input"), "N×3×H×W");
    assert_int_equal(count_nodes(results, 0, "BatchNormalization"), 1);
    assert_int_equal(count_nodes(results, 1, "BatchNormalization"), 0);
    json_decref(results);

    /* The folded tensors give the same logits in the net without those norms. */
    assert_contains(run_expecting(0, "cohort export m0.h5 folded.safetensors --fold")->err,
                    "merges 3 norms, and keeps pooled_norm");
    run_expecting(0, "grep -v ': [abfc]*_norm' windows.yaml >folded.yaml && "
                     "cohort import folded.safetensors m0.h5 model.net=folded.yaml --force");
    json_decref(compare("[[40,40]]", "m0"));
}

static void mobile_nets_run_in_onnx_runtime(void **state) {
    (void)state;
    /* Untrained and this deep, they explode if perturbed, and EfficientNet also under BatchNorm. */
    const char *const MODELS[] = {
        "model.width=0.25 model.arch=mobilenetv3_small_100 norm.momentum=0.9 "
        "data.synthetic.size=64",
        "model.width=0.25 model.arch=mobilenetv3_large_100 norm.momentum=0.9 "
        "data.synthetic.size=64",
        "model.width=0.25 model.arch=efficientnet_b0 norm.type=layer",
    };
    for (int i = 0; i < COUNT_OF(MODELS); i++) {
        make_checkpoint("perturbed", MODELS[i]);
        run_expecting(0, "cp run/checkpoint.h5 m%d.h5 && cohort export m%d.h5 m%d.onnx", i, i, i);
    }
    json_t *results = compare("[[64,64],[47,70]]", "m0 m1 m2");
    assert_int_equal(count_nodes(results, 0, "BatchNormalization"), 0);
    json_decref(results);
}

static void unets_give_the_same_masks_in_onnx_runtime(void **state) {
    (void)state;
#define UNET NARROW "model.decoder=unet "
    static const char *const MODELS[] = {
        UNET "model.arch=resnet18 data.size=32 model.dropout=0.5",
        UNET
        "model.arch=resnet18 norm.type=frozen norm.decoder=group model.standardize_weights=true "
        "model.init=m0.h5 model.reset=[decoder]",
        UNET "model.arch=resnet50d norm.decoder=none",
        UNET "model.arch=resnet18 model.preact=true norm.type=frn norm.decoder=batch",
    };
    json_t *results = export_and_compare(MODELS, COUNT_OF(MODELS), "[[33,47],[67,45]]");
    const json_t *first = json_array_get(results, 0);
    assert_string_equal(text_in(first, "input"), "N×3×H×W");
    assert_string_equal(text_in(json_object_get(first, "metadata"), "cohort.size"), "null");
    assert_int_equal(count_nodes(results, 0, "Resize"), 5);
    assert_int_equal(count_nodes(results, 0, "BatchNormalization"), 0);
    json_decref(results);
}

static void the_mlp_keeps_its_image_size(void **state) {
    (void)state;
    static const char *const MODELS[] = {"model.arch=mlp model.width=0.1",
                                         "model.arch=mlp model.width=0.1 norm.type=layer",
                                         "model.arch=mlp model.width=0.1 norm.type=rms"};
    json_t *results = export_and_compare(MODELS, COUNT_OF(MODELS), "[[40,40]]");
    assert_string_equal(text_in(json_array_get(results, 0), "input"), "N×3×40×40");
    assert_int_equal(count_nodes(results, 0, "BatchNormalization"), 0);
    json_decref(results);
}

static void the_average_and_float64_export_with_their_preprocessing(void **state) {
    (void)state;
    make_checkpoint("raw", SMALL "optim.ema=0.5 data.size=[32,24]");
    run_expecting(0,
                  "cohort-f64 export raw.h5 average.ONNX --ema && mv average.ONNX average.onnx && "
                  "cohort export raw.h5 average.safetensors --ema && "
                  "cohort import average.safetensors average.h5");
    json_t *results = compare(TWO_SIZES, "average");
    const json_t *metadata = json_object_get(json_array_get(results, 0), "metadata");
    json_t *classes = parse_json(text_in(metadata, "cohort.classes"));
    assert_int_equal(json_array_size(classes), 10);
    assert_string_equal(text_in(metadata, "cohort.resize"), "null");
    assert_string_equal(text_in(metadata, "cohort.size"), "[32, 24]");
    assert_string_equal(text_in(metadata, "cohort.interpolation"), "bilinear");
    assert_string_equal(text_in(metadata, "cohort.crop_rounding"), "even");
    json_decref(classes);
    json_decref(results);
}

static void any_other_ending_is_safetensors_with_a_warning(void **state) {
    (void)state;
    make_checkpoint("m", SMALL);
    assert_string_equal(run_expecting(0, "cohort export m.h5 m.safetensors")->err, "");
    static const char *const NAMES[] = {"m.pt", "m.pth", "m.onnx.bin", "onnx"};
    for (int i = 0; i < COUNT_OF(NAMES); i++) {
        const char *message = run_expecting(0, "cohort export m.h5 %s", NAMES[i])->err;
        assert_contains(message, "warning");
        assert_contains(message, "is a safetensors file");
        assert_true(same_bytes(NAMES[i], "m.safetensors"));
    }
    assert_contains(run_expecting(0, "cohort import m.pt new.onnx")->err, "is a Cohort checkpoint");
    assert_contains(run_expecting(0, "cohort recalibrate m.h5 new.pth")->err,
                    "is a Cohort checkpoint");
    assert_string_equal(run_expecting(0, "cohort export new.pth new.safetensors")->err, "");
}

static double first_filters_mean_square(const char *path) {
    Checkpoint weights = read_checkpoint(path);
    const Array *filters = arrays_find(&weights.sections[SECTION_PARAMETERS], "conv1.weight");
    double sum = 0;
    for (size_t i = 0; i < 27; i++)
        sum += pow(array_get(filters, i), 2) / 27;
    checkpoint_free(&weights);
    return sum;
}

static void standardised_weights_are_raw_unless_folded(void **state) {
    (void)state;
    make_checkpoint("m", SMALL "norm.type=frn model.standardize_weights=true");
    run_expecting(0, "cohort export m.h5 raw.safetensors");
    assert_contains(run_expecting(0, "cohort export m.h5 folded.safetensors --fold")->err,
                    "the norms stay");
    assert_near(first_filters_mean_square("raw.safetensors"), first_filters_mean_square("m.h5"), 0);
    assert_near(first_filters_mean_square("folded.safetensors"), 1, 1e-4);
    /* The raw file comes back as the same model. */
    run_expecting(0, "cohort import raw.safetensors back.h5 && cohort export m.h5 back.onnx");
    json_decref(compare("[[40,40]]", "back"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(every_norm_and_architecture_runs_in_onnx_runtime),
        scratch_test(net_files_run_in_onnx_runtime),
        scratch_test(mobile_nets_run_in_onnx_runtime),
        scratch_test(unets_give_the_same_masks_in_onnx_runtime),
        scratch_test(the_mlp_keeps_its_image_size),
        scratch_test(the_average_and_float64_export_with_their_preprocessing),
        scratch_test(any_other_ending_is_safetensors_with_a_warning),
        scratch_test(standardised_weights_are_raw_unless_folded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
