cohort_folder(models USES core)
