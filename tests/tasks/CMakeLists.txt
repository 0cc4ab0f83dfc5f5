cohort_test(tasks USES tasks)
