// The short way through long sweeps that turn out to be plain.
#include "harker/core/side_by_side.h"
#include "harker/index/blank_frames.h"
#include "harker/pipeline/run.h"
#include "harker/spots/wedges.h"

namespace harker {
namespace {

bool is_one_clear_lattice(const SweepReport& sweep) {
  const auto& found = sweep.indexing;
  return found && found->others.empty() &&
         4 * (found->indexed + found->ice_spots) >= 3 * found->spots;
}

}  // namespace

bool Run::wedges_serve() {
  const size_t count = sweeps_.size();
  const auto holds_for_all = [&](const char* step, const std::function<bool(size_t)>& test) {
    bool holds = sweeps_.size() == count;
    timed(step, [&](const Progress&) {
      for (size_t n = 0; n < count && holds; ++n) holds = sweeps_[n].wedges.empty() || test(n);
    });
    return holds;
  };
  try {
    find_spots();
    if (!holds_for_all("spots", [&](size_t n) { return keep_whole_spots(sweeps_[n]); })) {
      return false;
    }
    index();
    if (!holds_for_all("index", [&](size_t n) { return is_one_clear_lattice(report_of(n)); })) {
      return false;
    }
    refine();
    integrate();
  } catch (const NoResult&) {
    return false;
  }
  return holds_for_all("integrate", [&](size_t n) {
    bool has_no_blanks = false, fits = false;
    side_by_side(
        {[&] { has_no_blanks = find_blank_frames(sweeps_[n], *images_of(n).frames).empty(); },
         [&] { fits = model_holds_between_wedges(sweeps_[n]); }});
    return has_no_blanks && fits;
  });
}

bool Run::integrate_from_wedges() {
  const auto has_wedges = [](const Sweep& s) { return !plan_wedges(s.experiment.scan).empty(); };
  if (std::ranges::none_of(sweeps_, has_wedges)) return false;
  auto before = std::tuple(sweeps_, places_, report_);
  for (Sweep& sweep : sweeps_) sweep.wedges = plan_wedges(sweep.experiment.scan);
  if (wedges_serve()) {
    note(
        "Spots were looked for only in wedges along the sweep, whose model fits the frames between "
        "them; --all-frames looks in all.");
    return true;
  }
  std::get<Report>(before).steps = std::move(report_.steps);
  std::tie(sweeps_, places_, report_) = std::move(before);
  for (Images& images : images_) images = {images.stills};
  return false;
}

}  // namespace harker
