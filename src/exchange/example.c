/* The proof that comes with a folder of cohort.save: an input, and the model's output for it. */
#include "base/arena.h"
#include "base/text.h"
#include "core/random.h"
#include "exchange/pretrained.h"
#include "io/files.h"

#include <math.h>

/* Rounding moves a usual net's output by 1e-6 of its largest value. Some nets amplify it, so the
 * tolerance also grows with the effect of a nudge to the input, of about ten float32 roundings. */
static const double TOLERANCE = 1e-4, NUDGE = 1e-6, NUDGES_TOLERATED = 30;

/* Runs example n, whose values are in PyTorch's order. */
static void run(Net *net, const Array *input, int n, double nudge) {
    size_t size = shape_size(net_images(net)->shape), channels = input->shape[1];
    Random random = random_stream(0, "nudge", n, 0);
    for (size_t i = 0; i < size; i++)
        image_of(net, 0)[i] =
            array_get(input, n * size + i % channels * (size / channels) + i / channels) *
            (1 + nudge * random_normal(&random));
    net_forward(net, &(Chunk){.examples = 1});
}

/* The largest difference from the output. A single output is the last of the net's two logits. */
static double distance(Net *net, const Arrays *example, double nudge, real *logits) {
    const Array *output = arrays_find(example, "output");
    Shape out = net_logits(net)->shape;
    size_t pixels = (size_t)out.height * out.width, size = pixels * output->shape[1];
    if (size * output->shape[0] != array_size(output))
        return INFINITY;
    double largest = 0;
    for (int n = 0; n < output->shape[0]; n++) {
        run(net, arrays_find(example, "input"), n, nudge);
        const real *first = logits_of(net, 0) + out.channels - output->shape[1];
        for (size_t i = 0, at = n * size; i < size; i++, at++) {
            double expected = nudge ? logits[at] : array_get(output, at);
            logits[at] = first[i % pixels * out.channels + i / pixels];
            largest = isfinite(logits[at]) ? fmax(largest, fabs(logits[at] - expected)) : INFINITY;
        }
    }
    return largest;
}

static Status compare(const Arrays *example, Model *model, const char *folder, Error *error) {
    NetSettings settings = {NET_INFER, .threads = 1};
    SCOPED(net_free) Net net = {0};
    TRY(kernels_select(&settings.kernels, ISA_AUTO, error));
    TRY(model_build(model, &net, &settings, error));
    TRY(net_allocate(&net, 1, error));
    const Array *output = arrays_find(example, "output");
    real *logits = arena_allocate(array_size(output), sizeof(real));
    double difference = distance(&net, example, 0, logits), scale = 0;
    for (size_t i = 0; i < array_size(output); i++)
        scale = fmax(scale, fabs(array_get(output, i)));
    double excess = difference - TOLERANCE * scale;
    if (excess <= 0 ||
        (isfinite(excess) && excess <= NUDGES_TOLERATED * distance(&net, example, NUDGE, logits)))
        return STATUS_OK;
    return BAD_INPUT(error,
                     "%s: Cohort's output for the example differs from the model's own by %.2g, "
                     "where the largest is %.2g, so net.yaml and the weights are not that model; "
                     "run cohort.save again. To change the net, name an edited copy in model.net",
                     folder, difference, scale);
}

/* With the folder's own net and norm, whatever the user changes afterwards. */
Status pretrained_check_example(Pretrained *pretrained, Error *error) {
    const char *folder = pretrained->path, *path = path_in_folder(folder, "example.safetensors");
    SCOPED(arrays_free) Arrays example = {0};
    TRY(safetensors_read(path, &example, &(json_t *){NULL}, error));
    const Array *input = arrays_find(&example, "input"), *output = arrays_find(&example, "output");
    if (!input || !output || input->rank != 4 || output->rank < 2 || !array_size(input) ||
        output->shape[0] != input->shape[0])
        return BAD_INPUT(error, "%s needs a batch as `input` and `output`; run cohort.save again",
                         path);
    Shape shape = {input->shape[2], input->shape[3], input->shape[1]};
    CheckpointInfo *info = &pretrained->weights.info;
    text_append(&info->config, "model.classes: %d\n", max_int(output->shape[1], 2));
    Config *config = pretrained->stored = arena_allocate(1, sizeof *config);
    TRY(config_parse_trained(config, info->config, folder, NULL, error));
    TRY(pretrained_name_tensors(pretrained, config->model.net, error));
    SCOPED(model_free) Model model = {0};
    TRY(model_declare(&model, &config->model, &config->norm, shape, config->model.classes, error));
    info->input = model_takes_any_size(&model) ? (Shape){.channels = shape.channels} : shape;
    TRY(pretrained_fill(&model, pretrained, error));
    return compare(&example, &model, folder, error);
}
