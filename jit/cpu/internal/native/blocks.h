// What generated kernels use besides the elementwise operations.

// The twin of launch in native.go.
struct launch {
  i64 box[6];
  const struct slice { void *data; i64 length, capacity; } *buffers;
  const u64 *scalars;
  void *const *functions;
  void (*host)(void *function, i64 n, void *result, const void *a, const void *b);
};

#define BLOCK(T, name) T name[WIDTH] __attribute__((aligned(64)))

// Lanes are independent, which a compiler cannot prove of a buffer that is updated in place. One vector's arithmetic is
// mostly a chain in which each step waits for the last, so a loop may interleave the instructions of several.
#define PRAGMA(text) _Pragma(#text)
#ifdef __clang__
#define VECTORISE(vectors) PRAGMA(clang loop vectorize(assume_safety) interleave_count(vectors))
#else
#define VECTORISE(vectors) PRAGMA(GCC ivdep) PRAGMA(GCC unroll vectors)
#endif
#define VECTOR_LANES(vectors) VECTORISE(vectors) for (i64 i = 0; i < n; i++)
#define EACH_LANE PRAGMA(GCC unroll 4) for (i64 i = 0; i < n; i++)

// Runs the Go of the kernel's j-th host function.
#define HOST(j, n, result, a, b) launch->host(launch->functions[j], n, result, a, b)

// Points p at n neighbouring elements: in the buffer if all are within the limit, and else in a copy padded with zeros.
#define WINDOW(T, p, buffer, first, limit) \
  BLOCK(T, p##_copy); \
  const T *p = buffer + first; \
  if (first < 0 || first + n > limit) { \
    i64 from = Maximum_i64(-(first), 0), to = Minimum_i64(limit - (first), n); \
    __builtin_memset(p##_copy, 0, n * sizeof(T)); \
    if (from < to) __builtin_memcpy(p##_copy + from, p + from, (to - from) * sizeof(T)); \
    p = p##_copy; \
  }

// Combines a block in the order that lanes.FoldLanes describes.
#define COMBINE(OP, into, from, count) PRAGMA(omp simd) for (int j = 0; j < count; j++) into[j] = OP(into[j], (from)[j])
#define FOLD(T, OP, identity, terms) ({ \
  T total = identity; \
  i64 i = 0; \
  if (n >= 16) { \
    T p[16]; \
    PRAGMA(omp simd) for (int j = 0; j < 16; j++) p[j] = terms[j]; \
    for (i = 16; i + 16 <= n; i += 16) { COMBINE(OP, p, terms + i, 16); } \
    COMBINE(OP, p, p + 8, 8); \
    COMBINE(OP, p, p + 4, 4); \
    total = OP(OP(p[0], p[2]), OP(p[1], p[3])); \
  } \
  for (; i < n; i++) total = OP(total, terms[i]); \
  total; \
})

INLINE u8 any(const u8 *conditions, i64 n) {
  u8 found = 0;
  for (i64 i = 0; i < n; i++) found |= conditions[i];
  return found;
}
