#include "study/report/report.h"
#include "cli/cli.h"

static Status run(const Arguments *arguments, World *world, Error *error) {
    (void)world;
    const char *dir = arguments->words.items[0];
    TRY(report_write(dir, error));
    printf("wrote %s/report.html, results.csv and summary.csv\n", dir);
    return STATUS_OK;
}

const Command REPORT_COMMAND = {
    "report",
    {"DIR"},
    .summary = "Writes tables, figures and report.html for a run or a sweep, finished or not.",
    .run = run,
    .alone = true,
};
