cohort_test(tasks USES tasks)
cohort_test(scores USES tasks)
cohort_test(targets)
