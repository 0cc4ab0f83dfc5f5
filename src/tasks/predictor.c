/* What every task's `predict` shares: its inputs, its ending, and a row of CSV for each image. */
#include "tasks/predictor.h"

#include "base/log.h"
#include "base/temporary.h"
#include "core/layers/layers.h"
#include "data/labels/class_names.h"
#include "data/pictures/picture.h"
#include "io/files.h"
#include "io/outputs.h"
#include "tasks/heatmap.h"

#include <float.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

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

/* An array's examples become set-0.png, set-1.png and so on. */
static char *output_path(const PredictRequest *request, const Input *image, const char *ending) {
    const char *name = basename(image->name), *dot = strrchr(name, image->array ? ':' : '.');
    int stem = (int)(dot && dot > name ? (size_t)(dot - name) : strlen(name));
    char *file = image->array ? arena_text("%.*s-%d%s", min_int(stem, (int)strcspn(name, ".")),
                                           name, image->index, ending)
                              : arena_text("%.*s%s", stem, name, ending);
    return arena_keep(path_join(request->out, file));
}

Status predictor_claim(char ***outputs, const PredictRequest *request, const Inputs *images,
                       Strings endings, Error *error) {
    static const OutputKind PREDICTION = {"an untouched prediction", prediction_is_untouched};
    if (access(request->out, F_OK) == 0 && !path_is_folder(request->out))
        return BAD_INPUT(error, "--out %s is not a folder; name one for the files", request->out);
    int each = endings.count, count = each * images->count;
    char **files = *outputs = arena_allocate(count, sizeof *files);
    for (int i = 0; i < images->count; i++)
        output_protect(images->items[i].name);
    json_auto_t *paths = json_object();
    for (int i = 0; i < count; i++) {
        const Input *image = &images->items[i / each];
        files[i] = output_path(request, image, endings.items[i % each]);
        const Input *first = &images->items[name_index_add(paths, files[i], i / each)];
        if (first != image && !file_is_same(first->name, image->name))
            return BAD_INPUT(
                error,
                "%s and %s would both be written to %s; rename one, or predict each into "
                "an --out of its own",
                first->name, image->name, files[i]);
        TRY(output_claim(files[i], &PREDICTION, error));
    }
    TRY(folder_create(request->out, error));
    return file_check_folder(files[0], error);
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

/* A map is flattened in PyTorch's order. */
static void print_features(FILE *out, const Layer *layer, int example) {
    size_t size = shape_size(layer->shape), channels = layer->shape.channels;
    for (size_t c = 0; c < channels; c++)
        for (size_t i = c; i < size; i += channels) {
            real value;
            kernels_of(layer)->to_reals(&value, false,
                                        value_at(layer, output_of(layer, example), i), 1);
            print_exactly(out, &value, 1);
        }
}

static void print_header(const Predictor *predictor, const Net *net) {
    const PredictRequest *request = &predictor->request;
    const Task *task = task_of(predictor->config);
    const Strings *names = &predictor->info->class_names;
    fputs("path,", request->table);
    if (task->print_headings)
        task->print_headings(predictor);
    for (int c = 0; !task->print_headings && c < names->count; c++)
        csv_write_cell(request->table, names->items[c], c + 1 < names->count ? ',' : 0);
    for (int i = 0; request->logits && i < predictor->model->classes; i++)
        fprintf(request->table, ",logit_%d", i);
    for (size_t i = 0; request->features && i < shape_size(input_of(net->head)->shape); i++)
        fprintf(request->table, ",feature_%zu", i);
    fputc('\n', request->table);
}

/* Returns how many of the inputs got no row. `explained` gets the output for each one's heat map,
 * or −1. */
static int print_rows(const Predictor *predictor, Net *net, const Input *inputs, int count,
                      int *explained) {
    const PredictRequest *request = &predictor->request;
    int classes = predictor->model->classes, refused = 0;
    TEMPORARY Error *faults = allocate(count, sizeof *faults);
#pragma omp parallel for schedule(dynamic) num_threads(predictor->threads)
    for (int i = 0; i < count; i++)
        explained[i] = input_load(&inputs[i], &predictor->config->data, net_images(net)->shape,
                                  image_of(net, i), &faults[i])
                           ? -1
                           : 0;
    net_forward(net, &(Chunk){.examples = count});
    for (int i = 0; i < count && !ferror(request->table); i++) {
        bool is_loaded = explained[i] == 0;
        if (!is_loaded || logits_check(logits_of(net, i), classes, &faults[i])) {
            notice("%s%s%s", is_loaded ? inputs[i].name : "", is_loaded ? ": " : "",
                   faults[i].message);
            refused++;
            explained[i] = -1;
            continue;
        }
        csv_write_cell(request->table, inputs[i].name, ',');
        explained[i] = task_of(predictor->config)->print_cells(predictor, logits_of(net, i));
        print_exactly(request->table, logits_of(net, i), request->logits ? classes : 0);
        if (request->features)
            print_features(request->table, input_of(net->head), i);
        fputc('\n', request->table);
    }
    return refused;
}

Status predictor_build(Net *net, const Predictor *predictor, Shape shape, Error *error) {
    net_free(net);
    shape.channels = predictor->model->input.channels;
    TRY(predictor->build_net(predictor->job, net, shape, NET_INFER, 0, error));
    if (predictor->request.heatmap && !heatmap_prepare(net))
        return BAD_INPUT(
            error, "%s takes vectors or single pixels, so it has no heat maps; leave out --heatmap",
            predictor->checkpoint);
    return STATUS_OK;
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

Status predict_rows(const Predictor *predictor, Error *error) {
    SCOPED(inputs_free) Inputs files = {0};
    SCOPED(net_free) Net net = {0};
    const PredictRequest *request = &predictor->request;
    if (request->heatmap && (!request->out || !*request->out))
        return BAD_INPUT(error, "--heatmap writes pictures; add --out DIR, the folder for them");
    if (request->out && !request->heatmap)
        return BAD_INPUT(error, "--out is for a U-Net, or for --heatmap; leave it out, and "
                                "redirect the table that is printed");
    TRY(predictor_inputs(&files, predictor, error));
    bool has_size = predictor->model->input.height > 0;
    Shape shape =
        has_size ? predictor->model->input : (Shape){64, 64, 0}; /* any gives the header */
    TRY(predictor_build(&net, predictor, shape, error));
    if (has_size)
        TRY(net_allocate(&net, min_int(predictor->max_resident(predictor->job, &net), files.count),
                         error));
    char **pictures = NULL;
    if (request->heatmap)
        TRY(predictor_claim(&pictures, request, &files, (Strings){(char *[]){".heatmap.png"}, 1},
                            error));
    print_header(predictor, &net);
    TEMPORARY int *explained = allocate(max_int(net.capacity, 1), sizeof *explained);
    int refused = 0;
    for (int i = 0; i < files.count && !ferror(predictor->request.table); i += net.capacity) {
        if (!has_size)
            TRY(fit_net(&net, predictor, &files.items[i], shape, error));
        int count = min_int(net.capacity, files.count - i);
        refused += print_rows(predictor, &net, files.items + i, count, explained);
        if (pictures)
            heatmap_backward(&net, explained, count, false);
        for (int n = 0; pictures && n < count; n++) {
            SCOPED(image_free) Image picture = heatmap_draw(&net, n, &predictor->config->data);
            if (explained[n] >= 0)
                TRY(prediction_write_picture(pictures[i + n], &picture, error));
        }
    }
    return predictor_conclude(predictor, refused, files.count, "row", error);
}
