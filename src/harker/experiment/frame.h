#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "harker/experiment/detector.h"

namespace harker {

/// One image, in pixels of 16 or 32 bits. Signed values are held as their unsigned bit patterns,
/// so that one comparison with trusted_limit() finds overloads, markers and negative values.
class Frame {
 public:
  /// Makes room, keeping the memory of earlier frames; the values are left unset.
  template <class Pixel>
  std::span<Pixel> reset(int width, int height) {
    width_ = width;
    height_ = height;
    is_wide_ = sizeof(Pixel) == 4;
    auto& store = std::get<std::vector<Pixel>&>(std::tie(narrow_, wide_));
    store.resize(size() + kPadding);
    return {store.data(), size()};
  }

  int width() const { return width_; }
  int height() const { return height_; }
  size_t size() const { return static_cast<size_t>(width_) * height_; }
  /// Calls the function with a pointer to the pixels, as uint16_t or uint32_t.
  template <class Function>
  decltype(auto) visit(Function&& function) const {
    return is_wide_ ? function(wide_.data()) : function(narrow_.data());
  }
  uint32_t operator[](size_t index) const { return is_wide_ ? wide_[index] : narrow_[index]; }

  /// Scratch space for a reader, which stays with the frame so that it is reused too.
  std::vector<uint8_t>& scratch() { return scratch_; }

  /// This many elements past the last pixel may be read, as vector code does.
  static constexpr size_t kPadding = 128;

 private:
  int width_ = 0, height_ = 0;
  bool is_wide_ = false;
  std::vector<uint16_t> narrow_;
  std::vector<uint32_t> wide_;
  std::vector<uint8_t> scratch_;
};

/// The largest value that counts as measured. The top two 16-bit values are markers.
template <class Pixel>
Pixel trusted_limit(const Panel& panel) {
  constexpr double kLargest = sizeof(Pixel) == 2 ? 65533 : 2147483645;
  return static_cast<Pixel>(std::min(std::max(panel.trusted_max, 0.0), kLargest));
}

/// Calls visit(x, y, index in the frame) for the pixels of an area that lie on its panel.
template <class Visit>
void for_each_pixel(const Rectangle& area, const Panel& panel, size_t frame_width,
                    const Visit& visit) {
  const Rectangle inside = area.within(panel.bounds());
  for (int y = inside.y0; y < inside.y1; ++y) {
    const size_t row = (y + panel.frame_y) * frame_width + panel.frame_x;
    for (int x = inside.x0; x < inside.x1; ++x) visit(x, y, row + x);
  }
}

/// Which pixels of a frame may be used.
class PixelMask {
 public:
  PixelMask() = default;
  /// Every pixel starts usable.
  PixelMask(int width, int height)
      : width_(width), height_(height), usable_(size() + Frame::kPadding, 1) {}

  int width() const { return width_; }
  int height() const { return height_; }
  size_t size() const { return static_cast<size_t>(width_) * height_; }
  /// 1 or 0 for each pixel, by rows, padded as a Frame is.
  const uint8_t* data() const { return usable_.data(); }
  bool usable(size_t index) const { return usable_[index] != 0; }
  void exclude(size_t index) { usable_[index] = 0; }
  /// Returns how many of the pixels were usable.
  size_t exclude(const Rectangle& area) {
    const Rectangle r = area.within({0, 0, width_, height_});
    size_t count = 0;
    for (int y = r.y0; y < r.y1; ++y) {
      const size_t row = static_cast<size_t>(y) * width_;
      for (int x = r.x0; x < r.x1; ++x) count += std::exchange(usable_[row + x], 0);
    }
    return count;
  }

 private:
  int width_ = 0, height_ = 0;
  std::vector<uint8_t> usable_;
};

/// A frame is missing or unreadable. The sweep goes on without it.
struct FrameFault : std::runtime_error {
  enum class Kind : uint8_t { missing, unreadable };
  FrameFault(Kind cause, const std::string& message) : std::runtime_error(message), kind(cause) {}

  Kind kind;
};

/// A frame's pixels, as a Frame holds them, unpacked in order a piece at a time.
class PixelStream {
 public:
  struct Shape {
    int width = 0, height = 0;
    bool is_wide = false;
    /// The most pixels that one call of next() writes.
    size_t longest_piece = 0;
  };

  virtual ~PixelStream() = default;
  virtual Shape shape() const = 0;
  /// Writes the next piece and returns its size in bytes, which is never 0; or throws FrameFault.
  virtual size_t next(uint8_t* pixels) = 0;
};

struct DeviceFrame;

/// A sweep's frames, from files, a simulation or anything else.
class FrameSource {
 public:
  virtual ~FrameSource() = default;
  /// The pixels that the source itself marks as bad, at the size of every frame.
  virtual PixelMask mask() const = 0;
  /// Reads the frame with this number, or throws FrameFault. Many threads may call it at once.
  virtual void read(int number, Frame& frame) const = 0;
  /// Like read(), but starts the frame on its way to a device. By default it is read and copied.
  virtual void send(int number, DeviceFrame& frame) const;
  /// Like read(), but leaves the unpacking to a stream, which uses the scratch space while it
  /// lasts. Null if the frame must be read whole.
  virtual std::unique_ptr<PixelStream> stream(int /*number*/,
                                              std::vector<uint8_t>& /*scratch*/) const {
    return nullptr;
  }
};

}  // namespace harker
