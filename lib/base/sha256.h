/* SHA-256, as FIPS 180-4 defines it. */
#ifndef NT_BASE_SHA256_H
#define NT_BASE_SHA256_H

#include <stddef.h>
#include <stdint.h>

enum {
    NT_DIGEST_SIZE = 32,
    NT_SHA256_BLOCK_SIZE = 64
};

typedef struct nt_digest {
    uint8_t bytes[NT_DIGEST_SIZE];
} nt_digest;

typedef struct nt_digest_text {
    char text[2 * NT_DIGEST_SIZE + 1];
} nt_digest_text;

typedef struct nt_sha256 {
    uint32_t state[8];
    uint64_t size;
    uint8_t pending[NT_SHA256_BLOCK_SIZE];
} nt_sha256;

nt_sha256 nt_sha256_begin(void);

/* `data` may be NULL if `size` is 0. */
void nt_sha256_add(nt_sha256 *hash, const void *data, size_t size);

nt_digest nt_sha256_finish(nt_sha256 *hash);

/* In lowercase hexadecimal. */
nt_digest_text nt_digest_format(const nt_digest *digest);

#endif
