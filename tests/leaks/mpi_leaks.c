/* Linked into the sanitized programs, so that LeakSanitizer checks real jobs without blaming them
 * for what MPI never frees. It takes the place of two MPI calls, by MPI's profiling interface. */
#include <mpi.h>

/* As <sanitizer/lsan_interface.h> has them, which not every compiler brings.
 * NOLINTBEGIN(bugprone-reserved-identifier) */
void __lsan_disable(void);
void __lsan_enable(void);
void __lsan_do_leak_check(void);
const char *__lsan_default_suppressions(void);
const char *__lsan_default_options(void);

/* What MPI's own threads allocate. */
const char *__lsan_default_suppressions(void) {
    return "leak:libmpi\nleak:libopen-pal\nleak:libopen-rte\nleak:libpmix\nleak:libevent\n"
           "leak:libhwloc\nleak:/mca_\nleak:/pmix_mca_\n";
}

/* LeakSanitizer now and then crashes on the thread-local storage of MPI's modules, if it tracks
 * that. */
const char *__lsan_default_options(void) {
    return "print_suppressions=0:intercept_tls_get_addr=0";
}
/* NOLINTEND(bugprone-reserved-identifier) */

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided) {
    __lsan_disable();
    int result = PMPI_Init_thread(argc, argv, required, provided);
    __lsan_enable();
    return result;
}

/* Cohort has freed everything by now, and MPI has not yet unloaded the modules that hold its own.
 */
int MPI_Finalize(void) {
    __lsan_do_leak_check();
    return PMPI_Finalize();
}
