#pragma once
#include <cstdlib>
namespace harker {
inline double tune(const char* n, double v) {
  const char* t = std::getenv(n);
  return t ? std::atof(t) : v;
}
}  // namespace harker
