/* Short trainings on each kernel set that this CPU runs, in the buffers that a real job plans. */
#include "train/runs.h"

#include <string.h>

static const char *const NETS[] = {
    "model.width=0.75 data.synthetic.size=13 batch.per_device=3",
    "model.arch=resnext50_32x4d 'model.blocks=[1,1,0,0]' data.synthetic.size=33 norm.type=group",
};

static const Outcome *train(const char *net, const char *isa, const char *precision) {
    return run("rm -rf %2$s; " PROGRAM
               " train c.yaml data.val=synthetic data.synthetic.examples=12 "
               "train.steps=2 run.threads=2 %1$s run.dir=%2$s run.isa=%2$s run.precision=%3$s",
               net, isa, precision);
}

static void every_set_trains_like_the_portable_one(void **state) {
    (void)state;
    static const char *const SETS[] = {"avx2", "avx512"};
    static const struct {
        const char *name;
        double tolerance;
    } PRECISIONS[] = {{"fp32", 1e-3}, {"bf16", 0.1}};
    write_tiny_config();
    for (int net = 0; net < COUNT_OF(NETS); net++)
        for (int i = 0; i < COUNT_OF(PRECISIONS); i++) {
            const Outcome *outcome = train(NETS[net], "portable", PRECISIONS[i].name);
            if (outcome->status != 0)
                fail_msg("%s", outcome->err);
            for (int set = 0; set < COUNT_OF(SETS); set++) {
                outcome = train(NETS[net], SETS[set], PRECISIONS[i].name);
                if (outcome->status == 2 && strstr(outcome->err, "this CPU lacks"))
                    continue;
                if (outcome->status != 0)
                    fail_msg("%s", outcome->err);
                double difference = runs_difference(SETS[set], "portable");
                print_message("%s, %s: %.1e\n", SETS[set], PRECISIONS[i].name, difference);
                assert_near(difference, 0, PRECISIONS[i].tolerance);
            }
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {scratch_test(every_set_trains_like_the_portable_one)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
