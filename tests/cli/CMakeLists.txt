cohort_test(sweep)
