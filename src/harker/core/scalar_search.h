// Searches in one variable. Each takes a fixed number of steps, so that its cost is known and its
// result does not depend on a tolerance.
#pragma once

#include <numbers>
#include <utility>

namespace harker {

struct Bracket {
  double low = 0, high = 0;

  double middle() const { return (low + high) / 2; }
};

/// Halves the bracket `steps` times about the point at which `is_above(x)` becomes true.
template <class Predicate>
Bracket bisect(Bracket bracket, int steps, const Predicate& is_above) {
  for (int step = 0; step < steps; ++step) {
    const double middle = bracket.middle();
    (is_above(middle) ? bracket.high : bracket.low) = middle;
  }
  return bracket;
}

/// Golden-section search (Kiefer 1953) for the minimum of a function that has one in the bracket.
/// Returns the best x and its value, which may be of any type that `<` compares.
template <class Function>
auto golden_section(Bracket bracket, int steps, const Function& function) {
  double inner = bracket.low + (std::numbers::phi - 1) * (bracket.high - bracket.low);
  auto best = function(inner);
  for (int step = 0; step < steps; ++step) {
    const double other = bracket.low + bracket.high - inner;
    auto value = function(other);
    if (value < best) {
      (other < inner ? bracket.high : bracket.low) = inner;
      inner = other;
      best = std::move(value);
    } else {
      (other < inner ? bracket.low : bracket.high) = other;
    }
  }
  return std::pair{inner, std::move(best)};
}

}  // namespace harker
