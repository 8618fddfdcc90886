#pragma once

#include <string>

struct Compiled {
  std::string libraries;  // their paths, each on a line; empty if the source did not compile
  std::string log;
};

// Compiles CUDA source with g++, or finds it already compiled. Any number of threads and processes may do so at once.
// Each "#line 1" starts a part that must stand alone and gets a library of its own, since a library's kernels are all
// charged for its shared memory. The macros are options, each after a space.
Compiled compile(const std::string& source, const std::string& name, const std::string& macros = "");
