cohort_test(report USES study)
