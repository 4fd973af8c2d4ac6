#include "unit.h"

#include <string.h>

#include "collectors/common/preload/ledger.h"

enum { SITES = 6, PLACES = 3000, PAGES = 200, PAGE = 4096, RESERVED = -1 };

/* A slow reference ledger, which copies every site at each new peak. */
struct plain_books {
    int64_t held[SITES + 1], at_peak[SITES + 1], peak;
};

static void add_sites(struct ledger *ledger)
{
    bool is_new;

    for (uint64_t site = 1; site <= SITES; site++)
        assert_int_equal(ledger_site(ledger, site * 77, &is_new), site);
}

static void check(struct plain_books *plain, const struct ledger *ledger)
{
    int64_t held = 0;

    for (int site = 1; site <= SITES; site++)
        held += plain->held[site];
    if (held > plain->peak) {
        plain->peak = held;
        memcpy(plain->at_peak, plain->held, sizeof plain->held);
    }
    assert_int_equal(ledger->held_bytes, held);
    assert_int_equal(ledger->peak_bytes, plain->peak);
    for (uint32_t site = 1; site <= SITES; site++) {
        assert_int_equal(ledger_totals(ledger, site).held_bytes, plain->held[site]);
        assert_int_equal(ledger_totals(ledger, site).peak_bytes, plain->at_peak[site]);
    }
}

TEST(blocks_agree_with_an_array)
{
    static struct released blocks[PLACES];
    struct plain_books plain = {0};
    struct ledger ledger = {0};

    add_sites(&ledger);
    for (int round = 0; round < 50000; round++) {
        uint64_t place = next_random() % PLACES, address = 16 * (place + 1);
        struct released *block = &blocks[place];

        plain.held[block->site] -= (int64_t)block->size_bytes;
        if (next_random() % 2) {
            *block = (struct released){address, next_random() % 1000,
                                       (uint32_t)(next_random() % SITES) + 1};
            plain.held[block->site] += (int64_t)block->size_bytes;
            assert_true(ledger_hold(&ledger, address, block->size_bytes, block->site));
        } else {
            assert_int_equal(ledger_release(&ledger, address).site, block->site);
            *block = (struct released){0};
        }
        check(&plain, &ledger);
    }
    ledger_free(&ledger);
}

enum operation { MAP, RESERVE, UNMAP, OPEN, CLOSE, OPERATION_COUNT };

static bool apply(struct ledger *ledger, enum operation operation, uint64_t address, uint64_t size,
                  uint32_t site)
{
    struct released released;

    if (operation == UNMAP)
        return ledger_unmap(ledger, address, size, &released);
    return (operation < UNMAP ? ledger_map : ledger_protect)(
        ledger, address, size, operation == MAP || operation == OPEN ? site : 0);
}

TEST(mappings_agree_with_an_array_of_pages)
{
    int owners[PAGES] = {0};
    struct plain_books plain = {0};
    struct ledger ledger = {0};

    add_sites(&ledger);
    for (int round = 0; round < 5000; round++) {
        uint64_t first = next_random() % (PAGES - 30), count = next_random() % 30 + 1, reserved = 0;
        enum operation operation = next_random() % OPERATION_COUNT;
        int site = (int)(next_random() % SITES) + 1;

        for (int *owner = &owners[first]; owner < &owners[first + count]; owner++) {
            const int next[] = {site, RESERVED, 0, *owner == RESERVED ? site : *owner,
                                *owner ? RESERVED : 0};

            reserved += *owner == RESERVED ? PAGE : 0;
            plain.held[MAX(*owner, 0)] -= PAGE;
            *owner = next[operation];
            plain.held[MAX(*owner, 0)] += PAGE;
        }
        assert_int_equal(ledger_reserved_bytes(&ledger, first * PAGE, count * PAGE), reserved);
        assert_true(apply(&ledger, operation, first * PAGE, count * PAGE, (uint32_t)site));
        check(&plain, &ledger);
    }
    ledger_free(&ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(blocks_agree_with_an_array),
        cmocka_unit_test(mappings_agree_with_an_array_of_pages),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
