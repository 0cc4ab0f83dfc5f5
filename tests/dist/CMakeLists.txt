cohort_test(layout USES dist)
