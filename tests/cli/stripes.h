/* A task that a small net learns in a second, but only to about 85%, so that faults show in top-1:
 * 8×8 grey images of four stripe patterns in heavy noise. */
#pragma once

typedef struct {
    int count, seed;
    double brightness, contrast_loss; /* of the whole set; the loss is a share */
    double brightness_spread;         /* between its images */
} Stripes;

/* Writes the IDX files NAME-images and NAME-labels. */
void stripes_write(const char *name, Stripes stripes);

/* Writes train-images, val-images, a brighter and duller shifted-images, and the config c.yaml. */
void stripes_set_up(void);
