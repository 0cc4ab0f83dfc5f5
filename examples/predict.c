/* predict MODEL.onnx PHOTO.jpg: prints each class and its logit, from ONNX Runtime.
 * docs/deploying.md says how to build it. */
#include "prepare.h"

#include <err.h>
#include <stdio.h>

#include <onnxruntime_c_api.h>

static const OrtApi *ort;
static const char *model_path;

static void check(OrtStatus *status) {
    if (status)
        errx(2, "%s: %s", model_path, ort->GetErrorMessage(status));
}

static json_t *read_metadata(const OrtSession *session, const char *key) {
    OrtAllocator *allocator;
    OrtModelMetadata *metadata;
    char *text;
    check(ort->GetAllocatorWithDefaultOptions(&allocator));
    check(ort->SessionGetModelMetadata(session, &metadata));
    check(ort->ModelMetadataLookupCustomMetadataMap(metadata, allocator, key, &text));
    json_t *value = text ? json_loads(text, JSON_DECODE_ANY, NULL) : NULL;
    if (!value)
        errx(2, "%s has no %s; write it with `cohort export`", model_path, key);
    check(ort->AllocatorFree(allocator, text));
    ort->ReleaseModelMetadata(metadata);
    return value;
}

static OrtValue *run(OrtSession *session, Input input) {
    int64_t shape[] = {1, input.channels, input.height, input.width};
    size_t bytes = sizeof(float) * input.channels * input.height * input.width;
    OrtMemoryInfo *cpu;
    OrtValue *images, *logits = NULL;
    check(ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &cpu));
    check(ort->CreateTensorWithDataAsOrtValue(cpu, input.values, bytes, shape, 4,
                                              ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &images));
    check(ort->Run(session, NULL, (const char *[]){"input"}, (const OrtValue *[]){images}, 1,
                   (const char *[]){"logits"}, 1, &logits));
    ort->ReleaseValue(images);
    ort->ReleaseMemoryInfo(cpu);
    return logits;
}

static void print_logits(OrtValue *logits, const json_t *classes) {
    OrtTensorTypeAndShapeInfo *shape;
    size_t axes, count;
    float *values;
    check(ort->GetTensorTypeAndShape(logits, &shape));
    check(ort->GetDimensionsCount(shape, &axes));
    check(ort->GetTensorShapeElementCount(shape, &count));
    ort->ReleaseTensorTypeAndShapeInfo(shape);
    if (axes != 2)
        errx(2, "%s has logits for each pixel; change print_logits to write a mask", model_path);
    check(ort->GetTensorMutableData(logits, (void **)&values));
    for (size_t i = 0; i < count; i++) {
        const char *name = json_string_value(json_array_get(classes, i));
        if (name)
            printf("%s\t%.7g\n", name, values[i]);
        else /* imported weights may have no names */
            printf("%zu\t%.7g\n", i, values[i]);
    }
}

int main(int argc, char **argv) {
    if (argc != 3)
        errx(2, "usage: predict MODEL.onnx PHOTO.jpg");
    model_path = argv[1];
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    if (!ort)
        errx(1, "libonnxruntime is older than its header; build and run with the same release");
    OrtEnv *environment;
    OrtSessionOptions *options;
    OrtSession *session;
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "predict", &environment));
    check(ort->CreateSessionOptions(&options));
    check(ort->SetIntraOpNumThreads(options, 1));
    check(ort->CreateSession(environment, model_path, options, &session));
    json_t *classes = read_metadata(session, "cohort.classes");
    Preparation how = {.exif_orientation = read_metadata(session, "cohort.exif_orientation"),
                       .steps = read_metadata(session, "cohort.steps"),
                       .mean = read_metadata(session, "cohort.mean"),
                       .std = read_metadata(session, "cohort.std")};

    /* For many photos, repeat only this part. */
    Input input = prepare(argv[2], &how);
    OrtValue *logits = run(session, input);
    print_logits(logits, classes);
    ort->ReleaseValue(logits);
    free(input.values);

    json_decref(how.exif_orientation);
    json_decref(how.steps);
    json_decref(how.mean);
    json_decref(how.std);
    json_decref(classes);
    ort->ReleaseSession(session);
    ort->ReleaseSessionOptions(options);
    ort->ReleaseEnv(environment);
    return 0;
}
