/* Changed bytes seldom leave a net that still loads. So most mutations of a text put an extreme number in the
 * place of another, which is what shape rules and kernels must withstand. */
#include <ctype.h>
#include <string.h>

#include "base/checked.h"
#include "tests/support/random.h"

/* NOLINTBEGIN(readability-identifier-naming) */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
/* NOLINTEND(readability-identifier-naming) */

static const char *const extremes[] = {
    "0",
    "0",
    "1",
    "1",
    "2",
    "3",
    "4",
    "5",
    "7",
    "9",
    "16",
    "17",
    "65",
    "-1",
    "-2",
    "-5",
    "1000",
    "65536",
    "2147483647",
    "2147483648",
    "-2147483648",
    "4294967296",
    "4611686018427387904",
    "9223372036854775807",
    "-9223372036854775807",
    "-9223372036854775808",
};

static bool starts_number(const uint8_t *data, size_t at)
{
    return at > 0 && (data[at] == '-' || isdigit(data[at])) && data[at - 1] && strchr(" :,[", data[at - 1]);
}

/* Returns the new size, or 0 if it found no number or no room. */
static size_t replace_number(uint8_t *data, size_t size, size_t max_size, uint64_t *random)
{
    size_t start = 0;
    size_t n_seen = 0;
    for (size_t at = 0; at < size; at++) {
        if (starts_number(data, at) && random_below(random, ++n_seen) == 0)
            start = at;
    }
    size_t end = start + 1;
    while (end < size && (isdigit(data[end]) || data[end] == '.'))
        end++;
    const char *number = extremes[random_below(random, NT_COUNT_OF(extremes))];
    size_t length = strlen(number);
    size_t new_size = size - (end - start) + length;
    if (n_seen == 0 || new_size > max_size)
        return 0;
    memmove(data + start + length, data + end, size - end);
    memcpy(data + start, number, length); /* NOLINT(bugprone-not-null-terminated-result) */
    return new_size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    uint64_t random = seed;
    size_t new_size = random_below(&random, 4) > 0 ? replace_number(data, size, max_size, &random) : 0;
    return new_size > 0 ? new_size : LLVMFuzzerMutate(data, size, max_size);
}
