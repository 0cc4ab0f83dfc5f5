/* The small value types that every folder shares. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef COHORT_F64
typedef double real;
#else
typedef float real;
#endif

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))

/* One example's activations, stored [height][width][channels]. A vector is 1 × 1 × features. */
typedef struct {
    int height, width, channels;
} Shape;

/* One number, or [height, width]. All zero if it is not set. */
typedef struct {
    int side, height, width;
} Size;

static inline bool size_is_set(Size size) {
    return size.side || size.height;
}

/* model.task. tasks/task.c has a Task for each. */
typedef enum { TASK_AUTO, TASK_CLASSIFY, TASK_MULTILABEL, TASK_REGRESS, TASK_SEGMENT } TaskKind;

/* Whether an example's label is a value for each output. */
static inline bool task_has_targets(TaskKind task) {
    return task == TASK_MULTILABEL || task == TASK_REGRESS;
}

enum { IGNORED = UINT16_MAX }; /* the label of a pixel that counts in no loss and no score */

/* What an example should be classified as: a map of labels, of which a class number is the 1×1
 * case. Mixup and CutMix blend in a partner's label. */
typedef struct {
    int label, partner_label;
    double partner_share; /* 0 for an unmixed example */
    uint16_t *mask;       /* [height][width], in place of `label`; or NULL */
    int height, width;
    /* [outputs], in place of the labels: a uint8_t for each tag, or a double for each number. */
    const void *values, *partner_values;
    int example; /* its place in the set */
} Target;

/* Lists that own their memory. */
typedef struct {
    double *values;
    int count;
} Numbers;

typedef struct {
    char **items;
    int count;
} Strings;

/* The spellings of choice `index`, separated by spaces with the usual one first, or NULL past the
 * last choice. Each table of choices gives the config parser one of these. */
typedef const char *ChoiceNames(int index);

static inline size_t shape_size(Shape shape) {
    return (size_t)shape.height * shape.width * shape.channels;
}

static inline bool shapes_equal(Shape a, Shape b) {
    return a.height == b.height && a.width == b.width && a.channels == b.channels;
}

static inline int min_int(int a, int b) {
    return a < b ? a : b;
}

static inline int max_int(int a, int b) {
    return a > b ? a : b;
}

static inline int divide_up(int a, int b) {
    return (int)(((int64_t)a + b - 1) / b);
}

/* Where part `part` of `parts` nearly equal ones begins, among `total` items. */
static inline int share_start(int total, int part, int parts) {
    return (int)((int64_t)total * part / parts);
}

/* A few words that a function returns by value: printf("%s", duration_of(seconds).text) */
typedef struct {
    char text[64];
} ShortText;
