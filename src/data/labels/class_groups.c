#include "data/labels/class_groups.h"

#include "base/memory.h"

#include <stdlib.h>

int count_classes(const int *labels, int count) {
    int classes = 0;
    for (int i = 0; i < count; i++)
        classes = max_int(classes, labels[i] + 1);
    return classes;
}

ClassGroups class_groups_create(const int *labels, int count) {
    int classes = count_classes(labels, count);
    int *start = allocate(classes + 2, sizeof *start), *examples = allocate(count, sizeof(int));
    for (int i = 0; i < count; i++)
        start[labels[i] + 2]++;
    for (int c = 0; c < classes; c++)
        start[c + 2] += start[c + 1];
    for (int i = 0; i < count; i++) /* moves start[c + 1] from the class's start to its end */
        examples[start[labels[i] + 1]++] = i;
    return (ClassGroups){classes, start, examples};
}

void class_groups_free(ClassGroups *groups) {
    free(groups->start);
    free(groups->examples);
}
