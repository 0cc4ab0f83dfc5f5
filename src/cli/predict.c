#include "cli/cli.h"
#include "core/log.h"
#include "core/loss.h"
#include "core/memory.h"
#include "data/unlabelled.h"
#include "io/csv_write.h"
#include "train/trained.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static const char *const KEYS[] = {"data.resize",
                                   "data.size",
                                   "data.interpolation",
                                   "data.mean",
                                   "data.std",
                                   "data.exif_orientation",
                                   "data.skip_unreadable",
                                   "run.threads",
                                   "run.isa",
                                   "run.max_resident",
                                   NULL};

typedef struct {
    Trained trained;
    Net net;
    Strings files;
    int logits;  /* columns of them to print */
    int refused; /* files so far */
} Prediction;

static void print_header(const Prediction *prediction) {
    fputs("path,class,probability", stdout);
    for (int c = 0; c < prediction->logits; c++)
        printf(",logit_%d", c);
    putchar('\n');
}

static void print_row(const Prediction *prediction, const char *path, const real *logits) {
    const Strings *names = &prediction->trained.checkpoint.info.class_names;
    int classes = prediction->trained.job.model.classes, best = predicted_class(logits, classes);
    csv_write_cell(stdout, path, ',');
    if (best < names->count)
        csv_write_cell(stdout, names->items[best], ',');
    else
        printf("%d,", best);
    printf("%.6g", exp(logits[best] - log_partition(logits, classes)));
    for (int c = 0; c < prediction->logits; c++)
        printf(",%.*g", sizeof(real) == sizeof(float) ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG,
               logits[c]);
    putchar('\n');
}

/* A file that cannot be used is named and gets no row, and the others go on. */
static void predict_chunk(Prediction *prediction, char *const *files, int count) {
    const Job *job = &prediction->trained.job;
    Shape shape = job->model.input;
    Error *reasons = allocate(count, sizeof *reasons);
    Status *loaded = allocate(count, sizeof *loaded);
#pragma omp parallel for schedule(dynamic) num_threads(job->threads)
    for (int i = 0; i < count; i++)
        loaded[i] = unlabelled_load(files[i], &job->config->data, shape,
                                    net_images(&prediction->net)->output + i * shape_size(shape),
                                    &reasons[i]);
    net_forward(&prediction->net, &(Chunk){.examples = count, .norm_batch_size = 1});
    for (int i = 0; i < count; i++) {
        if (loaded[i] == STATUS_OK)
            print_row(prediction, files[i],
                      net_logits(&prediction->net)->output + (size_t)i * job->model.classes);
        else
            notice("%s", reasons[i].message);
        prediction->refused += loaded[i] != STATUS_OK;
    }
    free(reasons);
    free(loaded);
}

static Status build_net(Prediction *prediction, int most_files, Error *error) {
    Job *job = &prediction->trained.job;
    Net *net = &prediction->net;
    net_free(net);
    TRY(job_build_net(job, net, NET_INFER, 0, error));
    return net_allocate(net, min_int(job_max_resident(job, net), most_files), error);
}

/* A model of no set size takes each file at the file's own. Loading reports an unreadable one. */
static Status fit_net(Prediction *prediction, const char *file, Error *error) {
    Job *job = &prediction->trained.job;
    Shape shape = job->model.input;
    if (unlabelled_measure(file, &job->config->data, &shape, error) != STATUS_OK)
        shape.height = shape.width = 2;
    job->model.input = shape;
    return build_net(prediction, 1, error);
}

static Status predict(Prediction *prediction, const Arguments *arguments, Error *error) {
    Job *job = &prediction->trained.job;
    Net *net = &prediction->net;
    const DataConfig *data = &job->config->data;
    const Strings *files = &prediction->files;
    TRY(unlabelled_check(data, job->model.input, error));
    Strings paths = {arguments->words.items + 1, arguments->words.count - 1};
    TRY(unlabelled_find(&paths, &prediction->files, error));
    bool has_size = job->model.input.height > 0;
    if (has_size)
        TRY(build_net(prediction, files->count, error));

    prediction->logits = flag_value(arguments, "logits") ? job->model.classes : 0;
    print_header(prediction);
    for (int first = 0; first < files->count && !ferror(stdout); first += net->capacity) {
        if (!has_size)
            TRY(fit_net(prediction, files->items[first], error));
        predict_chunk(prediction, files->items + first,
                      min_int(net->capacity, files->count - first));
    }
    if (prediction->refused && !data->skip_unreadable)
        return BAD_INPUT(error,
                         "%d of %d files have no row, for the reasons above; mend them, or set "
                         "data.skip_unreadable=true",
                         prediction->refused, files->count);
    if (prediction->refused)
        notice("skipped %d of %d files", prediction->refused, files->count);
    return STATUS_OK;
}

static Status run(const Arguments *arguments, World *world, Error *error) {
    Prediction prediction = {0};
    Status status = trained_open(&prediction.trained, arguments->words.items[0],
                                 &arguments->overrides, world, error);
    if (status == STATUS_OK)
        status = predict(&prediction, arguments, error);
    net_free(&prediction.net);
    strings_free(&prediction.files);
    trained_close(&prediction.trained);
    return status;
}

const Command PREDICT_COMMAND = {
    "predict",
    {"CHECKPOINT", "PATH"},
    .repeats_last = true,
    .takes_overrides = true,
    .only_keys = KEYS,
    .flags = {{"logits", NULL, "Add a column for each class's logit."}},
    .summary = "Classifies image files or folders, and prints CSV: path,class,probability.",
    .run = run,
    .alone = true,
};
