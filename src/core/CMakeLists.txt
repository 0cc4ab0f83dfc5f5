cohort_folder(core USES base LINKS PkgConfig::OPENBLAS)

# Strict C11 would not fuse a multiply and an add, nor would a sqrt that sets errno be vectorised.
set(CORE_OPTIONS -ffp-contract=fast -fno-math-errno $<$<NOT:$<BOOL:${COHORT_SANITIZE}>>:-O3>
  CACHE INTERNAL "")
set(NEON -DNEON CACHE INTERNAL "")
if(CMAKE_C_COMPILER_ID STREQUAL GNU) # its first scheduling pass would spill the tile's sums
  set(NEON -DNEON -fno-schedule-insns CACHE INTERNAL "")
endif()
set(NEON_PAIRED ${NEON} -march=armv8.2-a+bf16 -DBF16 -DPAIRS CACHE INTERNAL "")

# Compiles kernels/vector once more, as the table NAME_kernels, with vectors of BYTES bytes.
function(cohort_kernel_set target real name bytes)
  add_library(${target}-${name} OBJECT ${CMAKE_SOURCE_DIR}/src/core/kernels/vector/kernel_set.c)
  target_link_libraries(${target}-${name} PRIVATE ${real})
  target_compile_definitions(${target}-${name} PRIVATE KERNEL_SET=${name}_kernels VECTOR_BYTES=${bytes})
  target_compile_options(${target}-${name} PRIVATE ${CORE_OPTIONS} ${ARGN})
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}-${name}>)
endfunction()

# The same, and for float a second table that stores activations as bf16.
function(cohort_kernel_sets target suffix name bytes)
  cohort_kernel_set(${target} real${suffix} ${name} ${bytes} ${ARGN})
  if(NOT suffix)
    cohort_kernel_set(${target} real ${name}_bf16 ${bytes} -DBF16 ${ARGN})
    target_compile_definitions(${target}-${name} PRIVATE BF16_SET=${name}_bf16_kernels)
  endif()
endfunction()

# Adds the AVX2, AVX-512 and AMX sets to TARGET. Further arguments are compiler options.
function(cohort_x86_kernel_sets target suffix)
  if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    return()
  endif()
  set(avx512 -mavx512f -mavx512dq -mavx512vl -mavx512bw -mfma ${ARGN})
  cohort_kernel_sets(${target} "${suffix}" avx2 32 -mavx2 -mfma ${ARGN})
  cohort_kernel_sets(${target} "${suffix}" avx512 64 ${avx512})
  if(NOT suffix)
    cohort_kernel_set(${target} real avx512_paired 64 ${avx512} -mavx512bf16 -DBF16 -DPAIRS)
    cohort_kernel_set(${target} real amx 64 ${avx512} -mavx512bf16 -DBF16 -DPAIRS -DAMX)
  endif()
endfunction()

foreach(suffix "" -f64)
  target_compile_options(core${suffix} PRIVATE ${CORE_OPTIONS})
  cohort_kernel_sets(core${suffix} "${suffix}" portable 16)
  # Sanitizers would make the long tests far too slow. tests/sanitizers checks copies of these sets.
  cohort_x86_kernel_sets(core${suffix} "${suffix}" -fno-sanitize=all $<$<BOOL:${COHORT_SANITIZE}>:-O3>)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    cohort_kernel_sets(core${suffix} "${suffix}" neon 16 ${NEON})
    if(NOT suffix)
      cohort_kernel_set(core real neon_paired 16 ${NEON_PAIRED})
    endif()
  endif()
endforeach()
