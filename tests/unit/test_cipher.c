/* The encryption between a rank and the gatherer. */
#include "unit.h"

#include "base/array.h"
#include "remote/handshake.h"

struct connection {
    struct cipher rank, gatherer;
};

static bool connect_with(struct connection *connection, uint8_t key_of_rank)
{
    struct rendezvous of_gatherer = {.key = {1}}, of_rank = {.key = {key_of_rank}};
    struct handshake rank, gatherer;
    struct rank_greeting greeting;
    struct signature proof, expected;
    struct session_keys rank_keys, gatherer_keys;

    REQUIRE(handshake_begin(&rank) && handshake_begin(&gatherer) &&
            handshake_greet(&rank, &of_rank, gatherer.own, &greeting, &expected, &rank_keys));
    if (!handshake_accept(&gatherer, &of_gatherer, &greeting, &proof, &gatherer_keys))
        return false;
    assert_true(crypto_signatures_match(proof, expected));
    cipher_init(&connection->rank, &rank_keys);
    cipher_init(&connection->gatherer, &gatherer_keys);
    return true;
}

static void disconnect(struct connection *connection)
{
    cipher_free(&connection->rank);
    cipher_free(&connection->gatherer);
}

TEST(a_rank_with_another_key_is_refused)
{
    struct connection connection;

    assert_false(connect_with(&connection, 2));
}

TEST(a_stream_arrives_whole_however_it_is_cut)
{
    static uint8_t bytes[3 * MAX_MESSAGE_BYTES + 5];
    struct connection connection;
    struct buffer plain = {0};
    const struct buffer *sent = &connection.rank.unsent;

    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)next_random();
    REQUIRE(connect_with(&connection, 1));
    cipher_encrypt(&connection.rank, bytes, sizeof bytes);
    cipher_end(&connection.rank);
    for (size_t done = 0, size; done < sent->size; done += size) {
        size = 1 + next_random() % 40;
        size = MIN(size, sent->size - done);
        assert_false(connection.gatherer.has_ended);
        assert_true(cipher_decrypt(&connection.gatherer, sent->bytes + done, size, &plain));
    }
    assert_true(connection.gatherer.has_ended);
    assert_int_equal(plain.size, sizeof bytes);
    assert_memory_equal(plain.bytes, bytes, sizeof bytes);
    buffer_free(&plain);
    disconnect(&connection);
}

TEST(no_changed_byte_goes_unnoticed)
{
    for (size_t at = 0, size = 1; at < size; at++) {
        struct connection connection;
        struct buffer plain = {0}, *sent = &connection.rank.unsent;

        REQUIRE(connect_with(&connection, 1));
        cipher_encrypt(&connection.rank, "first", 5);
        cipher_end(&connection.rank);
        size = sent->size;
        sent->bytes[at] ^= 1;
        cipher_decrypt(&connection.gatherer, sent->bytes, size, &plain);
        assert_false(connection.gatherer.has_ended);
        assert_true(plain.size == 0 || strcmp(buffer_text(&plain), "first") == 0);
        buffer_free(&plain);
        disconnect(&connection);
    }
}

TEST(a_stream_serves_only_its_own_connection_and_direction)
{
    struct connection first, second;
    struct buffer plain = {0};
    const struct buffer *sent = &first.rank.unsent;

    REQUIRE(connect_with(&first, 1) && connect_with(&second, 1));
    cipher_encrypt(&first.rank, "report", 6);
    assert_false(cipher_decrypt(&second.gatherer, sent->bytes, sent->size, &plain));
    assert_false(cipher_decrypt(&first.rank, sent->bytes, sent->size, &plain));
    assert_int_equal(plain.size, 0);
    buffer_free(&plain);
    disconnect(&first);
    disconnect(&second);
}

/* The fingerprint must be the same on every host. The expected value is from Python's hashlib. */
TEST(a_fingerprint_is_the_start_of_blake2b)
{
    assert_int_equal(crypto_fingerprint("kymoprof", 8), INT64_C(5599805093476956833));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rank_with_another_key_is_refused),
        cmocka_unit_test(a_stream_arrives_whole_however_it_is_cut),
        cmocka_unit_test(no_changed_byte_goes_unnoticed),
        cmocka_unit_test(a_stream_serves_only_its_own_connection_and_direction),
        cmocka_unit_test(a_fingerprint_is_the_start_of_blake2b),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
