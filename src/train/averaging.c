/* How much each example counts in a step's loss. With w the weights of the counted labels:
 *
 *   loss.average_over=step     Σw·loss / Σw, over the whole step batch
 *   loss.average_over=device   that ratio for each device's micro-batch, then the mean of those
 *
 * The first can divide once, after backward. The second cannot, nor can a loss with a Dice term,
 * which is averaged over images. Those look at the step's labels beforehand. */
#include "train/trainer.h"

#include "base/temporary.h"

/* Σw of each of this rank's micro-batches. */
static double *weigh_devices(Trainer *trainer, int per_device) {
    const Layout *layout = &trainer->layout;
    double *weights = allocate(layout->examples / per_device, sizeof *weights);
    for (int i = 0; i < layout->chunk_count; i++) {
        Error unused; /* it recurs when the chunk is loaded */
        if (loader_take_targets(&trainer->loader, trainer->step, i, &unused) != STATUS_OK)
            continue;
        for (int n = 0; n < layout->chunks[i].examples; n++)
            weights[(layout->chunks[i].first + n) / per_device] +=
                trainer->task->loss_weight(&trainer->loss, trainer->loader.current.targets[n]);
    }
    return weights;
}

bool trainer_share_out_loss(Trainer *trainer) {
    const Config *config = trainer->job->config;
    const BatchConfig *batch = &config->batch;
    int examples = trainer->layout.examples, per_device = trainer->layout.per_device;
    double mean = 1.0 / step_batch(batch);
    bool by_device = config->loss.average_over == AVERAGE_OVER_DEVICE;
    if (!by_device && config->loss.dice == 0) {
        for (int i = 0; i < examples; i++)
            trainer->factors[i] = (LossFactors){.cross_entropy = 1, .gradient = mean};
        return false;
    }
    TEMPORARY double *weights = weigh_devices(trainer, per_device);
    double whole = 0;
    for (int i = 0; i < examples / per_device; i++)
        whole += weights[i];
    Peers *peers = &trainer->job->world->peers, *device = trainer_group(trainer, DEVICE_GROUP);
    if (!by_device)
        peers->sum(peers, &whole, 1);
    else if (device)
        device->sum(device, weights, batch->accumulate);
    for (int i = 0; i < examples; i++) {
        double divisor =
            by_device ? weights[i / per_device] * batch->devices * batch->accumulate : whole;
        trainer->factors[i] =
            (LossFactors){divisor ? 1 / divisor : 0, config->loss.dice * mean, mean};
    }
    return true;
}
