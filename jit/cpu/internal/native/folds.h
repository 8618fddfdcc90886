// The ways in which generated kernels combine the lanes of a block.

#define EACH(count) PRAGMA(omp simd) for (int j = 0; j < count; j++)
#define UNROLLED(count) PRAGMA(GCC unroll 8) for (int j = 0; j < count; j++)

// Fills the last group of a block's terms with some value, in lanes that mean nothing.
#define FILL_GROUP(T, terms, lanes, value) if (n % lanes != 0) { \
  T *last = terms + (n & -lanes), filler = value; \
  EACH(lanes) last[j] = j < (i32)n % lanes ? last[j] : filler; \
}

// Leaves the partial results that lanes.FoldLanes describes, after their first halving. They stay in registers only if
// the loop is unrolled altogether, which is for a block of known length.
#define START_FOLD(...) PARTIALS(16, __VA_ARGS__)
#define PARTIALS(unrolled, T, OP, identity, terms, partials) { \
  T group[16]; \
  FILL_GROUP(T, terms, 16, identity); \
  EACH(16) group[j] = terms[j]; \
  PRAGMA(GCC unroll unrolled) for (i64 i = 16; i < n; i += 16) { EACH(16) group[j] = OP(group[j], terms[i + j]); } \
  EACH(8) (partials)[j] = OP(group[j], group[j + 8]); \
}

#define FOLD(T, OP, identity, terms) ({ \
  T total = identity, p[8]; \
  if (n >= 8) { \
    PARTIALS(1, T, OP, identity, terms, p); \
    EACH(4) p[j] = OP(p[j], p[j + 4]); \
    total = OP(OP(p[0], p[2]), OP(p[1], p[3])); \
  } else { \
    for (i64 i = 0; i < n; i++) total = OP(total, terms[i]); \
  } \
  total; \
})

// A sum is the commonest FOLD. Written in the processor's own vectors, it keeps its partial sums in registers.
#define SUM(T, terms) ({ \
  typedef T vector __attribute__((vector_size(VECTOR_BYTES), may_alias)); \
  enum { LANES = VECTOR_BYTES / sizeof(T), VECTORS = 16 / LANES }; \
  T total = 0; \
  if (n >= 8) { \
    vector sums[VECTORS] = {0}; \
    FILL_GROUP(T, terms, 16, 0); \
    PRAGMA(GCC unroll 4) for (i64 i = 0; i < n; i += 16) { UNROLLED(VECTORS) sums[j] += ((const vector *)(terms + i))[j]; } \
    UNROLLED(VECTORS / 2) sums[j] += sums[j + VECTORS / 2]; \
    UNROLLED(VECTORS / 4) sums[j] += sums[j + VECTORS / 4]; \
    UNROLLED(VECTORS / 8) sums[j] += sums[j + VECTORS / 8]; \
    T last[LANES]; \
    __builtin_memcpy(last, sums, sizeof last); \
    if (LANES == 16) { EACH(8) last[j] += last[j + LANES / 2]; } \
    if (LANES >= 8) { EACH(4) last[j] += last[j + 4 % LANES]; } \
    total = LANES == 2 ? last[0] + last[1] : (last[0] + last[2 % LANES]) + (last[1] + last[3 % LANES]); \
  } else { \
    for (i64 i = 0; i < n; i++) total += terms[i]; \
  } \
  total; \
})

// Finishes eight folds at a time. Each halving takes two vectors to one, with shuffles that are single instructions.
typedef f32 octet __attribute__((vector_size(32), aligned(4), may_alias));
#define COMBINE(OP, a, b) ({ \
  union { octet whole; f32 lanes[8]; } x = {a}, y = {b}; \
  EACH(8) x.lanes[j] = OP(x.lanes[j], y.lanes[j]); \
  x.whole; \
})
#define TO_FOUR(OP, a, b) COMBINE(OP, SHUFFLE(a, b, 0, 1, 2, 3, 8, 9, 10, 11), SHUFFLE(a, b, 4, 5, 6, 7, 12, 13, 14, 15))
#define TO_TWO(OP, a, b) COMBINE(OP, SHUFFLE(a, b, 0, 1, 8, 9, 4, 5, 12, 13), SHUFFLE(a, b, 2, 3, 10, 11, 6, 7, 14, 15))
#define TO_ONE(OP, a, b) COMBINE(OP, SHUFFLE(a, b, 0, 2, 8, 10, 4, 6, 12, 14), SHUFFLE(a, b, 1, 3, 9, 11, 5, 7, 13, 15))
#define FINISH_FOLD(OP, partials, totals) for (i64 i = 0; i < n; i += 8) { \
  const octet *row = (const octet *)(partials) + i; \
  octet a = TO_FOUR(OP, row[0], row[4]), b = TO_FOUR(OP, row[1], row[5]), c = TO_FOUR(OP, row[2], row[6]), d = TO_FOUR(OP, row[3], row[7]); \
  octet first = TO_TWO(OP, a, b), second = TO_TWO(OP, c, d); \
  *(octet *)(totals + i) = TO_ONE(OP, first, second); \
}

// Finds the greatest or least float by three extremes of the bits, each of which takes one instruction. Bits grow with
// the magnitude, on to the NaNs, and the signed ones are the negative floats.
#define EXTREME(name, T, Signed, Bits, TO_BITS, FROM_BITS) \
  INLINE T name(int greatest, Bits infinity, T *terms, i64 n) { \
    enum { LANES = VECTOR_BYTES / sizeof(T) }; \
    const Bits sign = (Bits)1 << (8 * sizeof(T) - 1); \
    Signed positive = -1; \
    Bits negative = 0, smallest = -1; \
    FILL_GROUP(T, terms, LANES, terms[0]); \
    for (i64 i = 0; i < (n + LANES - 1 & -LANES); i++) { \
      Bits bits = TO_BITS(terms[i]); \
      positive = (Signed)bits > positive ? (Signed)bits : positive; \
      negative = bits > negative ? bits : negative; \
      smallest = bits < smallest ? bits : smallest; \
    } \
    if (positive > (Signed)infinity || negative > (sign | infinity)) return FROM_BITS(infinity | infinity >> 1); \
    if (greatest) return FROM_BITS(positive >= 0 ? positive : smallest); \
    return FROM_BITS(negative & sign ? negative : smallest); \
  }
EXTREME(extreme32, f32, i32, u32, Float32bits, Float32frombits)
EXTREME(extreme16, u16, short, u16, , )
