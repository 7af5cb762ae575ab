#pragma once

/* Little-endian encoding with sticky failure: encode or decode a whole value, then test `failed`
 * once. Reading past the end gives zeros. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zero-initialised it grows on the heap; made by writer_fixed() it never allocates. */
struct writer {
    uint8_t *data;
    size_t size, capacity;
    bool fixed, failed;
};

struct reader {
    const uint8_t *data;
    size_t left;
    bool failed;
};

static inline struct writer writer_fixed(void *buffer, size_t capacity)
{
    return (struct writer){.data = buffer, .capacity = capacity, .fixed = true};
}

static inline struct reader reader_over(const void *data, size_t size)
{
    return (struct reader){.data = data, .left = size};
}

void writer_clear(struct writer *writer);

/* Appends size zero bytes and returns them, or NULL on failure. */
uint8_t *write_zeros(struct writer *writer, size_t size);
void write_bytes(struct writer *writer, const void *data, size_t size);
void write_u8(struct writer *writer, uint8_t value);
void write_u16(struct writer *writer, uint16_t value);
void write_u32(struct writer *writer, uint32_t value);
void write_u64(struct writer *writer, uint64_t value);
/* A 16-bit length, then the text without its NUL. */
void write_string(struct writer *writer, const char *text);

/* Consumes size bytes and returns them in place, or NULL on failure. */
const uint8_t *read_span(struct reader *reader, size_t size);
void read_bytes(struct reader *reader, void *out, size_t size);
uint8_t read_u8(struct reader *reader);
uint16_t read_u16(struct reader *reader);
uint32_t read_u32(struct reader *reader);
uint64_t read_u64(struct reader *reader);
/* Fails on text that does not fit or holds a NUL. Always terminates out. */
void read_string(struct reader *reader, char *out, size_t capacity);
