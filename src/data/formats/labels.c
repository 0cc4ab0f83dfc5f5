#include "data/formats/labels.h"

#include "core/log.h"
#include "core/memory.h"
#include "io/text.h"

#include <stdlib.h>
#include <string.h>

static const double MOSTLY = 0.8;

/* Takes "3", "3.0", "3,0" and "3e+00" alike. */
static bool parse_number(const char *text, double *number) {
    char copy[32], *end, *comma;
    if (strlen(text) >= sizeof copy || text[strspn(text, "+-0123456789.,eE")])
        return false;
    snprintf(copy, sizeof copy, "%s", text);
    if ((comma = strchr(copy, ',')))
        *comma = '.';
    *number = strtod(copy, &end);
    return !*end;
}

static int compare_caseless(const void *a, const void *b) {
    return strcasecmp(*(char *const *)a, *(char *const *)b);
}

/* A slip of the hand makes a class of its own, which shows as a twin or as a class of one. */
static void collect_names(Source *source, const Strings *texts) {
    int count = texts->count;
    char **sorted = memcpy(allocate(count, sizeof *sorted), texts->items, count * sizeof *sorted);
    const char *twin = NULL, *single = NULL;
    qsort(sorted, count, sizeof *sorted, compare_caseless);
    for (int i = 1; i < count; i++)
        if (strcasecmp(sorted[i - 1], sorted[i]) == 0 && strcmp(sorted[i - 1], sorted[i]) != 0)
            twin = sorted[i];
    qsort(sorted, count, sizeof *sorted, compare_texts);
    for (int i = 0, first = 0; i < count; i++)
        if (i + 1 == count || strcmp(sorted[i], sorted[i + 1]) != 0) {
            strings_append(&source->class_names, sorted[i]);
            single = i == first && !source->validation ? sorted[i] : single;
            first = i + 1;
        }
    if (twin || single)
        notice("%s: the label \"%s\" %s; check its spelling", source->path, twin ? twin : single,
               twin ? "differs from another class's only in letter case" : "has only one image");
    free(sorted);
}

Status labels_from_text(Source *source, const Strings *texts, Error *error) {
    TRY(source_set_count(source, texts->count, error));
    const Strings *names = &source->class_names;
    double label;
    int numbers = 0, word = -1;
    for (int i = texts->count - 1; i >= 0; i--)
        if (parse_number(texts->items[i], &label))
            numbers++;
        else
            word = i;
    if (word >= 0 && numbers >= MOSTLY * texts->count) { /* as with "n/a" or "#REF!" */
        error_set(error,
                  "its label is \"%s\" in %s, where most are numbers; mend it, or give every "
                  "class a name",
                  texts->items[word], source->path);
        return source_blame(source, word, error);
    }
    if (word >= 0)
        collect_names(source, texts);
    for (int i = 0; i < texts->count; i++) {
        if (word >= 0) {
            char **name =
                bsearch(&texts->items[i], names->items, names->count, sizeof *name, compare_texts);
            label = (double)(name - names->items);
        } else {
            parse_number(texts->items[i], &label);
        }
        TRY(source_set_label(source, i, label, error));
    }
    return STATUS_OK;
}
