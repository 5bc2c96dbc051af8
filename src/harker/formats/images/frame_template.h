#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace harker {

/// The names of numbered frames, such as x_####.cbf.
class FrameTemplate {
 public:
  /// The last run of '#' or '?' in the file's name stands for the number. A name without one is
  /// the only frame, number 1.
  explicit FrameTemplate(const std::filesystem::path& pattern);
  /// The template and the number of each of these frames. Among names that differ only in their
  /// digits, the number is the last run of digits that counts on; it need not be of one width.
  static std::vector<std::pair<FrameTemplate, int>> of_frames(
      const std::vector<std::filesystem::path>& frames);

  bool has_number() const { return digits_ > 0; }
  /// The template with '#', followed by ".gz" or ".bz2" if this frame's file has that.
  std::filesystem::path pattern_like(int number) const;
  /// The template with '#', and without ".gz" or ".bz2".
  std::filesystem::path pattern() const { return before_ + std::string(digits_, '#') + after_; }
  /// The frame's file, or a compressed one if only that exists.
  std::filesystem::path file(int number) const;
  /// The numbers of the frames that exist, in ascending order.
  std::vector<int> numbers_on_disk() const;

 private:
  FrameTemplate(std::string before, size_t digits, std::string after)
      : before_(std::move(before)), digits_(digits), after_(std::move(after)) {}

  std::string before_;
  size_t digits_ = 0;
  std::string after_;
};

}  // namespace harker
