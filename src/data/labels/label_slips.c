/* Typed labels that would make a class which nobody meant. Folders are made on purpose, so their
 * names are left alone. */
#include "base/arena.h"
#include "base/memory.h"
#include "base/text.h"
#include "data/labels/class_names.h"
#include "data/labels/labels.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

static const double MOSTLY = 0.8;

#define SAY_IT_IS_A_CLASS "or list the classes in data.classes"

static bool set_has(const Strings *set, const char *text) {
    return bsearch(&text, set->items, set->count, sizeof(char *), compare_texts) != NULL;
}

/* The tags of "rust scab", "rust|scab" or "['rust', 'scab']". */
static Strings split_tags(const char *label) {
    static const char WRAPPING[] = " []{}'\"";
    const char *separators = strpbrk(label, "|;,+") ? "|;,+" : strchr("[{", *label) ? "" : " ";
    Strings tags = {0};
    for (const char *end; *label; label = end + (*end != '\0')) {
        end = label + strcspn(label, separators);
        const char *start = label, *stop = end;
        while (start < stop && strchr(WRAPPING, *start))
            start++;
        while (stop > start && strchr(WRAPPING, stop[-1]))
            stop--;
        char *tag = format_text("%.*s", (int)(stop - start), start);
        if (*tag)
            strings_append(&tags, tag);
        free(tag);
    }
    texts_make_set(&tags);
    return tags;
}

/* One text for a set of tags, less the one at `without`. */
static char *combination(const Strings *tags, int without) {
    char *text = format_text("%s", "");
    for (int i = 0; i < tags->count; i++)
        if (i != without)
            text_append(&text, "%s%s", *text ? "\n" : "", tags->items[i]);
    return text;
}

/* "hot dog" beside "dog" is one class. A label has several tags only if each is also a label by
 * itself, or if it extends another label and either is written as a list or there `are_many`. */
static bool has_several_tags(const char *label, const Strings *combinations, bool are_many) {
    SCOPED(strings_free) Strings tags = split_tags(label);
    bool all_stand_alone = true, extends = false;
    for (int i = 0; i < tags.count; i++) {
        char *rest = combination(&tags, i);
        all_stand_alone &= set_has(combinations, tags.items[i]);
        extends |= set_has(combinations, rest);
        free(rest);
    }
    bool is_list = strpbrk(label, "|;") || *label == '[';
    return tags.count > 1 && (all_stand_alone || (extends && (is_list || are_many)));
}

static Status check_tags(const Labels *labels, Error *error) {
    const Strings *texts = &labels->texts;
    SCOPED(strings_free) Strings combinations = {0}, all_tags = {0};
    for (int t = 0; t < texts->count; t++) {
        SCOPED(strings_free) Strings tags = split_tags(texts->items[t]);
        char *text = combination(&tags, -1);
        strings_append(&combinations, text);
        class_names_append(&all_tags, &tags);
        free(text);
    }
    texts_make_set(&combinations);
    texts_make_set(&all_tags);
    int t = 0;
    while (t < texts->count &&
           !has_several_tags(texts->items[t], &combinations, combinations.count > all_tags.count))
        t++;
    if (t == texts->count)
        return STATUS_OK;
    error_set(error,
              "its label \"%.80s\" in %s looks like several tags, but an image has one class; give "
              "it one, " SAY_IT_IS_A_CLASS " if each combination is a class",
              texts->items[t], labels->source->path);
    return labels_blame(labels, t, error);
}

static int compare_examples(const void *a, const void *b, void *files) {
    char *const *paths = files;
    return strcmp(paths[*(const int *)a], paths[*(const int *)b]);
}

/* Tags also come as a row each. A few such images are only noise in the labels. */
static Status check_rows(const Labels *labels, Error *error) {
    enum { FEW = 2, ONE_IN = 20 };
    const Source *source = labels->source;
    int count = source->files.count, *order = allocate(count, sizeof *order), clashes = 0, last = 0;
    for (int i = 0; i < count; i++)
        order[i] = i;
    if (count)
        qsort_r(order, count, sizeof *order, compare_examples, source->files.items);
    for (int i = 1; i < count; i++)
        if (compare_examples(&order[i - 1], &order[i], source->files.items) == 0 &&
            source->labels[order[i - 1]] != source->labels[order[i]]) {
            clashes++;
            last = order[i];
        }
    free(order);
    if (clashes < FEW || clashes < count / ONE_IN)
        return STATUS_OK;
    error_set(error,
              "it is one of many images that %s lists with several labels, but an image has one "
              "class; keep one row for each, " SAY_IT_IS_A_CLASS " to take each row as an example",
              source->path);
    return source_blame(source, last, error);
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
    error_set(error,
              "its label is \"%s\" in %s, where most are numbers; mend it, " SAY_IT_IS_A_CLASS,
              labels->texts.items[word], labels->source->path);
    return labels_blame(labels, word, error);
}

static int count_letters(const char *text) {
    int letters = 0;
    for (; *text; text++)
        letters += (*text & 0xc0) != 0x80;
    return letters;
}

/* As pandas, R, databases and spreadsheets write it. In an alphabet, "?" is a class. */
static bool marks_missing_value(const char *label, bool is_alphabet) {
    static const char *const MARKERS[] = {"nan",    "-nan", "n/a",  "<na>", "null",
                                          "(null)", "\\N",  "#n/a", "#na",  "#name?"};
    for (int i = 0; i < COUNT_OF(MARKERS); i++)
        if (strcasecmp(label, MARKERS[i]) == 0)
            return true;
    return strcmp(label, "NA") == 0 || (*label == '#' && text_ends_with(label, "!")) ||
           (!is_alphabet && (strcmp(label, "?") == 0 || strcmp(label, "-") == 0));
}

static Status check_missing(const Labels *labels, Error *error) {
    int letters = 0;
    for (int t = 0; t < labels->texts.count; t++)
        letters += count_letters(labels->texts.items[t]) == 1 &&
                   !label_number(labels->texts.items[t], &(double){0});
    for (int t = 0; t < labels->texts.count; t++)
        if (marks_missing_value(labels->texts.items[t], letters > 1)) {
            error_set(error,
                      "its label is \"%s\" in %s, which marks a missing value; label or remove the "
                      "%d image%s with it, " SAY_IT_IS_A_CLASS,
                      labels->texts.items[t], labels->source->path, labels->uses[t],
                      plural(labels->uses[t]));
            return labels_blame(labels, t, error);
        }
    return STATUS_OK;
}

typedef struct {
    char *plain; /* first, so that compare_texts sorts by it */
    char *composed;
    int text;
} Spelling;

/* Takes stray punctuation off both ends, as in "cat." or "**cat**", unless little else is left. */
static void trim_punctuation(char *text) {
    static const char STRAY[] = ".,;:*`\"'";
    size_t start = strspn(text, STRAY), end = strlen(text);
    while (end > start && strchr(STRAY, text[end - 1]))
        end--;
    if (end - start < 2) /* the grades A and A* are two classes */
        return;
    memmove(text, text + start, end - start);
    text[end - start] = '\0';
}

/* In lower case, with one space for whatever parts two words. One letter stays as it is, since "A"
 * and "a" are two classes of an alphabet. */
static char *plain_spelling(const char *composed) {
    char *plain = count_letters(composed) > 1
                      ? (char *)utf8proc_NFKC_Casefold((const uint8_t *)composed)
                      : NULL;
    plain = plain ? plain : format_text("%s", composed);
    trim_punctuation(plain);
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
    int count = labels->texts.count, rare = -1, usual = -1;
    Spelling *spellings = allocate(count, sizeof *spellings);
    for (int t = 0; t < count; t++) {
        char *composed = unicode_normalised(labels->texts.items[t], true);
        spellings[t] = (Spelling){plain_spelling(composed), composed, t};
    }
    qsort(spellings, count, sizeof *spellings, compare_texts);
    for (const Spelling *b = spellings + 1, *a = spellings; b < spellings + count; a = b++)
        if (strcmp(a->plain, b->plain) == 0 && strcmp(a->composed, b->composed) != 0) {
            rare = labels->uses[a->text] <= labels->uses[b->text] ? a->text : b->text;
            usual = a->text + b->text - rare;
        }
    for (int t = 0; t < count; t++) {
        free(spellings[t].plain);
        free(spellings[t].composed);
    }
    free(spellings);
    if (rare < 0)
        return STATUS_OK;
    error_set(
        error,
        "its label is \"%s\" in %s, where others are \"%s\"; spell them alike, " SAY_IT_IS_A_CLASS,
        labels->texts.items[rare], labels->source->path, labels->texts.items[usual]);
    return labels_blame(labels, rare, error);
}

Status labels_check_slips(const Labels *labels, Error *error) {
    if (!labels->source->typed_labels || source_is_as_stored(labels->source))
        return STATUS_OK;
    if (!labels_are_numbers(labels->source)) {
        TRY(check_missing(labels, error));
        TRY(check_tags(labels, error));
        TRY(check_words(labels, error));
        TRY(check_twins(labels, error));
    }
    return check_rows(labels, error);
}
