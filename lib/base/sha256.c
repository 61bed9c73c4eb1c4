#include "base/sha256.h"

#include <string.h>

enum {
    ROUNDS = 64,
    LENGTH_SIZE = 8
};

/* The fractions of the cube roots of the first primes. */
static const uint32_t round_constants[ROUNDS] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2
};

nt_sha256 nt_sha256_begin(void)
{
    /* The fractions of their square roots. */
    return (nt_sha256){ .state = { 0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c,
                                   0x1f83d9ab, 0x5be0cd19 } };
}

static uint32_t rotate(uint32_t word, int bits)
{
    return word >> bits | word << (32 - bits);
}

static void expand(const uint8_t *block, uint32_t words[ROUNDS])
{
    for (int i = 0; i < 16; i++, block += 4)
        words[i] = (uint32_t)block[0] << 24 | (uint32_t)block[1] << 16 | (uint32_t)block[2] << 8 | block[3];
    for (int i = 16; i < ROUNDS; i++) {
        uint32_t early = words[i - 15];
        uint32_t late = words[i - 2];
        words[i] = words[i - 16] + (rotate(early, 7) ^ rotate(early, 18) ^ early >> 3) + words[i - 7] +
                   (rotate(late, 17) ^ rotate(late, 19) ^ late >> 10);
    }
}

static void compress(uint32_t state[8], const uint8_t *block)
{
    uint32_t words[ROUNDS];
    expand(block, words);
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
    for (int i = 0; i < ROUNDS; i++) {
        uint32_t choice = (e & f) ^ (~e & g);
        uint32_t majority = (a & b) ^ (a & c) ^ (b & c);
        uint32_t first =
            h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + choice + round_constants[i] + words[i];
        uint32_t second = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + majority;
        h = g;
        g = f;
        f = e;
        e = d + first;
        d = c;
        c = b;
        b = a;
        a = first + second;
    }
    const uint32_t mixed[8] = { a, b, c, d, e, f, g, h };
    for (int i = 0; i < 8; i++)
        state[i] += mixed[i];
}

void nt_sha256_add(nt_sha256 *hash, const void *data, size_t size)
{
    const uint8_t *next = data;
    while (size > 0) {
        size_t used = hash->size % NT_SHA256_BLOCK_SIZE;
        size_t room = NT_SHA256_BLOCK_SIZE - used;
        size_t taken = size < room ? size : room;
        memcpy(hash->pending + used, next, taken);
        if (taken == room)
            compress(hash->state, hash->pending);
        hash->size += taken;
        next += taken;
        size -= taken;
    }
}

nt_digest nt_sha256_finish(nt_sha256 *hash)
{
    uint64_t bits = hash->size * 8;
    nt_sha256_add(hash, &(uint8_t){ 0x80 }, 1);
    while (hash->size % NT_SHA256_BLOCK_SIZE != NT_SHA256_BLOCK_SIZE - LENGTH_SIZE)
        nt_sha256_add(hash, &(uint8_t){ 0 }, 1);
    for (int i = LENGTH_SIZE - 1; i >= 0; i--)
        nt_sha256_add(hash, &(uint8_t){ (uint8_t)(bits >> 8 * i) }, 1);

    nt_digest digest;
    for (int i = 0; i < NT_DIGEST_SIZE; i++)
        digest.bytes[i] = (uint8_t)(hash->state[i / 4] >> (24 - 8 * (i % 4)));
    return digest;
}

nt_digest_text nt_digest_format(const nt_digest *digest)
{
    static const char digits[] = "0123456789abcdef";
    nt_digest_text result = { { 0 } };
    for (size_t i = 0; i < NT_DIGEST_SIZE; i++) {
        result.text[2 * i] = digits[digest->bytes[i] >> 4];
        result.text[2 * i + 1] = digits[digest->bytes[i] & 15];
    }
    return result;
}
