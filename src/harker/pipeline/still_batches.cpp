#include "harker/pipeline/still_batches.h"

#include <fmt/format.h>

#include <deque>

#include "harker/formats/batches/batch_file.h"
#include "harker/formats/integrated/saved_run.h"
#include "harker/pipeline/batch_identity.h"

namespace harker {
namespace {

namespace fs = std::filesystem;

constexpr const char* kCalibrationFile = "calibration.batch";
constexpr const char* kOtherRun =
    "these batches were made from other frames or with other options: give those again, or leave "
    "out --resume to start anew";

// A checksum of all that a batch depends on, but for the frames' content. File names count without
// their folders, so that the data may move.
uint64_t fingerprint_of(std::span<const StillSet> sets, const StillOptions& o) {
  std::string text = o.provenance;
  const auto add = [&](const auto&... values) { ((text += fmt::format("{} ", values)), ...); };
  const auto add_vector = [&](const Vec3& v) {
    add(fmt::format("{:.7f} {:.7f} {:.7f}", v.x, v.y, v.z));
  };
  for (const auto& [experiment, source] : sets) {
    const Beam& beam = experiment.beam;
    add(source->count(), beam.wavelength, beam.bandwidth, beam.polarization_fraction,
        static_cast<int>(beam.medium));
    for (int number = 1; number < source->count() + kFramesPerBatch; number += kFramesPerBatch) {
      const StillName name = source->name(std::min(number, source->count()));
      add(plain_name(name.file), name.event);
    }
    for (const Panel& p : experiment.detector.panels) {
      for (const Vec3& v : {p.origin, p.fast, p.slow}) add_vector(v);
      add(p.width, p.height, p.gain, p.gain_is_known, p.pedestal, p.trusted_max);
      for (const Rectangle& r : p.masked) add(r.x0, r.y0, r.x1, r.y1);
    }
  }
  if (o.known.cell) add(o.known.cell->text(), o.known.group.value_or(SpaceGroup()).centring());
  add(o.spots.sigma_strong, o.spots.min_pixels, o.spots.d_min.value_or(0),
      o.spots.d_max.value_or(0), o.find_shadows, o.min_spots, o.max_crystals, o.indexer,
      o.max_cell.value_or(0), o.refines_geometry);
  return checksum_of({reinterpret_cast<const uint8_t*>(text.data()), text.size()});
}

Bytes content_or_nothing(const fs::path& path) {
  Bytes bytes;
  if (std::error_code error; fs::exists(path, error)) read_file(path, bytes);
  return bytes;
}

}  // namespace

bool adopt_saved_polarization(const fs::path& folder, std::span<StillSet> sets,
                              const StillOptions& options) {
  const Bytes bytes = content_or_nothing(folder / kCalibrationFile);
  const auto saved = batch_fingerprint(folder / kCalibrationFile, bytes);
  if (!saved || batch_version(bytes) != 1 || saved == fingerprint_of(sets, options)) return false;
  std::vector<StillSet> as_then(sets.begin(), sets.end());
  for (StillSet& set : as_then) {
    set.experiment.beam.polarization_fraction = Beam().polarization_fraction;
  }
  if (saved != fingerprint_of(as_then, options)) return false;
  std::ranges::move(as_then, sets.begin());
  return true;
}

StillBatches::StillBatches(fs::path folder, std::span<const StillSet> sets,
                           const StillOptions& options, bool resumes, Ranks* ranks)
    : folder_(std::move(folder)), sets_(sets), options_(options), resumes_(resumes), ranks_(ranks) {
  prepare_folder(folder_);
  plan(/*is_complete=*/true);
}

void StillBatches::plan(bool is_complete) {
  batches_.clear();
  for (int32_t set = 0; set < std::ssize(sets_); ++set) {
    for (int first = 1, last = sets_[set].source->count(); first <= last;
         first += kFramesPerBatch) {
      batches_.push_back({set, {first, std::min(first + kFramesPerBatch - 1, last)}});
    }
  }
  if (!is_complete && batches_.back().frames.count() < kFramesPerBatch) batches_.pop_back();
}

std::string batch_file_name(size_t batch) { return fmt::format("{:06}.batch", batch + 1); }

fs::path StillBatches::file_of(size_t batch) const { return folder_ / batch_file_name(batch); }

Bytes StillBatches::saved(size_t batch) const {
  Bytes bytes = content_or_nothing(file_of(batch));
  return batch_fingerprint(file_of(batch), bytes) == origin_ + batch ? bytes : Bytes();
}

Bytes StillBatches::leaders_calibration(const Progress& progress) const {
  const fs::path path = folder_ / kCalibrationFile;
  const uint64_t by_name = fingerprint_of(sets_, options_);
  const uint64_t fingerprint = by_name ^ opening_mark_of(sets_);
  if (resumes_) {
    Bytes bytes = content_or_nothing(path);
    const auto origin = batch_fingerprint(path, bytes);
    if (origin == (batch_version(bytes) == 1 ? by_name : fingerprint)) return bytes;
    if (origin) throw InputError(folder_, kOtherRun);
  }
  std::vector<Calibration> calibrations;
  std::optional<LatticeModel> lattice;
  for (const StillSet& set : sets_) {
    const auto done = static_cast<double>(calibrations.size()),
               all = static_cast<double>(sets_.size());
    const Calibration& own = calibrations.emplace_back(harker::calibrate(
        set, options_, lattice, stage_of(progress, done / all, (done + 1) / all)));
    if (!lattice && own.indexed > 0) lattice = own.lattice;
  }
  for (Calibration& calibration : calibrations) {
    if (lattice && calibration.indexed == 0) calibration.lattice = lattice;
  }
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder_, error)) {
    if (!resumes_ && entry.path().extension() == ".batch") fs::remove(entry.path(), error);
  }
  if (!resumes_) fs::remove(folder_ / kFrameNamesFile, error);
  Bytes bytes = encode_calibrations(std::move(calibrations), fingerprint);
  write_whole(path, as_text(bytes));
  return bytes;
}

const std::vector<Calibration>& StillBatches::calibrate(const Progress& progress) {
  Bytes bytes;
  try {
    if (rank() == 0) bytes = leaders_calibration(progress);
  } catch (const NoResult&) {
    if (ranks_ != nullptr) ranks_->broadcast(bytes);
    throw;
  }
  if (ranks_ != nullptr) ranks_->broadcast(bytes);
  if (bytes.empty()) throw NoResult("no_calibration", "The first process has the reason.");
  origin_ = checksum_of(bytes);
  std::vector<Detector> detectors;
  for (const StillSet& set : sets_) detectors.push_back(set.experiment.detector);
  return calibrations_ = decode_calibrations(bytes, detectors);
}

void StillBatches::process(const Progress& progress) {
  std::deque<StillProcessor> processors;
  for (int32_t set = 0; set < std::ssize(sets_); ++set) {
    processors.emplace_back(sets_[set], set, calibrations_[set], options_);
  }
  const auto is_done = [&](size_t batch) {
    const Bytes bytes = resumes_ ? saved(batch) : Bytes();
    if (bytes.empty()) return false;
    const auto& [set, frames] = batches_[batch];
    const BatchMatch match =
        match_batch(decode_batch(bytes), *sets_[set].source, frames, processors[set]);
    if (match == BatchMatch::other_frames) throw InputError(folder_, kOtherRun);
    return match == BatchMatch::same;
  };
  const auto open = ordered_collect<size_t>(batches_.size(), 1, [&](auto& found, size_t batch) {
    if (batch >= gathered_ && owner_of(batch) == rank() && !is_done(batch)) found.push_back(batch);
  });
  for (size_t batch = gathered_; batch < batches_.size(); ++batch) {
    if (owner_of(batch) != rank() || std::ranges::binary_search(open, batch)) continue;
    resumed_frames_ += batches_[batch].frames.count();
  }
  // One stream of frames through all batches, so that no thread waits at a batch's end.
  const size_t total = open.size() * kFramesPerBatch;
  std::vector<IntegratedStills> in_flight(3 * static_cast<size_t>(thread_count()));
  IntegratedStills growing;
  const auto work = [&](size_t i) {
    const auto& [set, frames] = batches_[open[i / kFramesPerBatch]];
    const int number = frames.first + static_cast<int>(i % kFramesPerBatch);
    if (frames.contains(number)) in_flight[i % in_flight.size()] = processors[set].process(number);
  };
  const auto finish = [&](size_t i) {
    growing.append(std::exchange(in_flight[i % in_flight.size()], {}));
    if (progress) progress(static_cast<double>(i + 1) / static_cast<double>(total));
    if ((i + 1) % kFramesPerBatch != 0) return;
    const size_t batch = open[i / kFramesPerBatch];
    growing.file_mark = file_mark_of(*sets_[batches_[batch].set].source, batches_[batch].frames);
    write_whole(file_of(batch), as_text(encode_batch(std::exchange(growing, {}), origin_ + batch)));
  };
  parallel_stream(total, {}, work, finish, in_flight.size());
}

void StillBatches::gather(const std::function<void(IntegratedStills&&)>& take) {
  const size_t first = std::exchange(gathered_, batches_.size());
  const auto checked = [&](size_t batch, Bytes bytes) {
    if (bytes.empty()) throw InputError(file_of(batch), "it was changed or removed during the run");
    return bytes;
  };
  if (ranks_ == nullptr) {
    std::vector<IntegratedStills> decoded(gathered_ - first);
    parallel_stream(
        decoded.size(), {},
        [&](size_t i) { decoded[i] = decode_batch(checked(first + i, saved(first + i))); },
        [&](size_t i) { take(std::exchange(decoded[i], {})); });
    return;
  }
  // Messages go from the calling thread only.
  for (size_t batch = first; batch < gathered_; ++batch) {
    const int owner = owner_of(batch);
    if (rank() != 0 && owner != rank()) continue;
    const Bytes bytes =
        checked(batch, owner == rank() ? saved(batch) : ranks_->receive_from(owner));
    rank() == 0 ? take(decode_batch(bytes)) : ranks_->send_to_leader(bytes);
  }
}

}  // namespace harker
