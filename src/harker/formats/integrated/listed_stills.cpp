#include "harker/formats/integrated/listed_stills.h"

#include <fmt/core.h>

#include "harker/core/error.h"

namespace harker {

int ListedFrames::add(const std::string& file, std::string event, int number_in_run,
                      const std::string& master) {
  if (files_.empty() || files_.back() != std::pair(file, master)) files_.emplace_back(file, master);
  frames_.push_back({files_.size() - 1, std::move(event), number_in_run});
  return count();
}

StillName ListedFrames::name(int number) const {
  const Entry& entry = frames_.at(number - 1);
  return {files_[entry.file].first, entry.event};
}

std::optional<StillName> ListedFrames::master_name(int number) const {
  const Entry& entry = frames_.at(number - 1);
  const std::string& master = files_[entry.file].second;
  if (master.empty()) return std::nullopt;
  return StillName{master, fmt::format("//{}", entry.number_in_run - 1)};
}

int ListedFrames::number_in_run(int number) const {
  const int own = frames_.at(number - 1).number_in_run;
  if (own != kUnknown) return own == kFromName ? StillSource::number_in_run(number) : own;
  throw InputError(fmt::format(
      "the input does not say which frame of its run {} was: choose frames by file and event, in a "
      "--conditions file",
      name(number).file.string()));
}

void ListedFrames::read(int number, Frame& /*frame*/) const {
  throw FrameFault(FrameFault::Kind::unreadable, name(number).file.string() + " is only listed");
}

void ListedStills::add(StillCrystal crystal, char centring, Beam beam) {
  // As in integration, no reflection is trusted where polarization leaves less of it.
  constexpr double kMinPolarization = 0.05;
  if (beam.wavelength < kLongestElectronWavelength) beam.probe = Probe::electron;
  beam.polarization_fraction = polarization.value_or(beam.polarization_fraction);
  crystal.s0 = beam.s0();
  for (StillObservation& o : crystal.observations) {
    const Vec3 ray = (crystal.s0 + crystal.basis * o.hkl().real()).unit();
    o.correction = static_cast<float>(1 / beam.polarization_factor(ray));
  }
  std::erase_if(crystal.observations,
                [](const StillObservation& o) { return !(o.correction * kMinPolarization < 1); });
  crystal.observations.shrink_to_fit();
  crystal.rocking.size = 0;
  crystals.push_back(std::move(crystal));
  centrings.push_back(centring);
}

std::optional<StillObservation> observation_of(const Miller& hkl, double counts, double variance,
                                               const Pixels& at) {
  // Sigmas from the background's scatter may leave nothing over once the counts are taken out.
  constexpr double kMinBackgroundPart = 0.05, kMaxCounts = 1e15;
  const bool fits =
      std::max({std::abs(hkl.h), std::abs(hkl.k), std::abs(hkl.l)}) < Miller::kIndexLimit / 2;
  if (!fits || hkl.is_origin() || !(variance > 0) || !(std::abs(counts) + variance < kMaxCounts)) {
    return std::nullopt;
  }
  StillObservation o{.x = static_cast<float>(at.x),
                     .y = static_cast<float>(at.y),
                     .counts = static_cast<float>(counts),
                     .background_variance = static_cast<float>(std::max(
                         variance - std::max(counts, 0.0), kMinBackgroundPart * variance))};
  o.set_hkl(hkl);
  return o;
}

}  // namespace harker
