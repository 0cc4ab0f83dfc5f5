/* What the folders above take for granted in every row of the table. */
#include "support/support.h"
#include "tasks/task.h"

#include <string.h>

static void every_task_is_complete(void **state) {
    (void)state;
    for (int i = 0; task_at(i); i++) {
        const Task *task = task_at(i);
        assert_true(task->add_loss && task->loss_weight && task->add_scores &&
                    task->finish_scores && task->predict);
        assert_true(task->class_scores && task->class_count && task->predict_flags &&
                    task->model_name && task->refuses_flag);
        assert_true(task->headline->label && task->training_score->label);
        assert_non_null(task_score(task, "loss"));
        for (const ScoreColumn *column = task->scores; column->field; column++) {
            assert_ptr_equal(task_score(task, column->field), column);
            assert_true(column->title && column->unit);
        }
    }
}

static void every_headline_can_choose_the_best_model(void **state) {
    (void)state;
    for (int i = 0; task_at(i); i++) {
        int found = 0;
        for (int by = 0; by < BEST_BY_COUNT; by++)
            found += strcmp(choice_name(best_by_names, by).text, task_at(i)->headline->field) == 0;
        assert_int_equal(found, 1);
    }
}

static void an_evaluation_has_its_tasks_fields_which_tell_the_task(void **state) {
    (void)state;
    for (int i = 0; task_at(i); i++) {
        Scores scores = {.task = task_at(i), .classes = 2, .loss = 2},
               average = {.task = task_at(i), .loss = 3};
        json_t *json = scores_json(&scores, &average);
        assert_ptr_equal(task_of_scores(json), task_at(i));
        for (const ScoreColumn *column = scores.task->scores; column->field; column++)
            assert_true(json_is_number(json_object_get(json, column->field)));
        assert_near(json_number_value(json_object_get(json, "loss")), 2, 0);
        assert_near(json_number_value(json_object_get(json, "ema_loss")), 3, 0);
        json_decref(json);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_is_complete),
        cmocka_unit_test(every_headline_can_choose_the_best_model),
        cmocka_unit_test(an_evaluation_has_its_tasks_fields_which_tell_the_task),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
