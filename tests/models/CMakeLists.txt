cohort_test(gradients F64 USES config)
cohort_test(models USES models)
cohort_test(recognise USES exchange)
