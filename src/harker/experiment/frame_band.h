#pragma once

#include <memory>
#include <variant>

#include "harker/experiment/frame.h"

namespace harker {

/// A ring buffer of rows: row y is in slot y & wrap, where wrap + 1 is a power of two. With a wrap
/// of -1 every row has a slot of its own.
template <class T>
struct RowRing {
  T* first = nullptr;
  size_t stride = 0;
  int wrap = -1;

  T* operator[](int y) const { return first + (y & wrap) * stride; }
};

using PixelRows = std::variant<RowRing<const uint16_t>, RowRing<const uint32_t>>;

/// A frame that is read from the top down. If its source can unpack it piece by piece, only a band
/// of rows is held, which stays in the processor's cache. Every method may throw FrameFault.
class FrameBand {
 public:
  /// The band is at least `depth` rows high.
  void open(const FrameSource& source, int number, int depth);
  /// Moves the band down until it ends with the row before this one. It never moves up.
  void reach(int end_row);
  /// Unpacks the remaining rows, since damage there makes the whole frame unreadable.
  void finish();

  /// Calls the function with the RowRing, of const uint16_t or uint32_t, padded as a Frame is.
  template <class Function>
  decltype(auto) visit(Function&& function) const {
    return held_.visit([&]<class Pixel>(const Pixel* pixels) {
      return function(RowRing<const Pixel>{pixels, static_cast<size_t>(held_.width()), wrap_});
    });
  }
  PixelRows rows() const {
    return visit([](const auto& ring) { return PixelRows(ring); });
  }

 private:
  Frame held_;
  std::unique_ptr<PixelStream> stream_;
  std::span<uint8_t> ring_;
  int wrap_ = -1;
  /// A row's size, and how much of the frame is unpacked, in bytes.
  size_t row_size_ = 0, unpacked_ = 0;
};

}  // namespace harker
