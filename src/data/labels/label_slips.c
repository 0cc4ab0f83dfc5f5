/* Typed labels that would make a class which nobody meant. Folders are made on purpose, so their
 * names are left alone. */
#include "data/labels/class_names.h"
#include "data/labels/targets.h"

#include <fnmatch.h>
#include <utf8proc.h>

static const double MOSTLY = 0.8;

#define SAY_IT_IS_A_CLASS "or list the classes in data.classes"

static Status refuse(const Labels *labels, int text, const char *cause, Error *error) {
    return BAD_LABEL(labels, text, error, "its label is \"%.80s\" in %s, %s, " SAY_IT_IS_A_CLASS,
                     labels->texts.items[text], labels->source->path, cause);
}

/* One text for a set of tags, less the one at `without`. */
static char *combination(const Strings *tags, int without) {
    char *text = arena_text("%s", "");
    for (int i = 0; i < tags->count; i++)
        if (i != without)
            arena_append(&text, "%s%s", *text ? "\n" : "", tags->items[i]);
    return text;
}

/* "hot dog" beside "dog" is one class. A label has several tags only if each is also a label by
 * itself, or if it extends another label and either is written as a list or the combinations
 * outnumber the tags. */
static Status check_tags(const Labels *labels, Error *error) {
    json_auto_t *combinations = json_object(), *all_tags = json_object(); /* two sets */
    Strings *tags = arena_allocate(labels->texts.count, sizeof *tags);
    for (int t = 0; t < labels->texts.count; t++) {
        const char *text = labels->texts.items[t];
        tags[t] = tags_split(text, tag_separators(&(Strings){labels->texts.items + t, 1}, true));
        json_object_set_nocheck(combinations, combination(&tags[t], -1), json_true());
        for (int i = 0; i < tags[t].count; i++)
            json_object_set_nocheck(all_tags, tags[t].items[i], json_true());
    }
    bool are_many = json_object_size(combinations) > json_object_size(all_tags);
    for (int t = 0; t < labels->texts.count; t++) {
        bool is_list = strpbrk(labels->texts.items[t], "|;") || *labels->texts.items[t] == '[';
        bool all_stand_alone = true, extends = false;
        for (int i = 0; i < tags[t].count; i++) {
            all_stand_alone &= json_object_get(combinations, tags[t].items[i]) != NULL;
            extends |= json_object_get(combinations, combination(&tags[t], i)) != NULL;
        }
        if (tags[t].count > 1 && (all_stand_alone || (extends && (is_list || are_many))))
            return refuse(labels, t,
                          "which looks like several tags, but an image has one class; give it one, "
                          "set model.task=multilabel",
                          error);
    }
    return STATUS_OK;
}

static int compare_examples(const void *a, const void *b, void *files) {
    char *const *paths = files;
    return strcmp(paths[*(const int *)a], paths[*(const int *)b]);
}

/* Tags also come as a row each. A few such images are only noise in the labels. */
static Status check_rows(const Labels *labels, Error *error) {
    enum { FEW = 2, ONE_IN = 20 };
    const Source *source = labels->source;
    int count = source->files.count, clashes = 0, last = 0;
    int *order = arena_allocate(count, sizeof *order);
    for (int i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_examples, source->files.items);
    for (int i = 1; i < count; i++)
        if (compare_examples(&order[i - 1], &order[i], source->files.items) == 0 &&
            source->labels[order[i - 1]] != source->labels[order[i]]) {
            clashes++;
            last = order[i];
        }
    if (clashes < FEW || clashes < count / ONE_IN)
        return STATUS_OK;
    return BAD_EXAMPLE(
        source, last, error,
        "it is one of many images that %s lists with several labels, but an image has one "
        "class; keep one row for each, set model.task=multilabel, " SAY_IT_IS_A_CLASS
        " to take each row as an example",
        source->path);
}

/* A word among numbers is more likely a slip than a class. */
static Status check_words(const Labels *labels, Error *error) {
    int numbers = 0, word = 0;
    for (int t = 0; t < labels->texts.count; t++)
        if (label_number(labels->texts.items[t], &(double){0}))
            numbers += labels->uses[t];
        else
            word = t;
    if (numbers < MOSTLY * labels->source->count)
        return STATUS_OK;
    return refuse(labels, word, "where most are numbers; mend it", error);
}

static int count_letters(const char *text) {
    int letters = 0;
    for (; *text; text++)
        letters += (*text & 0xc0) != 0x80;
    return letters;
}

/* As pandas, R, databases and spreadsheets write it. In an alphabet, "?" is a class. */
static Status check_missing(const Labels *labels, Error *error) {
    static const char MARKERS[] =
        "@(?(-)nan|?(#)n/a|<na>|null|[(]null[)]|[\\\\]N|#na|#name[?]|#*!)";
    char *const *texts = labels->texts.items;
    int letters = 0;
    for (int t = 0; t < labels->texts.count; t++)
        letters += count_letters(texts[t]) == 1 && !label_number(texts[t], &(double){0});
    for (int t = 0; t < labels->texts.count; t++)
        if (label_matches(texts[t], MARKERS) ||
            fnmatch(letters > 1 ? "NA" : "@(NA|[?-])", texts[t], FNM_EXTMATCH) == 0)
            return refuse(
                labels, t,
                arena_text("which marks a missing value; label or remove the %d image%s with it",
                           labels->uses[t], plural(labels->uses[t])),
                error);
    return STATUS_OK;
}

/* In lower case, with one space for whatever parts two words. One letter stays as it is, since "A"
 * and "a" are two classes of an alphabet. */
static char *plain_spelling(const char *composed) {
    static const char STRAY[] = ".,;:*`\"'"; /* at either end, as in "cat." or "**cat**" */
    char *plain = count_letters(composed) > 1
                      ? (char *)utf8proc_NFKC_Casefold((const uint8_t *)composed)
                      : NULL;
    plain = plain ? arena_keep(plain) : arena_text("%s", composed);
    size_t start = strspn(plain, STRAY), end = strlen(plain);
    while (end > start && strchr(STRAY, plain[end - 1]))
        end--;
    if (end - start > 1) /* the grades A and A* are two classes */
        plain = arena_text("%.*s", (int)(end - start), plain + start);
    char *to = plain;
    for (const char *at = plain; *at;) {
        size_t gap = at == plain ? 0 : strspn(at, " _-");
        bool parts_words = gap && at[gap];
        *to++ = (char)(parts_words ? ' ' : *at);
        at += parts_words ? gap : 1;
    }
    *to = '\0';
    return plain;
}

static Status check_twins(const Labels *labels, Error *error) {
    char *const *texts = labels->texts.items;
    json_auto_t *seen = json_object(); /* a text of each plain spelling */
    for (int t = 0; t < labels->texts.count; t++) {
        const char *composed = arena_keep(unicode_normalised(texts[t], true));
        int twin = name_index_add(seen, plain_spelling(composed), t);
        int rare = labels->uses[twin] <= labels->uses[t] ? twin : t;
        if (strcmp(arena_keep(unicode_normalised(texts[twin], true)), composed) != 0)
            return refuse(
                labels, rare,
                arena_text("where others are \"%s\"; spell them alike", texts[twin + t - rare]),
                error);
    }
    return STATUS_OK;
}

Status labels_check_slips(const Labels *labels, Error *error) {
    if (!labels->source->typed_labels || source_is_as_stored(labels->source))
        return STATUS_OK;
    size_t mark = arena_mark(); /* there may be very many labels */
    bool is_refused = labels->source->config->task == TASK_MULTILABEL
                          ? check_missing(labels, error) || check_twins(labels, error)
                          : (!labels->are_numbers &&
                             (check_missing(labels, error) || check_tags(labels, error) ||
                              check_words(labels, error) || check_twins(labels, error))) ||
                                check_rows(labels, error);
    arena_release(mark);
    return is_refused ? STATUS_BAD_INPUT : STATUS_OK;
}
