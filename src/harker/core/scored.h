#pragma once

#include <algorithm>
#include <functional>
#include <vector>

namespace harker {

template <class T>
struct Scored {
  T value;
  double score = 0;
};

/// Sorts by falling score. Ties keep their order.
template <class T>
void sort_best_first(std::vector<Scored<T>>& items) {
  std::ranges::stable_sort(items, std::greater(), &Scored<T>::score);
}

}  // namespace harker
