/* MPI_Ireduce and MPI_Iallreduce, as Open MPI does them for Cohort. SimGrid's own would send the
 * whole buffer to every rank, and charge nothing for that.
 *
 * This is Rabenseifner's method. In each round, a rank swaps half of its range with a partner, and
 * sums the half that it keeps. Then the rounds are retraced, to gather the sums. As in Open MPI, a
 * sum moves on only during MPI_Test or MPI_Waitany, and its work is done by the rank's own core.
 * MPI_Ireduce is taken to stay within a host, and MPI_Iallreduce to go between hosts by TCP. */
#include "base/memory.h"
#include "simulation.h"

#include <mpi.h>
#include <simgrid/engine.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SUMS = 32, MOST_ROUNDS = 64, EVERY_RANK = -1, TAGS = 1 << 15 };
enum { INCOMING, OUTGOING, DIRECTIONS };

typedef struct {
    int first, count;
} Range;

typedef struct {
    int partner;
    Range ranges[DIRECTIONS]; /* a count of -1: no message */
    bool adds;
} Round;

typedef struct {
    bool is_used, is_between_hosts;
    MPI_Comm communicator;
    int tag, round, round_count;
    Round rounds[MOST_ROUNDS];
    real *values, *scratch;
} Sum;

static Sum sums[MOST_SUMS];
static MPI_Request messages[MOST_SUMS * DIRECTIONS];

WRAP(MPI_Ireduce);
WRAP(MPI_Iallreduce);
WRAP(MPI_Test);
WRAP(MPI_Waitany);

static void add_round(Sum *sum, int partner, Range incoming, Range outgoing, bool adds) {
    if (sum->is_between_hosts) /* a long message waits for the receiver's word */
        sum->rounds[sum->round_count++] = (Round){.partner = partner};
    sum->rounds[sum->round_count++] = (Round){partner, {incoming, outgoing}, adds};
}

static void plan(Sum *sum, Range range, int distance, int root) {
    int rank, ranks;
    MPI_Comm_rank(sum->communicator, &rank);
    MPI_Comm_size(sum->communicator, &ranks);
    xbt_assert((ranks & (ranks - 1)) == 0, "hosts, and a host's ranks, must be a power of two");
    if (distance == ranks)
        return;
    int place = root == EVERY_RANK ? rank : rank ^ root, partner = rank ^ distance;
    Range low = {range.first, range.count / 2}, none = {0, -1};
    Range high = {low.first + low.count, range.count - low.count};
    Range kept = place & distance ? high : low, given = place & distance ? low : high;
    add_round(sum, partner, kept, given, true);
    plan(sum, kept, 2 * distance, root);
    if (root == EVERY_RANK)
        add_round(sum, partner, given, kept, false);
    else if (place < 2 * distance)
        add_round(sum, partner, place < distance ? given : none, place < distance ? none : kept,
                  false);
}

static double bytes_of(Range range) {
    return (double)max_int(range.count, 0) * sizeof(real);
}

static MPI_Request *messages_of(const Sum *sum) {
    return &messages[(sum - sums) * DIRECTIONS];
}

static bool is_under_way(const Sum *sum) {
    return sum->round < sum->round_count;
}

static void start_round(Sum *sum) {
    const Round *round = &sum->rounds[sum->round];
    Range in = round->ranges[INCOMING], out = round->ranges[OUTGOING];
    MPI_Datatype type = sizeof(real) == sizeof(float) ? MPI_FLOAT : MPI_DOUBLE;
    if (in.count >= 0)
        MPI_Irecv(round->adds ? sum->scratch : sum->values + in.first, in.count, type,
                  round->partner, sum->tag, sum->communicator, &messages_of(sum)[INCOMING]);
    if (sum->is_between_hosts)
        spend(costs.send * bytes_of(out));
    if (out.count >= 0)
        MPI_Isend(sum->values + out.first, out.count, type, round->partner, sum->tag,
                  sum->communicator, &messages_of(sum)[OUTGOING]);
}

static bool round_has_arrived(const Sum *sum) {
    int has_arrived = true;
    for (int i = 0; i < DIRECTIONS && has_arrived; i++)
        if (messages_of(sum)[i] != MPI_REQUEST_NULL)
            real_MPI_Test(&messages_of(sum)[i], &has_arrived, MPI_STATUS_IGNORE);
    return has_arrived;
}

static void finish_round(Sum *sum) {
    const Round *round = &sum->rounds[sum->round++];
    Range in = round->ranges[INCOMING];
    spend(bytes_of(in) *
          ((sum->is_between_hosts ? costs.receive : costs.copy) + round->adds * costs.sum));
    for (int i = 0; round->adds && !is_replaying && i < in.count; i++)
        sum->values[in.first + i] += sum->scratch[i];
}

static void move_all_on(void) {
    for (Sum *sum = sums; sum < sums + MOST_SUMS; sum++)
        while (is_under_way(sum) && round_has_arrived(sum)) {
            finish_round(sum);
            if (is_under_way(sum))
                start_round(sum);
        }
}

bool sums_are_under_way(void) {
    for (int i = 0; i < MOST_SUMS; i++)
        if (sums[i].is_used)
            return true;
    return false;
}

/* SimGrid copies nothing to or from this memory, and gives all ranks the same pages. */
static real *memory_for_replay(int count) {
    static real *memory;
    static int capacity;
    if (count > capacity) /* the first bucket is the largest */
        memory = SMPI_SHARED_MALLOC((capacity = count) * sizeof(real));
    return memory;
}

static int start(const void *from, void *to, int count, int root, MPI_Comm communicator, int tag,
                 MPI_Request *request) {
    Sum *sum = sums;
    while (sum->is_used)
        xbt_assert(++sum < sums + MOST_SUMS, "too many sums are under way");
    *sum = (Sum){true, root == EVERY_RANK, communicator, .tag = tag % TAGS};
    sum->scratch =
        is_replaying ? memory_for_replay(count) : allocate(2 * (size_t)count, sizeof(real));
    sum->values = is_replaying ? sum->scratch : to ? to : sum->scratch + count;
    if (from != MPI_IN_PLACE) {
        spend(costs.copy * count * sizeof(real));
        if (!is_replaying)
            memcpy(sum->values, from, count * sizeof(real));
    }
    plan(sum, (Range){0, count}, 1, root);
    if (is_under_way(sum))
        start_round(sum);
    *request = (MPI_Request)sum;
    return MPI_SUCCESS;
}

int wrapped_MPI_Ireduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op operation,
                        int root, MPI_Comm communicator, MPI_Request *request) {
    (void)type, (void)operation;
    static int calls;
    return start(from, to, count, root, communicator, calls++, request);
}

int wrapped_MPI_Iallreduce(const void *from, void *to, int count, MPI_Datatype type,
                           MPI_Op operation, MPI_Comm communicator, MPI_Request *request) {
    (void)type, (void)operation;
    static int calls;
    return start(from, to, count, EVERY_RANK, communicator, calls++, request);
}

static bool free_if_done(MPI_Request *request) {
    Sum *sum = (Sum *)*request;
    if (is_under_way(sum))
        return false;
    if (!is_replaying)
        free(sum->scratch);
    sum->is_used = false;
    *request = MPI_REQUEST_NULL;
    return true;
}

int wrapped_MPI_Test(MPI_Request *request, int *is_done, MPI_Status *status) {
    (void)status;
    static double last = -1; /* a second look at the same moment would find nothing new */
    if (last != simgrid_get_clock())
        move_all_on();
    last = simgrid_get_clock();
    *is_done = free_if_done(request);
    return MPI_SUCCESS;
}

int wrapped_MPI_Waitany(int count, MPI_Request *requests, int *index, MPI_Status *status) {
    while (sums_are_under_way()) {
        move_all_on();
        for (*index = 0; *index < count; ++*index)
            if (requests[*index] != MPI_REQUEST_NULL && free_if_done(&requests[*index]))
                return MPI_SUCCESS;
        real_MPI_Waitany(COUNT_OF(messages), messages, index, status);
    }
    *index = MPI_UNDEFINED;
    return MPI_SUCCESS;
}
