cohort_test(config USES config SOURCES loading.c)
cohort_test(config_input USES config SOURCES loading.c)
cohort_test(config_dump USES config SOURCES loading.c)
cohort_test(config_reference USES config)
