#include "harker/pipeline/sweep_message.h"

#include <cstring>

#include "harker/formats/dials/expt.h"

namespace harker {
namespace {

// Writes values or, given bytes, reads them, so that one list of members serves both ways.
class Message {
 public:
  Message() = default;
  explicit Message(ByteSpan bytes) : rest_(bytes), is_reading_(true) {}

  template <class... Values>
  void operator()(Values&... values) {
    (transfer(values), ...);
  }
  Bytes written() && { return std::move(out_); }

 private:
  void copy(void* data, size_t size) {
    if (size == 0) return;
    if (is_reading_) {
      std::memcpy(data, rest_.first(size).data(), size);
      rest_ = rest_.subspan(size);
    } else {
      out_.insert(out_.end(), static_cast<uint8_t*>(data), static_cast<uint8_t*>(data) + size);
    }
  }

  template <class Value>
  void transfer(Value& value) {
    if constexpr (std::is_trivially_copyable_v<Value>) {
      copy(&value, sizeof value);
    } else if constexpr (requires { value.resize(0); }) {
      size_t size = value.size();
      transfer(size);
      value.resize(size);
      for (auto& item : value) transfer(item);
    } else if constexpr (requires { value.has_value(); }) {
      bool is_there = value.has_value();
      transfer(is_there);
      if (is_there) transfer(value ? *value : value.emplace());
    } else {
      members(value);
    }
  }

  void members(Experiment& experiment) {
    std::string text = is_reading_ ? "" : expt_text({&experiment});
    transfer(text);
    if (is_reading_) experiment = parse_expt("", text).at(0);
    // The file's format rounds or rebuilds these, and the scales must not depend on the ranks.
    (*this)(experiment.beam, experiment.scan.start, experiment.scan.width, experiment.widths);
    if (experiment.crystal) transfer(experiment.crystal->basis);
  }
  void members(Sweep& s) { (*this)(s.experiment, s.reflections, s.composites); }
  void members(std::pair<Experiment, SweepRecord>& pair) { (*this)(pair.first, pair.second); }
  void members(SweepRecord& record) {
    SweepStatistics& s = record.statistics;
    (*this)(record.position, record.lattice, s.shadowed_pixels, s.hot_pixels, s.spots,
            s.spots_by_frame, s.wedges, s.indexing, s.refinement, s.integration, s.why_left_out);
  }
  void members(IndexingReport& r) {
    (*this)(r.spots, r.indexed, r.crystal.basis, r.rmsd, r.indexer, r.reason);
  }
  void members(IntegrationReport& r) {
    (*this)(r.predicted, r.integrated, r.references, r.failures, r.widths, r.rings, r.mosaicities,
            r.is_joint, r.shadow_fractions, r.domain_fractions);
  }
  void members(Warning& w) { (*this)(w.code, w.message); }
  void members(Log::SweepWarning& w) { (*this)(w.warning, w.sweep); }
  void members(Repair& r) { (*this)(r.code, r.sweep, r.quantity, r.before, r.after); }
  void members(SweepOutcome& o) {
    (*this)(o.dataset.sweeps, o.dataset.records, o.dataset.left_out);
    o.log.visit_entries(*this);
  }

  Bytes out_;
  ByteSpan rest_;
  bool is_reading_ = false;
};

}  // namespace

Bytes encode_outcome(SweepOutcome outcome) {
  Message message;
  message(outcome);
  return std::move(message).written();
}

SweepOutcome decode_outcome(ByteSpan bytes) {
  SweepOutcome outcome;
  Message message(bytes);
  message(outcome);
  return outcome;
}

}  // namespace harker
