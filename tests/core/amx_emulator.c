/* Runs AMX's instructions on a CPU without them, in a handler of SIGILL, so that tests run the
 * object code that ships. It knows the six that Cohort uses, and rounds as floats do, which the
 * hardware need not. Link it in, or preload it. AMX_FAULT=refuse or AMX_FAULT=miscount makes it go
 * wrong. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { SIDE = 16, REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };

static _Thread_local float tiles[8][SIDE][SIDE];
static _Thread_local bool configured;
static bool miscounts;

static void require(bool holds) {
    if (!holds)
        abort();
}

static float half_of(const float *pair, int half) {
    uint32_t bits;
    float value;
    memcpy(&bits, pair, sizeof bits);
    bits = half ? bits & 0xffff0000 : bits << 16;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static void add_product(int c, int a, int b) {
    require(a != b && a != c && b != c);
    for (int i = 0; i < SIDE; i++)
        for (int k = 0; k < 2 * SIDE; k++)
            for (int j = 0; j < SIDE; j++)
                tiles[c][i][j] +=
                    half_of(&tiles[a][i][k / 2], k % 2) * half_of(&tiles[b][k / 2][j], k % 2);
    tiles[c][0][0] += miscounts;
}

/* Only whole tiles are modelled. */
static void configure(const uint8_t *shapes) {
    uint8_t whole[64] = {1};
    for (int tile = 0; tile < 8; tile++) {
        whole[16 + 2 * tile] = sizeof tiles[0][0];
        whole[48 + tile] = SIDE;
    }
    require(memcmp(shapes, whole, sizeof whole) == 0);
    memset(tiles, 0, sizeof tiles);
    configured = true;
}

/* Each is C4, two bytes of VEX, the opcode, ModRM, and for memory perhaps SIB and a displacement.
 */
static void emulate(int signal, siginfo_t *info, void *context) {
    static const int REGISTERS[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                    REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                    REG_R12, REG_R13, REG_R14, REG_R15};
    (void)signal;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const uint8_t *code = info->si_addr;
    require(code[0] == 0xc4 && (code[1] & 31) == 2);
    int prefix = code[2] & 3, opcode = code[3], mode = code[4] >> 6, tile = code[4] >> 3 & 7;
    int base = code[4] & 7, length = 5;
    greg_t stride = 0;
    if (mode < 3 && base == 4) {
        int index = (code[5] >> 3 & 7) + (code[1] & 0x40 ? 0 : 8);
        stride = index == 4 ? 0 : registers[REGISTERS[index]] << (code[5] >> 6);
        base = code[length++] & 7;
    }
    require(mode != 2 && (mode != 1 || code[length++] == 0)); /* r13 needs a displacement of 0 */
    char *memory;
    memcpy(&memory, &registers[REGISTERS[base + (code[1] & 0x20 ? 0 : 8)]], sizeof memory);
    if (opcode == 0x49 && prefix == 0 && mode < 3) { /* ldtilecfg */
        configure((const uint8_t *)memory);
    } else if (opcode == 0x49 && prefix == 0) { /* tilerelease */
        configured = false;
    } else if (configured && opcode == 0x49 && prefix == 3) { /* tilezero */
        memset(tiles[tile], 0, sizeof tiles[tile]);
    } else if (configured && opcode == 0x4b && prefix == 3) { /* tileloadd */
        for (int i = 0; i < SIDE; i++)
            memcpy(tiles[tile][i], memory + i * stride, sizeof tiles[tile][i]);
    } else if (configured && opcode == 0x4b && prefix == 2) { /* tilestored */
        for (int i = 0; i < SIDE; i++)
            memcpy(memory + i * stride, tiles[tile][i], sizeof tiles[tile][i]);
    } else { /* tdpbf16ps */
        require(configured && opcode == 0x5c && prefix == 2);
        add_product(tile, base, ~code[2] >> 3 & 7);
    }
    registers[REG_RIP] += length;
}

/* As on a real CPU, the instructions fault until the process has asked for them. */
long syscall(long number, ...) { // NOLINT(readability-inconsistent-declaration-parameter-name)
    va_list list;
    long given[6];
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        given[i] = va_arg(list, long);
    va_end(list);
    long (*real_syscall)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    long result = real_syscall(number, given[0], given[1], given[2], given[3], given[4], given[5]);
    if (number != SYS_arch_prctl || (int)given[0] != REQUEST_PERMISSION ||
        (int)given[1] != TILE_DATA)
        return result;
    static int requests;
    const char *fault = getenv("AMX_FAULT");
    miscounts = fault && strcmp(fault, "miscount") == 0;
    /* The first request passes even so, as it stands in for the CPU's own flag. */
    if (fault && strcmp(fault, "refuse") == 0 && requests++) {
        errno = EPERM;
        return -1;
    }
    return sigaction(SIGILL, &(struct sigaction){.sa_sigaction = emulate, .sa_flags = SA_SIGINFO},
                     NULL);
}
