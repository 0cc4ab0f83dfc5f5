#include "train/experiment.h"

Status experiment_check_data(const Data *data, const CheckpointInfo *info, const char *path,
                             Error *error) {
    bool same_train = data->train.fingerprint == info->train_fingerprint;
    if (same_train && data->val.fingerprint == info->val_fingerprint)
        return STATUS_OK;
    bool blames_val = same_train && data->config->val;
    return BAD_INPUT(error,
                     "%s was made with different data: the images or labels of %s, %s, have "
                     "changed; restore them, or choose another run.dir",
                     path, blames_val ? "data.val" : "data.train",
                     blames_val ? data->config->val : data->config->train);
}
