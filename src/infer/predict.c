#include "infer/predict.h"

#include "base/log.h"
#include "base/memory.h"
#include "core/layers/layers.h"
#include "core/loss.h"
#include "io/files.h"

#include <math.h>
#include <stdlib.h>

static Status build_net(Predictor *predictor, int most_files, Error *error) {
    Job *job = predictor->job;
    Net *net = &predictor->net;
    net_free(net);
    TRY(job_build_net(job, net, NET_INFER, 0, error));
    return net_allocate(net, min_int(job_max_resident(job, net), most_files), error);
}

/* A model with no set size takes each image at its own. One that cannot be read gets any size
 * here, and is reported when it is loaded. */
static Status build_net_for(Predictor *predictor, const Input *input, Error *error) {
    Job *job = predictor->job;
    Shape shape = job->model.input;
    if (input_measure(input, &job->config->data, &shape, error) != STATUS_OK)
        shape.height = shape.width = 64;
    job->model.input = shape;
    Status status = build_net(predictor, 1, error);
    if (status != STATUS_OK)
        error_prefix(error, "%s", input->name);
    return status;
}

static bool is_given(const Config *config, const char *key) {
    return config_origin(config, key) == ORIGIN_OVERRIDE;
}

/* The stored keys that choose rows, columns and folders describe only the run's own data.val. */
static DataConfig reading_of(const Config *config, const char *path) {
    const DataConfig *given = &config->data;
    DataConfig data = *given;
    if (!data.val || !file_is_same(path, data.val)) {
        data.images = data.val_images = data.val_image_folder = NULL;
        data.labels = data.val_labels = data.val_split = (Strings){0};
    }
    if (is_given(config, "data.images"))
        data.val_images = given->images;
    if (is_given(config, "data.image_folder"))
        data.val_image_folder = given->image_folder;
    if (is_given(config, "data.split"))
        data.val_split = given->split;
    return data;
}

Status prediction_inputs(Inputs *inputs, const Job *job, const Strings *paths, Error *error) {
    TRY(unlabelled_check(&job->config->data, job->model.input, error));
    for (int i = 0; i < paths->count; i++) {
        DataConfig data = reading_of(job->config, paths->items[i]);
        TRY(inputs_add(inputs, paths->items[i], &data, paths->count > 1, error));
    }
    return STATUS_OK;
}

Status logits_check(const real *logits, size_t count, Error *error) {
    for (size_t i = 0; i < count; i++)
        if (!isfinite(logits[i]))
            return BAD_INPUT(error, "the model's output for it is not finite; check its values, "
                                    "and data.mean and data.std");
    return STATUS_OK;
}

Status predictor_open(Predictor *predictor, Job *job, const Strings *paths, Error *error) {
    *predictor = (Predictor){.job = job};
    predictor->features = registry_find(&job->model.registry, "fc.weight")->shape[1];
    TRY(prediction_inputs(&predictor->inputs, job, paths, error));
    if (job->model.input.height > 0)
        TRY(build_net(predictor, predictor->inputs.count, error));
    return STATUS_OK;
}

typedef struct {
    PredictionReceiver *receive;
    void *context;
    bool wants_more;
    int refused; /* files so far */
} Delivery;

static void predict_chunk(Predictor *predictor, const Input *inputs, int count,
                          Delivery *delivery) {
    const Job *job = predictor->job;
    Net *net = &predictor->net;
    Shape shape = job->model.input;
    Error *reasons = allocate(count, sizeof *reasons);
    Status *loaded = allocate(count, sizeof *loaded);
#pragma omp parallel for schedule(dynamic) num_threads(job->threads)
    for (int i = 0; i < count; i++)
        loaded[i] =
            input_load(&inputs[i], &job->config->data, shape, image_of(net, i), &reasons[i]);
    net_forward(net, &(Chunk){.examples = count});
    /* The classifier runs last, so nothing has reused the memory of its input. */
    const Layer *classifier = net->head;
    for (int i = 0; i < count && delivery->wants_more; i++) {
        Prediction prediction = {inputs[i].name, logits_of(net, i),
                                 output_of(input_of(classifier), i)};
        if (loaded[i] == STATUS_OK &&
            (loaded[i] = logits_check(prediction.logits, job->model.classes, &reasons[i])))
            error_prefix(&reasons[i], "%s", inputs[i].name);
        if (loaded[i] == STATUS_OK)
            delivery->wants_more = delivery->receive(delivery->context, &prediction);
        else
            notice("%s", reasons[i].message);
        delivery->refused += loaded[i] != STATUS_OK;
    }
    free(reasons);
    free(loaded);
}

Status predictor_run(Predictor *predictor, PredictionReceiver *receive, void *context,
                     Error *error) {
    const Inputs *files = &predictor->inputs;
    const Net *net = &predictor->net;
    bool has_size = predictor->job->model.input.height > 0;
    Delivery delivery = {receive, context, .wants_more = true};
    for (int first = 0; first < files->count && delivery.wants_more; first += net->capacity) {
        if (!has_size)
            TRY(build_net_for(predictor, &files->items[first], error));
        predict_chunk(predictor, files->items + first, min_int(net->capacity, files->count - first),
                      &delivery);
    }
    return predictions_conclude(delivery.refused, files->count, &predictor->job->config->data,
                                error);
}

Status predictions_conclude(int refused, int files, const DataConfig *config, Error *error) {
    if (refused && !config->skip_unreadable)
        return BAD_INPUT(error,
                         "%d of %d files have no %s, for the reasons above; mend them, or set "
                         "data.skip_unreadable=true",
                         refused, files, config->segments ? "mask" : "row");
    if (refused)
        notice("skipped %d of %d files", refused, files);
    return STATUS_OK;
}

void predictor_close(Predictor *predictor) {
    net_free(&predictor->net);
    inputs_free(&predictor->inputs);
}

/* Of equal logits the lower class comes first, as with argmax. */
static int likelier_first(const void *first, const void *second) {
    const Guess *a = first, *b = second;
    int order = (a->logit < b->logit) - (a->logit > b->logit);
    return order ? order : a->label - b->label;
}

Guess *rank_classes(const real *logits, int classes) {
    Guess *guesses = allocate(classes, sizeof *guesses);
    double log_sum = logsumexp(logits, classes);
    for (int c = 0; c < classes; c++)
        guesses[c] = (Guess){c, logits[c], exp(logits[c] - log_sum)};
    qsort(guesses, classes, sizeof *guesses, likelier_first);
    return guesses;
}
