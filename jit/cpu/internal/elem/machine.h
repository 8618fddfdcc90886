// The twin of machine.go, and what the derived functions take from Go's package math.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef int i32;
typedef long long i64;
typedef float f32;
typedef double f64;

#define INLINE static inline __attribute__((always_inline, unused))

INLINE u32 Float32bits(f32 x) { return (union { f32 f; u32 u; }){.f = x}.u; }
INLINE u64 Float64bits(f64 x) { return (union { f64 f; u64 u; }){.f = x}.u; }
INLINE f32 Float32frombits(u32 x) { return (union { f32 f; u32 u; }){.u = x}.f; }
INLINE f64 Float64frombits(u64 x) { return (union { f64 f; u64 u; }){.u = x}.f; }
INLINE u8 bit(_Bool b) { return b; }

// An extreme is asked for both ways round, each of which is one instruction. The answers differ only for zeros and NaNs,
// and joining their bits then gives the right one, provided that a maximum is negative only if both are.
#define FLOAT(N, SUFFIX) \
  INLINE f##N Sqrt_f##N(f##N x) { return __builtin_sqrt##SUFFIX(x); } \
  INLINE f##N Floor_f##N(f##N x) { return __builtin_floor##SUFFIX(x); } \
  INLINE f##N Ceil_f##N(f##N x) { return __builtin_ceil##SUFFIX(x); } \
  INLINE f##N Round_f##N(f##N x) { return __builtin_rint##SUFFIX(x); } \
  INLINE f##N Trunc_f##N(f##N x) { return __builtin_trunc##SUFFIX(x); } \
  INLINE f##N MulAddF##N(f##N a, f##N b, f##N c) { return __builtin_fma##SUFFIX(a, b, c); } \
  INLINE f##N WhereF##N(u8 c, f##N a, f##N b) { return c ? a : b; } \
  INLINE f##N Minimum_f##N(f##N a, f##N b) { \
    return Float##N##frombits(Float##N##bits(a < b ? a : b) | Float##N##bits(b < a ? b : a)); \
  } \
  INLINE f##N Maximum_f##N(f##N a, f##N b) { \
    u##N x = Float##N##bits(a > b ? a : b), y = Float##N##bits(b > a ? b : a); \
    return Float##N##frombits((x | y) ^ ((x ^ y) & (u##N)1 << (N - 1))); \
  }
FLOAT(32, f)
FLOAT(64, )

INLINE f32 fused(f32 a, f32 b, f32 c) { return CAN_FUSE ? MulAddF32(a, b, c) : a * b + c; }

#define INTEGER(T) \
  INLINE T WhereInt_##T(u8 c, T a, T b) { return c ? a : b; } \
  INLINE T lastBit_##T(T x) { return 8 * sizeof x - 1; } \
  INLINE T Minimum_##T(T a, T b) { return a < b ? a : b; } \
  INLINE T Maximum_##T(T a, T b) { return a > b ? a : b; }
INTEGER(u8)
INTEGER(i8)
INTEGER(i32)
INTEGER(i64)
