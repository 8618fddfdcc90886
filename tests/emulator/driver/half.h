// Conversions between f32 and the 16-bit floats, rounding to nearest even.
#pragma once

#include <cmath>
#include <cstdint>

inline float widen_f16(uint16_t bits) {
  int exponent = bits >> 10 & 31, fraction = bits & 1023;
  float magnitude = exponent == 0    ? fraction * 0x1p-24f
                    : exponent == 31 ? (fraction ? NAN : INFINITY)
                                     : __builtin_bit_cast(float, (exponent + 112) << 23 | fraction << 13);
  return bits >> 15 ? -magnitude : magnitude;
}

inline uint16_t narrow_f16(float x) {
  if (x != x) return 0x7fff;
  uint32_t sign = std::signbit(x) << 15, bits = __builtin_bit_cast(uint32_t, fabsf(x));
  if (fabsf(x) >= 65520) return sign | 0x7c00;
  if (fabsf(x) < 0x1p-14f) return sign | int(rintf(fabsf(x) * 0x1p24f));
  return sign | ((bits + 0xfff + (bits >> 13 & 1) - (112 << 23)) >> 13);
}

inline float widen_bf16(uint16_t bits) { return __builtin_bit_cast(float, uint32_t(bits) << 16); }

inline uint16_t narrow_bf16(float x) {
  uint32_t bits = __builtin_bit_cast(uint32_t, x);
  return x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}
