/* The words that lists usually have as headings, and as the names of splits. */
#pragma once

#include "data/labels/class_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

/* Each word is a pattern, as in the shell. Earlier words are preferred. */
#define PATH_HEADINGS "path filepath imagepath file filename image imagename img"
#define ID_HEADINGS "imageid imgid imgname fileid id"
#define LABEL_HEADINGS "label labels class classname category target"
#define TAG_HEADINGS "tags tag labels classes findinglabels"
#define MASK_HEADINGS "mask masks maskpath maskfile maskname"
#define SPLIT_HEADINGS "split subset partition *split splitname isval isvalid* istrain* istest*"
#define VAGUE_GROUP_HEADINGS "subject person group case study sequence"
#define TRAINING_WORDS "train training train*set train*data train[0-9]*"
#define HELD_OUT_WORDS                                                                            \
    "val valid validation test testing dev eval holdout publictest privatetest val*set test*set " \
    "val*data test*data val[0-9]* test[0-9]*"
/* The wider unit comes first, as a patient may have several lesions. */
#define ID "?(id|uid|no|nr|num|number|name|code) "
#define GROUP_HEADINGS                                                                           \
    "patient" ID "subject" ID "participant" ID "person" ID "speakerid userid group" ID "case" ID \
    "study?(instance)" ID "lesion@(id|no) slide" ID "video" ID "sceneid sequence" ID "seriesid"

/* The first of the words that a cell spells, ignoring case, spaces, _ and -; or NULL. */
static inline const char *word_in(const char *cell, const char *words) {
    char plain[32], word[64];
    size_t length = 0;
    for (; *cell && length + 1 < sizeof plain; cell++)
        if (!strchr(" _-", *cell))
            plain[length++] = (char)tolower((unsigned char)*cell);
    plain[length] = '\0';
    /* Every cell of a long list comes here, and the first letter rules most words out. */
    for (; *words && !*cell; words += strcspn(words, " "), words += *words == ' ')
        if ((*words == '*' || *words == *plain) && sscanf(words, "%63s", word) == 1 &&
            fnmatch(word, plain, FNM_EXTMATCH) == 0)
            return words;
    return NULL;
}

/* The column with the earliest of these words, or −1. */
static inline int find_word(const Strings *row, const char *words) {
    int column = -1;
    for (int i = 0; i < row->count; i++) {
        const char *word = word_in(row->items[i], words);
        if (word && (column < 0 || word < word_in(row->items[column], words)))
            column = i;
    }
    return column;
}

/* A one-hot cell as spreadsheets and pandas write it: 1 or 0, or −1 if it is something else. */
static inline int binary_value(const char *cell) {
    double number = 0;
    if (!*cell || label_number(cell, &number))
        return number == 0 || number == 1 ? (int)number : -1;
    return word_in(cell, "true yes") ? 1 : word_in(cell, "false no") ? 0 : -1;
}
