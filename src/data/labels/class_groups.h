#pragma once

int count_classes(const int *labels, int count); /* the largest label, plus one */

/* Examples sorted by class, each class in its old order: class c has
 * examples[start[c]] to examples[start[c + 1] − 1]. */
typedef struct {
    int classes;
    int *start, *examples;
} ClassGroups;

ClassGroups class_groups_create(const int *labels, int count);
void class_groups_free(ClassGroups *groups);
