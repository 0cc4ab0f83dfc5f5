/* What every task's `predict` shares: its inputs, its ending, and a row of CSV for each image. */
#include "tasks/predictor.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "core/layers/layers.h"
#include "io/files.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* The stored keys that choose rows, columns and folders describe only the run's own data.val. */
static DataConfig reading_of(const Config *config, const char *path) {
    const DataConfig *given = &config->data;
    DataConfig data = *given;
    if (!data.val || !file_is_same(path, data.val)) {
        data.images = data.val_images = data.val_image_folder = NULL;
        data.labels = data.val_labels = data.val_split = (Strings){0};
    }
    if (config_is_override(config, "data.images"))
        data.val_images = given->images;
    if (config_is_override(config, "data.image_folder"))
        data.val_image_folder = given->image_folder;
    if (config_is_override(config, "data.split"))
        data.val_split = given->split;
    return data;
}

Status predictor_inputs(Inputs *inputs, const Predictor *predictor, Error *error) {
    const Strings *paths = &predictor->request.paths;
    TRY(unlabelled_check(&predictor->config->data, predictor->model->input, error));
    for (int i = 0; i < paths->count; i++) {
        DataConfig data = reading_of(predictor->config, paths->items[i]);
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

Status predictor_conclude(const Predictor *predictor, int refused, int files, const char *result,
                          Error *error) {
    if (refused && !predictor->config->data.skip_unreadable)
        return BAD_INPUT(error,
                         "%d of %d files have no %s, for the reasons above; mend them, or set "
                         "data.skip_unreadable=true",
                         refused, files, result);
    if (refused)
        notice("skipped %d of %d files", refused, files);
    return STATUS_OK;
}

/* With enough digits to give the same bits when they are read back. */
static void print_exactly(FILE *out, const real *values, int count) {
    for (int i = 0; i < count; i++)
        fprintf(out, ",%.*g", sizeof(real) == sizeof(float) ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG,
                values[i]);
}

static void print_header(const Predictor *predictor, PredictedColumns columns, const Net *net) {
    const PredictRequest *request = &predictor->request;
    fputs("path,", request->table);
    columns.print_headings(predictor);
    for (int i = 0; request->logits && i < predictor->model->classes; i++)
        fprintf(request->table, ",logit_%d", i);
    for (size_t i = 0; request->features && i < shape_size(input_of(net->head)->shape); i++)
        fprintf(request->table, ",feature_%zu", i);
    fputc('\n', request->table);
}

/* Returns how many of the inputs got no row. */
static int print_rows(const Predictor *predictor, PredictedColumns columns, Net *net,
                      const Input *inputs, int count) {
    const PredictRequest *request = &predictor->request;
    int classes = predictor->model->classes, refused = 0;
    struct {
        Status status;
        Error reason;
    } *loaded = allocate(count, sizeof *loaded);
#pragma omp parallel for schedule(dynamic) num_threads(predictor->threads)
    for (int i = 0; i < count; i++)
        loaded[i].status = input_load(&inputs[i], &predictor->config->data, net_images(net)->shape,
                                      image_of(net, i), &loaded[i].reason);
    net_forward(net, &(Chunk){.examples = count});
    const Layer *features = input_of(net->head); /* the head runs last, so they are still there */
    for (int i = 0; i < count && !ferror(request->table); i++) {
        if (loaded[i].status || logits_check(logits_of(net, i), classes, &loaded[i].reason)) {
            notice("%s%s%s", loaded[i].status ? "" : inputs[i].name, loaded[i].status ? "" : ": ",
                   loaded[i].reason.message);
            refused++;
            continue;
        }
        csv_write_cell(request->table, inputs[i].name, ',');
        columns.print_cells(predictor, logits_of(net, i));
        print_exactly(request->table, logits_of(net, i), request->logits ? classes : 0);
        print_exactly(request->table, output_of(features, i),
                      request->features ? (int)shape_size(features->shape) : 0);
        fputc('\n', request->table);
    }
    free(loaded);
    return refused;
}

Status predictor_build(Net *net, const Predictor *predictor, Shape shape, Error *error) {
    net_free(net);
    shape.channels = predictor->model->input.channels;
    return predictor->build_net(predictor->job, net, shape, NET_INFER, 0, error);
}

/* A model with no set size takes each image at its own. One that cannot be read gets `shape`, and
 * is reported when it is loaded. */
static Status fit_net(Net *net, const Predictor *predictor, const Input *input, Shape shape,
                      Error *error) {
    Shape own = predictor->model->input;
    if (input_measure(input, &predictor->config->data, &own, error) == STATUS_OK)
        shape = own;
    Status status = predictor_build(net, predictor, shape, error);
    if (status || (status = net_allocate(net, 1, error)))
        error_prefix(error, "%s", input->name);
    return status;
}

Status predict_rows(const Predictor *predictor, PredictedColumns columns, Error *error) {
    SCOPED(inputs_free) Inputs files = {0};
    SCOPED(net_free) Net net = {0};
    TRY(predictor_inputs(&files, predictor, error));
    bool has_size = predictor->model->input.height > 0;
    Shape shape =
        has_size ? predictor->model->input : (Shape){64, 64, 0}; /* any gives the header */
    TRY(predictor_build(&net, predictor, shape, error));
    if (has_size)
        TRY(net_allocate(&net, min_int(predictor->max_resident(predictor->job, &net), files.count),
                         error));
    print_header(predictor, columns, &net);
    int refused = 0;
    for (int i = 0; i < files.count && !ferror(predictor->request.table); i += net.capacity) {
        if (!has_size)
            TRY(fit_net(&net, predictor, &files.items[i], shape, error));
        refused += print_rows(predictor, columns, &net, files.items + i,
                              min_int(net.capacity, files.count - i));
    }
    return predictor_conclude(predictor, refused, files.count, "row", error);
}
