#include <fmt/core.h>

#include <atomic>
#include <map>
#include <mutex>

#include "harker/core/memory.h"
#include "harker/formats/images/frame_template.h"
#include "harker/formats/import/image_formats.h"
#include "harker/formats/import/images.h"
#include "harker/formats/import/mask_file.h"
#include "harker/formats/import/signed_noise.h"

namespace harker {
namespace {

// Decompressing gzip or bzip2 costs more than all else, and many frames are read twice. So
// decompressed files are cached, up to this size and to an eighth of the available memory.
constexpr size_t kMaxCacheBytes = size_t{384} << 20;

// The frames of a sweep that has one file for each.
class FrameSeries : public StoredFrames {
 public:
  // The first readable frame in the range gives the size and the format.
  FrameSeries(FrameTemplate names, const FrameRange& range)
      : names_(std::move(names)), cache_limit_(std::min(kMaxCacheBytes, available_memory() / 8)) {
    std::string first_fault;
    Frame frame;
    const auto opens = [&](int number) {
      try {
        const auto file = names_.file(number);
        const ByteSpan content = content_of(number, frame.scratch());
        format_ = &frame_format_of(file, content);
        may_be_negative_ = format_->read_pixels(file, content, 0, frame).may_be_negative();
        return true;
      } catch (const InputError& error) {
        if (first_fault.empty()) first_fault = error.what();
        return false;
      }
    };
    if (!opens(range.first) && std::ranges::none_of(names_.numbers_on_disk(), [&](int number) {
          return range.contains(number) && opens(number);
        })) {
      throw InputError(names_.pattern(), "no frame can be read: " + first_fault);
    }
    width_ = frame.width();
    height_ = frame.height();
  }

  bool may_be_negative() const override { return may_be_negative_; }
  FrameRange on_disk() const override {
    const std::vector<int> numbers = names_.numbers_on_disk();
    return numbers.empty() ? FrameRange() : FrameRange{numbers.front(), numbers.back()};
  }
  PixelMask mask() const override { return {width_, height_}; }

  void read(int number, Frame& frame) const override {
    try {
      const auto file = names_.file(number);
      const ByteSpan content = content_of(number, frame.scratch());
      frame_format_of(file, content).read_pixels(file, content, lowest(), frame);
      if (frame.width() != width_ || frame.height() != height_) {
        throw InputError(names_.file(number),
                         fmt::format("it has {} x {} pixels, and the other frames {} x {}",
                                     frame.width(), frame.height(), width_, height_));
      }
    } catch (const InputError& error) {
      std::error_code ignored;
      const bool exists = std::filesystem::exists(names_.file(number), ignored);
      throw FrameFault(exists ? FrameFault::Kind::unreadable : FrameFault::Kind::missing,
                       error.what());
    }
  }

  std::unique_ptr<PixelStream> stream(int number, Bytes& scratch) const override {
    if (format_->stream_pixels == nullptr) return nullptr;
    try {
      auto stream =
          format_->stream_pixels(names_.file(number), content_of(number, scratch), lowest());
      if (stream && stream->shape().width == width_ && stream->shape().height == height_) {
        return stream;
      }
      return nullptr;
    } catch (const InputError&) {
      return nullptr;  // read() tells what is wrong
    }
  }

 private:
  // The frame's file, decompressed: from the cache, or in the scratch space.
  ByteSpan content_of(int number, Bytes& scratch) const {
    {
      const std::scoped_lock lock(mutex_);
      if (const auto kept = cache_.find(number); kept != cache_.end()) return kept->second;
    }
    const bool was_compressed = read_file(names_.file(number), scratch);
    if (!was_compressed || scratch.empty()) return scratch;
    if (cache_size_.fetch_add(scratch.size()) + scratch.size() > cache_limit_) return scratch;
    const std::scoped_lock lock(mutex_);
    return cache_.try_emplace(number, std::move(scratch)).first->second;
  }

  FrameTemplate names_;
  const ImageFormat* format_ = nullptr;
  int width_ = 0, height_ = 0;
  bool may_be_negative_ = false;

  mutable std::mutex mutex_;
  mutable std::map<int, Bytes> cache_;
  mutable std::atomic<size_t> cache_size_ = 0;
  size_t cache_limit_;
};

// DIALS may leave out where the panels lie in a frame, which the images' own header then gives.
void place_panels_in_frame(Experiment& experiment, const ImageFormat* stack_format) {
  std::vector<Panel>& panels = experiment.detector.panels;
  const auto is_placed = [](const Panel& p) { return p.frame_x != 0 || p.frame_y != 0; };
  if (panels.size() < 2 || std::ranges::any_of(panels, is_placed)) return;
  const std::filesystem::path& path = experiment.images.path;
  const auto stored = stack_format != nullptr
                          ? stack_format->read_sweep_header(path).front().experiment.detector.panels
                          : std::vector<Panel>();
  if (stored.size() != panels.size()) {
    throw InputError(path,
                     "the model has several panels, and does not say where they lie in a frame");
  }
  for (size_t i = 0; i < panels.size(); ++i) {
    panels[i].frame_x = stored[i].frame_x;
    panels[i].frame_y = stored[i].frame_y;
  }
}

void complete_detector(Experiment& experiment, const ImageFormat* stack_format) {
  place_panels_in_frame(experiment, stack_format);
  if (experiment.images.mask.empty()) return;
  apply_mask_file(experiment.images.mask, experiment.detector);
  experiment.images.mask.clear();
}

}  // namespace

std::unique_ptr<StoredFrames> open_frames(Experiment& experiment) {
  const std::filesystem::path& path = experiment.images.path;
  std::unique_ptr<StoredFrames> frames;
  if (experiment.images.is_stack) {
    const auto [start, format] = IdentifiedFile(path);
    if (format == nullptr || format->open_stack == nullptr) {
      throw InputError(path, "it is damaged, or not a stack of images");
    }
    complete_detector(experiment, format);
    frames = format->open_stack(path);
  } else {
    complete_detector(experiment, nullptr);
    frames = std::make_unique<FrameSeries>(FrameTemplate(path), experiment.scan.frames);
  }
  set_valid_range(*frames, experiment);
  return frames;
}

}  // namespace harker
