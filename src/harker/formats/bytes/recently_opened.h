#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <vector>

namespace harker {

/// A cache of the most recently used of thousands of files. Many threads may use it at once.
template <class Key, class File>
class RecentlyOpened {
 public:
  /// Returns the open file with this key, or else calls open() and passes on what that throws.
  template <class Open>
  std::shared_ptr<File> get(const Key& key, const Open& open) {
    const std::scoped_lock lock(mutex_);
    auto entry = std::ranges::find(entries_, key, &Entry::first);
    if (entry == entries_.end()) entry = entries_.emplace(entry, key, open());
    std::rotate(entries_.begin(), entry, entry + 1);
    if (entries_.size() > kMaxOpenFiles) entries_.pop_back();
    return entries_.front().second;
  }

 private:
  using Entry = std::pair<Key, std::shared_ptr<File>>;
  static constexpr size_t kMaxOpenFiles = 4;

  std::mutex mutex_;
  std::vector<Entry> entries_;
};

}  // namespace harker
