#include "jobs.h"

/* A save replaces the file, so the old one's second name tells them apart. */
const Outcome *interfere(const char *command, const char *action, int seconds) {
    const Outcome *outcome =
        run("rm -f old.h5; ln run/checkpoint.h5 old.h5 2>/dev/null; %s & job=$!\n"
            "alive() { [ -e /proc/$job/cwd ]; }\n"
            "until [ -e run/checkpoint.h5 ] && ! [ run/checkpoint.h5 -ef old.h5 ]; do\n"
            "    alive || exit 99; sleep 0.02\n"
            "done\n"
            "%s\n"
            "for tick in $(seq %d); do alive || break; sleep 0.05; done\n"
            "if alive; then kill -KILL $job; exit 98; fi\n"
            "wait $job",
            command, action, 20 * seconds);
    if (outcome->status == 99 || outcome->status == 98)
        fail_msg("the job %s `%s`:\n%s", outcome->status == 99 ? "ended before" : "outlived",
                 action, outcome->err);
    return outcome;
}

int saved_step(const char *path) {
    json_t *facts = parse_json(run_expecting(0, "cohort inspect %s --json", path)->out);
    int step = (int)number_in(facts, "step");
    json_decref(facts);
    return step;
}
