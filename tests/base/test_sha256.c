#include "base/sha256.h"
#include "tests/support/suite.h"

enum {
    LONGEST = 1000
};

/* What Python's hashlib gives for the bytes i % 251, at the sizes where the padding changes. */
static const struct {
    size_t size;
    const char *digest;
} known[] = {
    { 0, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855" },
    { 1, "6e340b9cffb37a989ca544e6bb780a2c78901d3fb33738768511a30617afa01d" },
    { 55, "463eb28e72f82e0a96c0a4cc53690c571281131f672aa229e0d45ae59b598b59" },
    { 56, "da2ae4d6b36748f2a318f23e7ab1dfdf45acdc9d049bd80e59de82a60895f562" },
    { 63, "29af2686fd53374a36b0846694cc342177e428d1647515f078784d69cdb9e488" },
    { 64, "fdeab9acf3710362bd2658cdc9a29e8f9c757fcf9811603a8c447cd1d9151108" },
    { 65, "4bfd2c8b6f1eec7a2afeb48b934ee4b2694182027e6d0fc075074f2fabb31781" },
    { 119, "da18797ed7c3a777f0847f429724a2d8cd5138e6ed2895c3fa1a6d39d18f7ec6" },
    { 120, "f52b23db1fbb6ded89ef42a23ce0c8922c45f25c50b568a93bf1c075420bbb7c" },
    { 1000, "4e4c294b331f7a2099a379bec34b9f9fc03dc46ab465d998f4d683da53487e6d" },
};

START_TEST(the_digest_is_the_same_however_the_bytes_are_split)
{
    uint8_t bytes[LONGEST];
    for (size_t i = 0; i < LONGEST; i++)
        bytes[i] = (uint8_t)(i % 251);
    for (size_t split = 0; split <= known[_i].size; split++) {
        nt_sha256 hash = nt_sha256_begin();
        nt_sha256_add(&hash, bytes, split);
        nt_sha256_add(&hash, NULL, 0);
        nt_sha256_add(&hash, bytes + split, known[_i].size - split);
        nt_digest digest = nt_sha256_finish(&hash);
        nt_digest_text hex = nt_digest_format(&digest);
        ck_assert_str_eq(hex.text, known[_i].digest);
    }
}

Suite *test_suite(void)
{
    TCase *tests = NULL;
    Suite *suite = suite_with_case("sha256", &tests);
    tcase_add_loop_test(tests, the_digest_is_the_same_however_the_bytes_are_split, 0,
                        sizeof known / sizeof known[0]);
    return suite;
}
