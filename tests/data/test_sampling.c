/* The orders of an epoch, and the held-out part. */
#include "fixtures.h"

#include <stdlib.h>
#include <string.h>

enum { COUNT = 101 };

/* Class 0 has 81 examples, class 1 none, class 2 has 17 and class 3 has 3. */
static Dataset unbalanced(int *labels) {
    for (int i = 0; i < COUNT; i++)
        labels[i] = i % 40 == 1 ? 3 : i % 6 == 0 ? 2 : 0;
    return (Dataset){.count = COUNT, .labels = labels};
}

static void orders_depend_on_seed_and_epoch(void **state) {
    (void)state;
    int labels[COUNT], order[COUNT], other[COUNT];
    Dataset set = unbalanced(labels);
    for (Order kind = 0; order_names(kind); kind++) {
        data_order(order, &set, kind, 2, 1, 1);
        for (int change = 0; change < 3; change++) {
            data_order(other, &set, kind, 2, 1 + (change == 1), 1 + (change == 2));
            assert_int_equal(memcmp(order, other, sizeof order) == 0,
                             !change || kind == ORDER_SEQUENTIAL);
        }
        bool seen[COUNT] = {0};
        for (int i = 0; i < COUNT && kind != ORDER_BALANCED; i++) {
            assert_true(!seen[order[i]] && (kind != ORDER_SEQUENTIAL || order[i] == i));
            seen[order[i]] = true;
        }
    }
}

static void balanced_gives_each_class_an_equal_share(void **state) {
    (void)state;
    int labels[COUNT], order[COUNT], visits[COUNT] = {0}, shares[4] = {0};
    Dataset set = unbalanced(labels);
    data_order(order, &set, ORDER_BALANCED, 0, 0, 0);
    for (int i = 0; i < COUNT; i++)
        visits[order[i]]++, shares[labels[order[i]]]++;
    for (int i = 0; i < COUNT; i++) {
        int fewest = (int[]){0, 0, 1, 11}[labels[i]];
        assert_in_range(shares[labels[i]], 33, 34);
        assert_in_range(visits[i], fewest, fewest + 1);
    }
}

static void by_class_keeps_runs_aligned(void **state) {
    (void)state;
    int labels[COUNT], order[COUNT], changes = 0;
    Dataset set = unbalanced(labels);
    data_order(order, &set, ORDER_BY_CLASS, 4, 0, 0);
    for (int i = 1; i < 80 + 16; i++) {
        assert_int_equal(labels[order[i]], labels[order[i - i % 4]]);
        changes += labels[order[i]] != labels[order[i - 1]];
    }
    assert_true(changes > 2);
}

static void a_share_of_each_class_is_held_out(void **state) {
    (void)state;
    int labels[COUNT], held[4] = {0}, uses[COUNT] = {0};
    unbalanced(labels);
    write_noise_hdf5("a.h5", COUNT, (Shape){2, 2, 1}, SAMPLE_U8, 1, H5P_DEFAULT);
    put_hdf5("a.h5", "labels", H5T_NATIVE_INT, 1, (hsize_t[]){COUNT}, labels, H5P_DEFAULT);
    DataConfig config = {"a.h5", .val_fraction = 0.1, UNNORMALISED};
    const Data *data = &open_data(config)->data;
    for (int i = 0; i < data->train.count; i++)
        uses[data->train.members[i]]++;
    for (int i = 0; i < data->val.count; i++)
        uses[data->val.members[i]]++, held[data->val.labels[i]]++;
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(uses[i], 1);
    assert_memory_equal(held, ((int[]){8, 0, 2, 1}), sizeof held);

    uint32_t fingerprint = data->val.fingerprint;
    data = &open_with(config, (DataRequest){.val = true})->data;
    assert_int_equal(data->train.count, 0);
    assert_int_equal(data->val.fingerprint, fingerprint);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(orders_depend_on_seed_and_epoch),
        cmocka_unit_test(balanced_gives_each_class_an_equal_share),
        cmocka_unit_test(by_class_keeps_runs_aligned),
        scratch_test(a_share_of_each_class_is_held_out),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
