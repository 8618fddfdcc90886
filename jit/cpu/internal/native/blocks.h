// What generated kernels use besides the elementwise operations.

// The twin of launch in native.go.
struct launch {
  const struct slice { void *data; i64 length, capacity; } *buffers;
  const u64 *scalars;
  void *const *functions;
  void (*host)(void *function, i64 n, void *result, const void *a, const void *b);
  i64 count, boxes[][9];
};

#define EACH_BOX for (i64 b = 0; b < launch->count; b++)

#if defined __AVX512F__
enum { VECTOR_BYTES = 64 };
#elif defined __AVX__
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif

// Compilers heed restrict only on the parameters of a function that they do not inline.
#define KERNEL static __attribute__((noinline)) void

// A loop over lanes, which reports whether some lane was unusual.
#define OUTLINED static __attribute__((noinline)) i32

#define BLOCK(T, name) T name[WIDTH] __attribute__((aligned(64)))

// Lanes are independent, which a compiler cannot prove of a buffer that is updated in place. One vector's arithmetic is
// mostly a chain in which each step waits for the last, so a loop may interleave the instructions of several.
#define PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define VECTORISE(vectors) PRAGMA(clang loop vectorize(assume_safety) interleave_count(vectors))
#else
#define VECTORISE(vectors) PRAGMA(GCC ivdep) PRAGMA(GCC unroll vectors)
#endif
#define VECTOR_LANES(vectors, extent) VECTORISE(vectors) for (i64 i = 0; i < extent; i++)
#define EACH_LANE PRAGMA(GCC unroll 4) for (i64 i = 0; i < n; i++)

// GCC cannot vectorise a choice by a scalar condition that it knows to be made of several.
#define OPAQUE(condition) __asm__("" : "+r"(condition))

// Runs the Go of the kernel's j-th host function.
#define HOST(j, n, result, a, b) launch->host(launch->functions[j], n, result, a, b)

#define FETCH(first) for (i64 i = 0; i < n; i += 64 / sizeof *(first)) __builtin_prefetch((first) + i, 0, 2)

// Rounds some lanes up to whole vectors of elements of some size.
#define PADDED(lanes, size) ((lanes + VECTOR_BYTES / size - 1) & -(VECTOR_BYTES / size))
#define CLEAR_PADDING(array, extent) \
  if (extent != n) for (i64 i = n & -16; i < extent; i += 16) __builtin_memset(array + i, 0, 16 * sizeof *array)

// Copies at least one byte, in pieces that may overlap. Unlike a call of memcpy, it leaves the caller's registers alone.
#define PIECE(size, at) __builtin_memcpy((char *)to + (at), (const char *)from + (at), size)
#define ENDS(size) if (bytes >= size) return PIECE(size, 0), (void)PIECE(size, bytes - size)
static __attribute__((noinline, unused)) void copy(void *to, const void *from, i64 bytes) {
  if (bytes >= 32) {
    for (i64 i = 0; i < bytes - 32; i += 32) { PIECE(32, i); __asm__(""); }
    return (void)PIECE(32, bytes - 32);
  }
  ENDS(16); ENDS(8); ENDS(4); ENDS(2); PIECE(1, 0);
}

// Copies a known number of bytes in pieces that each lie within one vector, and so can come straight from its register.
#define IS_SHORT(bytes) (__builtin_constant_p(bytes) && bytes <= 8 * VECTOR_BYTES)
#define IF_PIECE(size) if (size < VECTOR_BYTES && bytes & size) PIECE(size, bytes & -2 * size)
INLINE void copyRow(void *to, const void *from, i64 bytes) {
  if (!IS_SHORT(bytes)) return copy(to, from, bytes);
  PRAGMA(GCC unroll 8) for (i64 i = 0; i + VECTOR_BYTES <= bytes; i += VECTOR_BYTES) PIECE(VECTOR_BYTES, i);
  IF_PIECE(32); IF_PIECE(16); IF_PIECE(8); IF_PIECE(4); IF_PIECE(2); IF_PIECE(1);
}

// Gives the bytes of a buffer from first on, with zeros for those outside it, in a window if there are any inside.
static __attribute__((noinline, unused)) void *fill(char *window, i64 bytes, const char *buffer, i64 first, i64 limit) {
  static u64 zeros[WIDTH] __attribute__((aligned(64)));
  i64 from = Maximum_i64(-first, 0), to = Minimum_i64(limit - first, bytes);
  if (from >= to) return zeros;
  // A load can take its bytes from a store that is still on its way, but only from one, so whole vectors go as such.
  for (i64 i = 0; i < bytes; i += VECTOR_BYTES) {
    i64 start = Maximum_i64(i, from), end = Minimum_i64(i + VECTOR_BYTES, to);
    if (end - start == VECTOR_BYTES) {
      __builtin_memcpy(window + i, buffer + first + i, VECTOR_BYTES);
    } else {
      __builtin_memset(window + i, 0, VECTOR_BYTES);
      if (start < end) copy(window + start, buffer + first + start, end - start);
    }
  }
  return window;
}

// Does the same for some bytes that are all in the buffer. If it knows how many it calls nothing, since a call anywhere in a
// loop keeps the loop's values out of registers.
INLINE void *pad(char *window, i64 padded, const char *from, i64 bytes) {
  if (!IS_SHORT(bytes)) return fill(window, padded, from, 0, bytes);
  for (i64 i = bytes & -VECTOR_BYTES; i < padded; i += VECTOR_BYTES) __builtin_memset(window + i, 0, VECTOR_BYTES);
  copyRow(window, from, bytes);
  return window;
}

// Points p at some neighbouring elements: in the buffer if all are within the limit, and else in a copy.
#define WINDOW(T, p, buffer, first, isOutside, copying) BLOCK(T, p##_copy); T *p = buffer + first; if (__builtin_expect(isOutside, 0)) p = copying
#define LIMITED(T, p, buffer, first, extent, limit) WINDOW(T, p, buffer, first, first < 0 || first + extent > limit, \
  fill((char *)p##_copy, extent * sizeof(T), (char *)buffer, first * sizeof(T), limit * sizeof(T)))

// Padding may be read from anywhere in a buffer, but is never written there.
#define LENGTH(T, number) (i64)(launch->buffers[number].length / sizeof(T))
#define READ(T, p, buffer, first, extent, number) WINDOW(T, p, buffer, first, extent != n && first + extent > LENGTH(T, number), \
  pad((char *)p##_copy, extent * sizeof(T), (char *)p, n * sizeof(T)))
#define WRITE(T, p, buffer, first, extent) BLOCK(T, p##_copy); T *p = extent == n ? buffer + first : p##_copy
#define WRITTEN(p, buffer, first, extent) if (extent != n) copyRow(buffer + first, p##_copy, n * sizeof *p)

#ifdef __clang__
#define SHUFFLE __builtin_shufflevector
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (i32 __attribute__((vector_size(sizeof(a))))){__VA_ARGS__})
#endif

// Turns some lines of 4-byte elements into columns, in squares of four. The last square either way overlaps the one before.
INLINE void transpose(void *to, i64 toPitch, const void *from, i64 fromPitch, i64 lines, i64 count) {
  typedef f32 quartet __attribute__((vector_size(16), aligned(4), may_alias));
  typedef u32 word __attribute__((may_alias));
  if (lines < 4 || count < 4) {
    for (i64 i = 0; i < lines; i++) for (i64 j = 0; j < count; j++) { ((word *)to)[j * toPitch + i] = ((const word *)from)[i * fromPitch + j]; __asm__(""); }
    return;
  }
  for (i64 down = 0; down < lines; down += 4) for (i64 across = 0; across < count; across += 4) {
    i64 i = Minimum_i64(down, lines - 4), j = Minimum_i64(across, count - 4);
    const word *in = (const word *)from + i * fromPitch + j;
    word *out = (word *)to + j * toPitch + i;
    quartet a = *(const quartet *)in, b = *(const quartet *)(in + fromPitch);
    quartet c = *(const quartet *)(in + 2 * fromPitch), d = *(const quartet *)(in + 3 * fromPitch);
    quartet lowAB = SHUFFLE(a, b, 0, 4, 1, 5), highAB = SHUFFLE(a, b, 2, 6, 3, 7);
    quartet lowCD = SHUFFLE(c, d, 0, 4, 1, 5), highCD = SHUFFLE(c, d, 2, 6, 3, 7);
    *(quartet *)out = SHUFFLE(lowAB, lowCD, 0, 1, 4, 5);
    *(quartet *)(out + toPitch) = SHUFFLE(lowAB, lowCD, 2, 3, 6, 7);
    *(quartet *)(out + 2 * toPitch) = SHUFFLE(highAB, highCD, 0, 1, 4, 5);
    *(quartet *)(out + 3 * toPitch) = SHUFFLE(highAB, highCD, 2, 3, 6, 7);
  }
}

INLINE u8 any(const u8 *conditions, i64 n) {
  u8 found = 0;
  for (i64 i = 0; i < n; i++) found |= conditions[i];
  return found;
}
