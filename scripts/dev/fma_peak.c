/* Prints the GFLOP/s of one core on nothing but independent fused multiply-adds, in float32.
 * benchmark.py builds it for the CPU at hand. */
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
enum { LANES = 16 };
#elif defined(__AVX2__)
enum { LANES = 8 };
#else
enum { LANES = 4 };
#endif
enum { CHAINS = 12, ROUNDS = 200000000 };

typedef float Vector __attribute__((vector_size(LANES * sizeof(float))));

int main(void) {
    volatile float opaque = 0.5f;
    Vector chains[CHAINS], half = (Vector){0} + opaque;
    for (int i = 0; i < CHAINS; i++)
        chains[i] = (Vector){0} + opaque;
    clock_t start = clock();
    for (int round = 0; round < ROUNDS; round++) {
#pragma GCC unroll 12
        for (int i = 0; i < CHAINS; i++)
            chains[i] = chains[i] * half + half;
    }
    for (int i = 0; i < CHAINS; i++)
        for (int lane = 0; lane < LANES; lane++)
            opaque = chains[i][lane];
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    printf("%.1f\n", 2e-9 * LANES * CHAINS * ROUNDS / seconds);
    return 0;
}
