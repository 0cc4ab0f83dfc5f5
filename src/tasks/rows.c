/* Predicting in batches, with a row of CSV for each image. */
#include "base/arena.h"
#include "base/log.h"
#include "base/memory.h"
#include "core/layers/layers.h"
#include "io/csv_write.h"
#include "tasks/predictor.h"

#include <float.h>
#include <stdlib.h>

typedef struct {
    const Predictor *predictor;
    PredictedColumns columns;
    int logits, features; /* how many are printed */
    int refused;          /* files so far */
} Table;

/* With enough digits to give the same bits when they are read back. */
static void print_exactly(FILE *out, const real *values, int count) {
    for (int i = 0; i < count; i++)
        fprintf(out, ",%.*g", sizeof(real) == sizeof(float) ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG,
                values[i]);
}

static void print_header(const Table *table) {
    FILE *out = table->predictor->request.table;
    fputs("path,", out);
    table->columns.print_headings(table->predictor);
    for (int i = 0; i < table->logits; i++)
        fprintf(out, ",logit_%d", i);
    for (int i = 0; i < table->features; i++)
        fprintf(out, ",feature_%d", i);
    fputc('\n', out);
}

static void print_row(const Table *table, const char *path, const Net *net, int example) {
    FILE *out = table->predictor->request.table;
    csv_write_cell(out, path, ',');
    table->columns.print_cells(table->predictor, logits_of(net, example));
    print_exactly(out, logits_of(net, example), table->logits);
    /* The head runs last, so nothing has reused the memory of its input. */
    print_exactly(out, output_of(input_of(net->head), example), table->features);
    fputc('\n', out);
}

static void predict_chunk(Table *table, Net *net, const Input *inputs, int count) {
    const Predictor *predictor = table->predictor;
    Error *reasons = allocate(count, sizeof *reasons);
    Status *loaded = allocate(count, sizeof *loaded);
#pragma omp parallel for schedule(dynamic) num_threads(predictor->threads)
    for (int i = 0; i < count; i++)
        loaded[i] = input_load(&inputs[i], &predictor->config->data, net_images(net)->shape,
                               image_of(net, i), &reasons[i]);
    net_forward(net, &(Chunk){.examples = count});
    for (int i = 0; i < count && !ferror(predictor->request.table); i++) {
        if (loaded[i] == STATUS_OK &&
            (loaded[i] = logits_check(logits_of(net, i), predictor->model->classes, &reasons[i])))
            error_prefix(&reasons[i], "%s", inputs[i].name);
        if (loaded[i] == STATUS_OK)
            print_row(table, inputs[i].name, net, i);
        else
            notice("%s", reasons[i].message);
        table->refused += loaded[i] != STATUS_OK;
    }
    free(reasons);
    free(loaded);
}

static Status build_net(Net *net, const Predictor *predictor, Shape shape, int most_files,
                        Error *error) {
    net_free(net);
    TRY(predictor->build_net(predictor->job, net, shape, error));
    return net_allocate(net, min_int(predictor->max_resident(predictor->job, net), most_files),
                        error);
}

/* A model with no set size takes each image at its own. One that cannot be read gets any size
 * here, and is reported when it is loaded. */
static Status build_net_for(Net *net, const Predictor *predictor, const Input *input,
                            Error *error) {
    Shape shape = predictor->model->input;
    if (input_measure(input, &predictor->config->data, &shape, error) != STATUS_OK)
        shape.height = shape.width = 64;
    Status status = build_net(net, predictor, shape, 1, error);
    if (status != STATUS_OK)
        error_prefix(error, "%s", input->name);
    return status;
}

Status predict_rows(const Predictor *predictor, PredictedColumns columns, Error *error) {
    const PredictRequest *request = &predictor->request;
    SCOPED(inputs_free) Inputs files = {0};
    SCOPED(net_free) Net net = {0};
    TRY(predictor_inputs(&files, predictor, error));
    Shape shape = predictor->model->input;
    bool has_size = shape.height > 0;
    if (has_size)
        TRY(build_net(&net, predictor, shape, files.count, error));
    else /* the number of features does not depend on the size */
        TRY(predictor->build_net(predictor->job, &net, (Shape){64, 64, shape.channels}, error));
    Table table = {predictor, columns, .logits = request->logits ? predictor->model->classes : 0,
                   .features = request->features ? (int)shape_size(input_of(net.head)->shape) : 0};
    print_header(&table);
    for (int first = 0; first < files.count && !ferror(request->table); first += net.capacity) {
        if (!has_size)
            TRY(build_net_for(&net, predictor, &files.items[first], error));
        predict_chunk(&table, &net, files.items + first,
                      min_int(net.capacity, files.count - first));
    }
    return predictor_conclude(predictor, table.refused, files.count, "row", error);
}
