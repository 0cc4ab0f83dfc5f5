#include "io/checkpoint_format.h"

Status weights_read(Checkpoint *checkpoint, const char *path, Error *error) {
    return weights_read_hdf5(checkpoint, path, error);
}
