#include "harker/stills/joint_fit.h"

#include "harker/core/parallel.h"
#include "harker/core/statistics.h"

namespace harker {
namespace {

constexpr int kMaxJointCycles = 12;
// A cycle that leaves the r.m.s.d. above this fraction of the last has gained nothing.
constexpr double kStalledRatio = 0.995;
// The detector's three shifts, two tilts and two stretches, and the mean cell's strains. A rotation
// about the beam changes nothing, since the crystals rotate with it.
constexpr size_t kDetectorParameters = 7, kShared = kDetectorParameters + 6;
// The prior's standard deviation for a panel's position, in pixels.
constexpr double kPanelSigma = 0.5;
// A spread of zero would hold every crystal to the mean cell, and could never grow again.
constexpr double kMinCellSpread = 2e-4;
// The other priors' standard deviations: the detector's shifts across and along the beam as
// fractions of its distance, its tilts, its stretches, and the mean cell's strains.
constexpr double kShiftSigma = 0.02, kDistanceSigma = 0.01, kTiltSigma = radians(0.5),
                 kStretchSigma = 0.005, kMeanStrainSigma = 0.02;
// A standard deviation that holds a parameter fixed.
constexpr double kFixedSigma = 1e-9;

// A spot's 1/d^2, its frame's 1/wavelength, and the magnitude of its excitation error.
struct ExcitationSample {
  double s2, k, magnitude;
};

// Sums for the spread of one kind of strain (MacKay 1992, Neural Comput. 4, 415).
struct Spread {
  double squares = 0, determined = 0;

  double estimate(double before) const {
    return std::max(std::sqrt((squares + 2 * square(before)) / (determined + 2)), kMinCellSpread);
  }
};

struct JointSums {
  SmallSystem<kShared> shared;
  std::vector<SmallSystem<3>> panels;
  std::array<Spread, 2> spreads;
  std::vector<ExcitationSample> excitations;
  double squares = 0, spots = 0;

  JointSums& operator+=(const JointSums& other) {
    shared += other.shared;
    for (size_t p = 0; p < panels.size(); ++p) panels[p] += other.panels[p];
    for (size_t i = 0; i < spreads.size(); ++i) {
      spreads[i].squares += other.spreads[i].squares;
      spreads[i].determined += other.spreads[i].determined;
    }
    excitations.insert(excitations.end(), other.excitations.begin(), other.excitations.end());
    squares += other.squares;
    spots += other.spots;
    return *this;
  }
};

// The domain size and the mosaicity that match the median excitation error in each of some shells.
Rocking fit_rocking(std::vector<ExcitationSample> excitations, const Rocking& before) {
  // Each shell has at least 30 spots, so that its median means something.
  const size_t shells = std::min<size_t>(excitations.size() / 30, 8);
  if (shells < 2) return before;
  std::ranges::stable_sort(excitations, {}, &ExcitationSample::s2);
  SmallSystem<2> system;
  double typical = 0, typical_s2 = 0;
  for (size_t n = 0; n < shells; ++n) {
    const size_t begin = n * excitations.size() / shells,
                 end = (n + 1) * excitations.size() / shells;
    const double magnitude = median_of(std::span(excitations).subspan(begin, end - begin),
                                       [](const ExcitationSample& e) { return e.magnitude; });
    const ExcitationSample& middle = excitations[(begin + end) / 2];
    const Vec3 coefficients = Rocking::coefficients(middle.s2, middle.k);
    const double variance = square(kSigmaPerMad * magnitude) + 1e-14;
    system.add({coefficients.x, coefficients.y},
               variance - coefficients.z * square(before.bandwidth), 1 / square(variance));
    if (n == shells / 2) std::tie(typical, typical_s2) = std::pair(variance, middle.s2);
  }
  // Only the strongest spots show in the outer shells, so these look too narrow.
  const double size2 = std::clamp(system.solve()[0], 0.05 * typical, 0.5 * typical);
  return {std::sqrt(size2), std::sqrt((typical - size2) / typical_s2), before.bandwidth};
}

void distort(const Mat3& change, const Vec3& pivot, Panel& panel) {
  const Vec3 fast = change * panel.fast, slow = change * panel.slow;
  panel.origin = pivot + change * (panel.origin - pivot);
  panel.pixel_size = {panel.pixel_size.x * fast.length(), panel.pixel_size.y * slow.length()};
  panel.fast = fast.unit();
  panel.slow = slow.unit();
}

// The cycles alternate between blocks of parameters, and index the spots afresh, so there is no
// cost for levenberg_marquardt to compare.
class JointRefiner {
 public:
  JointRefiner(JointFit start, std::vector<SampleCrystal> crystals, Probe probe,
               bool moves_detector)
      : state_(std::move(start)),
        crystals_(std::move(crystals)),
        probe_(probe),
        moves_detector_(moves_detector) {}

  JointFit run() {
    const bool has_panels = moves_detector_ && state_.detector.panels.size() > 1;
    for (int cycle = 0, converged = 0; cycle < (has_panels ? 2 : 1) * kMaxJointCycles; ++cycle) {
      JointSums sums = gather();
      if (sums.spots == 0) break;
      const double before = std::exchange(state_.rmsd, std::sqrt(sums.squares / sums.spots));
      if (cycle == 0) state_.initial_rmsd = state_.rmsd;
      converged = cycle > 0 && state_.rmsd > kStalledRatio * before ? converged + 1 : 0;
      if (converged == (has_panels ? 3 : 2)) break;
      if (has_panels && cycle >= 2 && cycle % 2 == 0) {
        move_panels(sums);
        continue;
      }
      move_all(sums.shared);
      LatticeModel& lattice = state_.lattice;
      lattice.rocking = fit_rocking(std::move(sums.excitations), lattice.rocking);
      // At first the strains make up for the geometry, and say nothing of the crystals.
      if (cycle == 0) continue;
      lattice.spread = sums.spreads[0].estimate(lattice.spread);
      lattice.breaking_spread = sums.spreads[1].estimate(lattice.breaking_spread);
    }
    return std::move(state_);
  }

 private:
  JointSums gather() {
    const StrainModes modes(state_.lattice);
    const JointSums zero{.panels = std::vector<SmallSystem<3>>(state_.detector.panels.size())};
    return ordered_sum(crystals_.size(), 4, zero,
                       [&](JointSums& sums, size_t n) { add_crystal(modes, crystals_[n], sums); });
  }

  void add_crystal(const StrainModes& modes, SampleCrystal& crystal, JointSums& sums) const {
    const Vec3& s0 = crystal.frame->s0;
    const std::vector<MappedSpot> spots = map_spots(crystal.frame->spots, state_.detector, s0);
    const CrystalFitter fitter(modes, spots, s0);
    const CrystalFit fit = fitter.fit(crystal.basis);
    if (fit.matches.empty()) return;
    crystal.basis = fitter.basis_of(fit);

    SmallSystem<kCrystalParameters + kShared> system;
    for (const SpotMatch& m : fit.matches) {
      if (!m.is_indexed) continue;
      const MappedSpot& spot = spots[m.spot];
      const CrystalFitter::Derivatives derivatives = fitter.derivatives(fit, m);
      for (int i = 0; i < 3; ++i) {
        system.add(
            joint_row(derivatives.by_crystal[i], i < 2 ? derivatives.by_panel[i] : Vec3(), spot),
            -m.residuals[i], m.weights[i]);
      }
      const Panel& panel = state_.detector.panels[spot.panel];
      for (int i = 0; i < 2; ++i) {
        const Vec3& slope = derivatives.by_panel[i];
        const Vec3 torque = (spot.position - panel.centre()).cross(slope);
        sums.panels[spot.panel].add(
            {slope.dot(panel.fast), slope.dot(panel.slow), torque.dot(panel.normal())},
            -m.residuals[i], m.weights[i]);
      }
      sums.excitations.push_back(
          {spot.point.length_squared(), s0.length(), std::abs(m.residuals[2])});
      sums.squares += square(m.residuals[0]) + square(m.residuals[1]);
      ++sums.spots;
    }
    const CrystalFitter::System own = fitter.equations(fit);
    fitter.restrain(fit, system);
    for (size_t mode = 0; mode < fit.strain.size(); ++mode) {
      const double sigma = modes.spread_of(mode);
      Spread& spread = sums.spreads[mode < modes.symmetric_count() ? 0 : 1];
      spread.squares += square(fit.strain[mode]);
      spread.determined += 1 - own.covariances(3 + mode)[3 + mode] / square(sigma);
    }
    sums.shared += system.without_first<kCrystalParameters>();
  }

  std::array<double, kCrystalParameters + kShared> joint_row(
      const CrystalFitter::System::Row& by_crystal, const Vec3& by_panel,
      const MappedSpot& spot) const {
    const Vec3 shift = axes_ * by_panel, tilt = axes_ * (spot.position - pivot_).cross(by_panel);
    const Vec3 at = axes_ * (spot.position - pivot_);
    std::array<double, kCrystalParameters + kShared> row{};
    auto* next = std::ranges::copy(by_crystal, row.begin()).out;
    next = std::ranges::copy(
               std::array{shift.x, shift.y, shift.z, tilt.x, tilt.y,
                          shift.x * at.x - shift.y * at.y, shift.x * at.y + shift.y * at.x},
               next)
               .out;
    std::ranges::copy(std::span(by_crystal).subspan(3), next);
    return row;
  }

  void move_all(SmallSystem<kShared> system) {
    const StrainModes modes(state_.lattice);
    const double distance = state_.detector.centre().length(),
                 looseness = probe_ == Probe::electron ? 1e-6 : 1;
    // A taper or a lens distorts the image; a counting detector's pixels are where they were made.
    const double stretch = state_.detector.panels.front().parallax ? kFixedSigma : kStretchSigma;
    const std::array sigmas{kShiftSigma * distance,
                            kShiftSigma * distance,
                            kDistanceSigma * distance * looseness,
                            kTiltSigma * looseness,
                            kTiltSigma * looseness,
                            stretch,
                            stretch};
    for (size_t i = 0; i < kShared; ++i) {
      const bool is_held = i < kDetectorParameters
                               ? !moves_detector_
                               : i >= kDetectorParameters + modes.symmetric_count();
      const double sigma = i < kDetectorParameters ? sigmas[i] : kMeanStrainSigma;
      system.restrain(i, -moved_[i], is_held ? kFixedSigma : sigma);
    }
    const auto step = system.solve();
    for (size_t i = 0; i < kShared; ++i) moved_[i] += step[i];
    const Mat3 to_laboratory = axes_.transposed();
    state_.detector.move(rotation(to_laboratory * Vec3{step[3], step[4], 0}), pivot_,
                         to_laboratory * Vec3{step[0], step[1], step[2]});
    const Mat3 across{{{{step[5], step[6], 0}, {step[6], -step[5], 0}, {}}}};
    for (Panel& panel : state_.detector.panels) {
      distort(Mat3::identity() + to_laboratory * across * axes_, pivot_, panel);
    }
    Strain strain{};
    std::ranges::copy(std::span(step).subspan(kDetectorParameters), strain.begin());
    for (SampleCrystal& crystal : crystals_) {
      const Mat3 orientation = modes.decompose(crystal.basis).first;
      crystal.basis = crystal.basis + orientation * (modes.strained(strain) - modes.strained({}));
    }
    state_.lattice.cell = state_.lattice.laue.symmetrized(Cell::of(modes.strained(strain)));
  }

  void move_panels(JointSums& sums) {
    for (size_t p = 0; p < sums.panels.size(); ++p) {
      Panel& panel = state_.detector.panels[p];
      const double sigma = kPanelSigma * panel.pixel_size.x;
      const Vec3 centre = panel.centre();
      const std::array sigmas{sigma, sigma, 0.5 * sigma / (centre - panel.origin).length()};
      for (size_t i = 0; i < 3; ++i) sums.panels[p].restrain(i, -panels_moved_[p][i], sigmas[i]);
      const auto step = sums.panels[p].solve();
      for (size_t i = 0; i < 3; ++i) panels_moved_[p][i] += step[i];
      const Mat3 rotate = rotation(panel.normal(), step[2]);
      panel.origin =
          centre + rotate * (panel.origin - centre) + panel.fast * step[0] + panel.slow * step[1];
      panel.fast = rotate * panel.fast;
      panel.slow = rotate * panel.slow;
    }
  }

  JointFit state_;
  std::vector<SampleCrystal> crystals_;
  Probe probe_;
  bool moves_detector_;
  /// The rows are two axes across the beam, and then the beam.
  Mat3 axes_ = [&] {
    const Vec3 beam = crystals_.at(0).frame->s0.unit(), across = perpendicular(beam);
    return Mat3{{across, beam.cross(across), beam}};
  }();
  /// Where the beam passes the detector, so that a tilt hardly moves the beam.
  Vec3 pivot_ = axes_.rows[2] * axes_.rows[2].dot(state_.detector.centre());
  /// The shifts since the start, to which the priors refer.
  std::array<double, kShared> moved_{};
  std::vector<std::array<double, 3>> panels_moved_ =
      std::vector<std::array<double, 3>>(state_.detector.panels.size());
};

}  // namespace

JointFit fit_jointly(JointFit start, std::vector<SampleCrystal> crystals, Probe probe,
                     bool moves_detector) {
  return crystals.empty()
             ? start
             : JointRefiner(std::move(start), std::move(crystals), probe, moves_detector).run();
}

}  // namespace harker
