/* The words that lists usually have as headings, and as the names of splits. */
#include "data/formats/list/list.h"

#include <ctype.h>
#include <fnmatch.h>

const char *const PATH_HEADINGS[] = {"path",  "filepath",  "imagepath", "file", "filename",
                                     "image", "imagename", "img",       NULL};
const char *const ID_HEADINGS[] = {"imageid", "imgid", "imgname", "fileid", "id", NULL};
const char *const LABEL_HEADINGS[] = {"label",    "labels", "class", "classname",
                                      "category", "target", NULL};
const char *const TAG_HEADINGS[] = {"tags", "tag", "labels", "classes", "findinglabels", NULL};
const char *const MASK_HEADINGS[] = {"mask", "masks", "maskpath", "maskfile", "maskname", NULL};
const char *const SPLIT_HEADINGS[] = {"split", "subset",   "partition", "*split",  "splitname",
                                      "isval", "isvalid*", "istrain*",  "istest*", NULL};
/* The wider unit comes first, as a patient may have several lesions. */
#define ID "?(id|uid|no|nr|num|number|name|code)"
const char *const GROUP_HEADINGS[] = {
    "patient" ID, "subject" ID, "participant" ID, "person" ID,           "speakerid",
    "userid",     "group" ID,   "case" ID,        "study?(instance)" ID, "lesion@(id|no)",
    "slide" ID,   "video" ID,   "sceneid",        "sequence" ID,         "seriesid",
    NULL};
const char *const VAGUE_GROUP_HEADINGS[] = {"subject", "person",   "group", "case",
                                            "study",   "sequence", NULL};
const char *const TRAINING_WORDS[] = {"train",      "training",    "train*set",
                                      "train*data", "train[0-9]*", NULL};
const char *const HELD_OUT_WORDS[] = {
    "val",      "valid",     "validation", "test",        "testing", "dev",
    "eval",     "holdout",   "publictest", "privatetest", "val*set", "test*set",
    "val*data", "test*data", "val[0-9]*",  "test[0-9]*",  NULL};

static bool is_spelt(const char *cell, const char *word) {
    char plain[32];
    size_t length = 0;
    for (; *cell && length + 1 < sizeof plain; cell++)
        if (!strchr(" _-", *cell))
            plain[length++] = (char)tolower((unsigned char)*cell);
    plain[length] = '\0';
    /* Every cell of a long list comes here, and the first letter rules most words out. */
    return !*cell && (*word == '*' || *word == *plain) && fnmatch(word, plain, FNM_EXTMATCH) == 0;
}

int find_word(const Strings *row, const char *const *words) {
    for (; *words; words++)
        for (int i = 0; i < row->count; i++)
            if (is_spelt(row->items[i], *words))
                return i;
    return -1;
}

bool is_any_word(const char *cell, const char *const *words) {
    return find_word(&(Strings){(char **)&cell, 1}, words) == 0;
}

int list_binary_value(const char *cell) {
    if (strcasecmp(cell, "true") == 0 || strcasecmp(cell, "false") == 0)
        return tolower((unsigned char)*cell) == 't';
    double number = 0;
    return *cell && !(label_number(cell, &number) && (number == 0 || number == 1)) ? -1
                                                                                   : (int)number;
}
