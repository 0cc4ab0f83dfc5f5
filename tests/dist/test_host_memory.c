/* What a host's ranks share. With an argument, this program is one of those ranks. */
#include "dist/world.h"
#include "support/support.h"

#include <stdio.h>

#define ON_FAKE_HOSTS \
    "env ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=" FAKE_HOSTS " "

static const char *self;

static Status report(Peers *peers, bool one_fails, Error *error) {
    int first = peers->rank, sum = 0;
    TRY(peers_host_broadcast(peers, &first, sizeof first, error));
    void *memory;
    TRY(peers_host_map(peers, &memory, 1 << 20, error));
    peers_host_unmap(peers, memory);
    TRY(peers_host_map(peers, &memory, 1 << 20, error));
    int *numbers = memory;
    if (numbers)
        numbers[peers_host_rank(peers)] += 1 << peers->rank;
    Status status = one_fails && peers->rank == 1 ? FAILED(error, "no") : peers_wait(peers, error);
    for (int i = 0; numbers && i < peers_host_count(peers); i++)
        sum += numbers[i];
    peers_host_unmap(peers, memory);
    printf("rank %d: %d of %d, first %d, sum %d\n", peers->rank, peers_host_rank(peers),
           peers_host_count(peers), first, sum);
    return status;
}

static const char *launch(int status, const char *variables, const char *word) {
    return run_expecting(status, "mpirun -np 4 " ON_FAKE_HOSTS "%s %s %s", variables, self, word)
        ->out;
}

static void a_hosts_ranks_share_memory(void **state) {
    (void)state;
    const char *out = launch(0, "FAKE_HOSTS=0100", "work");
    assert_contains(out, "rank 0: 0 of 3, first 0, sum 13\n");
    assert_contains(out, "rank 1: 0 of 1, first 1, sum 0\n");
    assert_contains(out, "rank 3: 2 of 3, first 0, sum 13\n");
}

static void if_one_rank_finds_no_room_its_whole_host_does_without(void **state) {
    (void)state;
    const char *out = launch(0, "FAKE_HOSTS=0011 FAKE_SMALL_SHM=1", "work");
    assert_contains(out, "rank 0: 0 of 2, first 0, sum 0\n");
    assert_contains(out, "rank 1: 1 of 2, first 0, sum 0\n");
    assert_contains(out, "rank 3: 1 of 2, first 2, sum 12\n");
}

static void a_rank_that_fails_leaves_none_waiting(void **state) {
    (void)state;
    launch(STATUS_FAILED, "FAKE_HOSTS=0011", "fail");
}

int main(int count, char **words) {
    self = words[0];
    if (count > 1) {
        World world = world_start();
        Error error;
        Status own = report(&world.peers, words[1][0] == 'f', &error);
        Status status = peers_finish(&world.peers, own, &error);
        world_stop(&world);
        return status;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hosts_ranks_share_memory),
        cmocka_unit_test(if_one_rank_finds_no_room_its_whole_host_does_without),
        cmocka_unit_test(a_rank_that_fails_leaves_none_waiting),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
