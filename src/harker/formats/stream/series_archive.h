#pragma once

#include <deque>
#include <mutex>

#include "harker/formats/images/stored_frames.h"
#include "harker/formats/images/sweep_header.h"
#include "harker/formats/stream/stream_master.h"

namespace harker {

/// Saves a series' chunks as they came, as an NXmx master with its data files. One thread writes.
/// Any other may read the frames meanwhile, straight from their addresses in the files, and so also
/// if a full disk has kept HDF5 from finishing them.
class SeriesArchive : public std::enable_shared_from_this<SeriesArchive> {
 public:
  /// Writes a first master. The first image gives the size, the type and the compression of all.
  /// No frame is saved that would leave the disk with under `spare_bytes`.
  SeriesArchive(std::filesystem::path folder, SeriesStart start, const PixelChunk& first,
                uint64_t spare_bytes);

  /// What `process` reads from the master, with a scan of all the frames that may come.
  const SweepHeader& header() const { return header_; }

  /// What became of an image. Of two that have one number and other pixels, neither is kept.
  enum class Saved : uint8_t { added, repeated, replaced, voided };
  /// An InputError if the image is unlike the first, or cannot be written.
  Saved save(int number, const PixelChunk& pixels);
  /// Makes the files readable as they stand, should the process be killed.
  void flush();
  /// Ends the master at the newest frame.
  void close();
  void remove_files();

  /// Whether an image of this number was saved, even if it was voided later.
  bool has(int number) const;
  std::unique_ptr<StoredFrames> open() const;

 private:
  class Reader;
  struct Place {
    uint64_t address = 0;
    uint32_t size = 0;
    /// An image in another compression than the first is saved unpacked.
    bool is_plain = false, is_void = false;
  };

  Place place_of(int number) const;
  const Hdf5Writer& data_file_of(int number);
  void write(int number, const PixelChunk& pixels, bool is_void);
  Saved save_again(int number, const PixelChunk& pixels);

  std::filesystem::path folder_;
  SeriesStart start_;
  /// The first image, without its bytes.
  PixelChunk like_;
  uint64_t spare_bytes_;
  SweepHeader header_;
  std::deque<std::pair<std::string, std::shared_ptr<const Hdf5Writer>>> open_files_;

  mutable std::mutex mutex_;
  std::vector<Place> places_;
};

}  // namespace harker
