#include "study/report/report.h"
#include "cli/cli.h"

static Status run(const Arguments *arguments, World *world, Error *error) {
    ReportRequest request = {arguments->words, flag_value(arguments, "out"),
                             flag_value(arguments, "no-data") ? NULL : world,
                             &arguments->overrides};
    if (request.out && !*request.out)
        return BAD_INPUT(error, "--out is empty; give it a folder");
    TRY(report_create(&request, error));
    printf("wrote %s/report.html, results.csv and summary.csv\n", report_folder(&request));
    return STATUS_OK;
}

const Command REPORT_COMMAND = {
    "report",
    {"DIR"},
    .repeats_last = true,
    .takes_overrides = true,
    .only_keys = "data.train, data.val, run.threads",
    .flags =
        {{"out", "DIR",
          "Write there. By default into DIR, or for several into `comparison` beside the first."},
         {"no-data", NULL, "Do not score a run's validation set, or show any of its images."},
         FORCE_FLAG},
    .summary = "Writes tables, figures and report.html. It takes a run or a sweep, or compares "
               "several runs.",
    .run = run,
    .alone = true,
};
