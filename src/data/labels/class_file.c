/* From a text file to the lines of data.classes. class_list.c says what those mean. */
#include "data/formats/source.h"
#include "data/formats/table.h"
#include "data/labels/class_names.h"

/* A spreadsheet pads a row with separators, and quotes a name that holds one. */
static const char *tidied(char *line) {
    for (size_t length = strlen(line); length;)
        if (strchr(",;\t ", line[length - 1]) || (line[length - 1] == '|' && length > 1))
            line[--length] = '\0';
        else if (length > 2 && strchr(",;\t", line[length - 3]) && text_ends_with(line, "\"\""))
            line[length -= 2] = '\0';
        else
            break;
    line = trim_spaces(line);
    /* One cell has no lone quotes but the outer two. */
    const char *lone =
        *line == '"' ? strchr(arena_keep(text_replace(line + 1, "\"\"", "")), '"') : NULL;
    if (!lone || lone[1] || !text_ends_with(line, "\""))
        return line;
    line[strlen(line) - 1] = '\0';
    return trim_spaces(arena_keep(text_replace(line + 1, "\"\"", "\"")));
}

/* Leaves out comments, and the heading of a single column. In an alphabet, "#" is a class. */
static void keep_classes(Strings *names, const Strings *lines) {
    static const char HEADING[] = "@(@(class|label|category)?([ _])name?(s)|name?(s)|class?(es)|"
                                  "?(pixel?([ _]))value?(s)|label?(s)|categor@(y|ies))?(:)";
    int comments = 0, letters = 0;
    for (int i = 0; i < lines->count; i++) {
        comments += *lines->items[i] == '#';
        letters += *lines->items[i] != '#' && !lines->items[i][1];
    }
    bool is_first = true;
    for (int i = 0; i < lines->count; i++) {
        const char *line = lines->items[i],
                   *below = i + 1 < lines->count ? lines->items[i + 1] : "";
        if (*line == '#' && comments < lines->count && (line[1] || !letters)) {
            const char *header = line + (line[1] == ' ' ? 2 : strchr(",;\t", line[1]) ? 0 : 1);
            if (!names->count && *below != '#' && strpbrk(header, ",;:\t") &&
                class_list_is_header(header, below))
                strings_append(names, header);
            continue;
        }
        if (!is_first || !label_matches(line, HEADING))
            strings_append(names, line);
        is_first = false;
    }
}

Status class_names_read(Strings *names, const char *path, Error *error) {
    char *text = NULL;
    SCOPED(strings_free) Strings lines = {0};
    Status status = table_read_text(path, &text, error);
    arena_keep(text);
    TRY(status);
    for (int number = 1; *text; number++) {
        char *line = text, *end = line + strcspn(line, "\r\n");
        size_t returns = strspn(end, "\r");
        text = end + (end[returns] == '\n' ? returns + 1 : *end != '\0');
        *end = '\0';
        Status fault = text_is_utf8(line)
                           ? refuse_control_bytes(line, error)
                           : BAD_INPUT(error, "it is not UTF-8; save the file in UTF-8");
        if (fault != STATUS_OK)
            return within(arena_text("%s: line %d", path, number), fault, error);
        const char *tidy = tidied(line);
        if (*tidy && strncmp(tidy, "sep=", 4) != 0)
            strings_append(&lines, tidy);
    }
    keep_classes(names, &lines);
    const char *first = names->count ? names->items[0] : "",
               *last = names->count ? names->items[names->count - 1] : "";
    if ((*first == '{' && text_ends_with(last, "}")) ||
        (*first == '[' && !strchr(first, ']') && text_ends_with(last, "]")))
        return BAD_INPUT(
            error,
            "%s: it is JSON; write only the names, one on each line, or a table of ids and names",
            path);
    if (names->count < 2)
        return BAD_INPUT(error, "%s: it has %d name%s; write one on each line", path, names->count,
                         plural(names->count));
    return STATUS_OK;
}
