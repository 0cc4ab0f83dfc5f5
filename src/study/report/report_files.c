#include "study/report/report_files.h"

#include "base/arena.h"
#include "base/text.h"
#include "io/files.h"
#include "io/outputs.h"

#include <libgen.h>
#include <string.h>
#include <unistd.h>

static bool is_page_or_table(const char *path) {
    FileHead head = file_head(path);
    if (text_ends_with(path, ".html"))
        return file_starts_with(path, PAGE_START) && strstr(head.bytes, "max-width: 1320px");
    head.bytes[strcspn(head.bytes, "\n")] = '\0';
    return strstr(head.bytes, "step_batch,norm_batch,seed,status,") ||
           strstr(head.bytes, "step_batch,norm_batch,stats,count,diverged,");
}

bool folder_has_report(const char *dir) {
    return is_page_or_table(arena_text("%s/report.html", dir)) ||
           is_page_or_table(arena_text("%s/results.csv", dir));
}

/* A figure bears only the mark of what drew it, so it must also lie beside a report. */
static bool is_figure(const char *path) {
    static const char CAIRO[] = "\n%\xb5\xed\xae\xfb\n";
    FileHead head = file_head(path);
    bool is_plot =
        strstr(head.bytes, "<desc>Produced by GNUPLOT") && strstr(head.bytes, "fill=\"#ffffff\"");
    bool is_matrix = strstr(head.bytes, "font-family='Helvetica, Arial, sans-serif'");
    bool is_marked = is_plot || is_matrix || strstr(head.bytes, CAIRO);
    return is_marked && folder_has_report(dirname(arena_text("%s", path)));
}

static bool is_report_file(const char *path) {
    return text_ends_with(path, ".svg") || text_ends_with(path, ".pdf") ? is_figure(path)
                                                                        : is_page_or_table(path);
}

Status report_file_claim(const char *dir, const char *stem, const char *ending, const char *remedy,
                         Error *error) {
    static const OutputKind KIND = {"part of a report", is_report_file};
    return output_claim_own(arena_text("%s/%s.%s", dir, stem, ending), &KIND, remedy, error);
}

bool report_file_drop(const char *path) {
    return is_report_file(path) && unlink(path) == 0;
}
