#pragma once

#include <span>

#include "harker/pme/pme.h"

namespace harker {

struct PmeFrameReport {
  size_t atoms = 0;
  double net_charge = 0;
  PmeTotals totals;
  /// The latest choice, which may have been made on an earlier frame.
  PmeChoice choice;
  bool is_chosen_here = false;
  std::string device;
};

std::string pme_json(std::span<const PmeFrameReport> frames, const std::vector<std::string>& notes);
/// The results as text for a terminal.
std::string pme_summary(std::span<const PmeFrameReport> frames);

}  // namespace harker
