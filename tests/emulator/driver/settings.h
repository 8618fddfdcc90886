// Settings, which come from the environment.
#pragma once

#include <cstdlib>

#define EXPORT extern "C" __attribute__((visibility("default")))

inline long setting(const char* name, long otherwise) {
  const char* text = getenv(name);
  return text && *text ? atol(text) : otherwise;
}
