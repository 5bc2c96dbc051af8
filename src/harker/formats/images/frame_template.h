#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace harker {

/// The names of numbered frames, such as x_####.cbf.
class FrameTemplate {
 public:
  /// The last run of '#' or '?' in the file's name stands for the number. A name without one is
  /// the only frame, number 1.
  explicit FrameTemplate(const std::filesystem::path& pattern);
  /// From one frame's name, whose last run of digits is its number.
  static std::pair<FrameTemplate, int> of_frame(const std::filesystem::path& frame);

  bool has_number() const { return digits_ > 0; }
  /// With '#', and the ending of the compression that this frame has.
  std::filesystem::path pattern_like(int number) const;
  /// With '#', and no ending of a compression.
  std::filesystem::path pattern() const { return before_ + std::string(digits_, '#') + after_; }
  /// The file as named, or a compressed one if only that exists.
  std::filesystem::path file(int number) const;
  /// Of the frames that exist, ascending.
  std::vector<int> numbers_on_disk() const;

 private:
  FrameTemplate(std::string before, size_t digits, std::string after)
      : before_(std::move(before)), digits_(digits), after_(std::move(after)) {}

  std::string before_;
  size_t digits_ = 0;
  std::string after_;
};

}  // namespace harker
