#include "harker/simulate/simulated_sweep.h"

#include <fmt/core.h>

#include "harker/core/error.h"
#include "harker/core/parallel.h"
#include "harker/experiment/attenuation.h"
#include "harker/predict/diffraction.h"

namespace harker {
namespace {

constexpr double kPixelSize = 0.15;
constexpr int kModuleGapRows = 8;
constexpr uint16_t kSaturation = 60000;
// A still skips the reflections that miss the Ewald sphere by more than this many mosaic sigmas.
constexpr double kMaxTiltSigmas = 5;

void check_cell(const SimulationOptions& o) {
  if (o.group.laue_group().symmetrized(o.cell).distance_to(o.cell) > 1e-4) {
    throw InputError(
        fmt::format("the cell {} does not have the symmetry of {}", o.cell.text(), o.group.name()));
  }
}

void add_flaws(const SimulatedFlaws& flaws, Experiment& experiment) {
  Crystal& crystal = experiment.indexed_crystal();
  const int frames = experiment.scan.frames.count();
  if (flaws.slip > 0) {
    experiment.slips = {{frames / 2 + 1, flaws.slip_rotation()}};
    for (ReciprocalBasis& point : std::span(crystal.scan_points).subspan(frames / 2 + 1)) {
      point = rotation(flaws.slip_rotation()) * point;
    }
  }
  for (int i = 0; i <= frames && flaws.off_axis > 0; ++i) {
    experiment.crystal_positions.push_back(experiment.goniometer.at(experiment.scan.angle_at(i)) *
                                           Vec3{0, 0, flaws.off_axis});
  }
  if (flaws.twin > 0) {
    experiment.other_lattices = {{crystal.rotated(crystal.basis.inverse().rows[0].unit() * kPi),
                                  flaws.twin / (1 - flaws.twin)}};
  }
  if (flaws.crack > 0) {
    crystal.domains = {{{}, 1 - SimulatedFlaws::kCrackedFraction},
                       {flaws.crack_rotation(), SimulatedFlaws::kCrackedFraction}};
  }
}

Vec3 block_tilt(const Crystal& crystal, double mosaicity, Random& random) {
  const bool is_cracked_off =
      !crystal.domains.empty() && random.uniform() < crystal.domains[1].fraction;
  return random.normal_vector() * mosaicity +
         (is_cracked_off ? crystal.domains[1].rotation : Vec3());
}

Vec3 position_at(const Experiment& experiment, double z) {
  return experiment.crystal_positions.empty() ? Vec3()
                                              : experiment.crystal_positions[std::lround(z)];
}

Experiment true_experiment(const SimulationOptions& o) {
  check_cell(o);
  if (o.d_min < 0.9 * o.wavelength || o.cell.volume() > 2e6 * std::pow(o.d_min, 3)) {
    throw InputError(fmt::format(
        "{:g} A is too fine a resolution to simulate with this wavelength and cell", o.d_min));
  }
  Experiment experiment{.identifier = "simulated"};
  experiment.beam.wavelength = o.wavelength;
  const double half = o.pixels * kPixelSize / 2;
  const double distance = half / std::tan(2 * std::asin(o.wavelength / (2 * o.d_min)));
  Panel& panel = experiment.detector.panels.emplace_back();
  panel.origin = {-half - 3.3 * kPixelSize, half + 17.6 * kPixelSize, -distance};
  panel.pixel_size = {kPixelSize, kPixelSize};
  panel.width = panel.height = o.pixels;
  panel.trusted_max = kSaturation;
  panel.gain = o.gain;
  // A detector that does not count photons is modelled as a thin screen.
  if (o.gain == 1) panel.set_sensor("Si", 0.45, o.wavelength);
  experiment.infer_probe();
  experiment.scan = {{1, o.frames}, 0, radians(o.width)};

  Random random(o.seed);
  Crystal crystal{random.orientation() * o.cell.reciprocal_basis(), o.group};
  const Vec3 drift = random.normal_vector().unit() * radians(o.drift);
  for (int i = 0; i <= o.frames; ++i) {
    crystal.scan_points.push_back(rotation(drift * (1.0 * i / o.frames - 0.5)) * crystal.basis);
  }
  experiment.crystal = crystal;
  add_flaws(o.flaws, experiment);
  return experiment;
}

}  // namespace

void SimulationOptions::add_structure(double reach) {
  check_cell(*this);
  const Probe probe = wavelength < kLongestElectronWavelength ? Probe::electron : Probe::x_ray;
  structure =
      std::make_shared<SimulatedStructure>(StructureOptions{atoms, copies, structure_seed, ligand},
                                           cell, group, reach, 4 * square(d_min), probe);
  cell = structure->exact.cell;
}

SimulatedSweep::SimulatedSweep(const SimulationOptions& options)
    : options_(options),
      experiment_(true_experiment(options)),
      air_mu_(medium_attenuation(experiment_.beam.medium, options.wavelength)),
      hits_(options.frames) {
  const Beam& beam = experiment_.beam;
  const double reach = experiment_.detector.max_inverse_d(beam.s0());
  half_sphere_ = SpaceGroup().unique_reflections(options.cell, 0, square(reach));
  const size_t count = options.width > 0 ? half_sphere_.size() : 0;
  const auto photons = ordered_collect<Photon>(count, 256, [&](auto& found, size_t i) {
    for (int n = 0; n <= std::ssize(experiment_.other_lattices); ++n) {
      const double fraction = n == 0 ? 1 - options.flaws.twin : options.flaws.twin;
      trace(experiment_.lattice(n), fraction, half_sphere_[i], found);
      trace(experiment_.lattice(n), fraction, -half_sphere_[i], found);
    }
  });
  for (const Photon& photon : photons) hits_[photon.frame].push_back(photon.pixel);

  const Panel& panel = experiment_.detector.panels.front();
  for (int y = 0; y < panel.height; ++y) {
    for (int x = 0; x < panel.width; ++x) {
      const Vec3 ray = panel.position({(x + 0.5) * kPixelSize, (y + 0.5) * kPixelSize}).unit();
      const double s = (ray + beam.direction).length() / beam.wavelength;
      const double water = 0.5 + 0.5 * std::exp(-square((s - 0.3) / 0.1));
      background_.push_back(static_cast<float>(options.background * water * std::pow(-ray.z, 3)));
    }
  }
}

Experiment SimulatedSweep::header() const {
  Experiment header = experiment_;
  header.crystal.reset();
  header.other_lattices.clear();
  header.crystal_positions.clear();
  header.slips.clear();
  Panel& panel = header.detector.panels.front();
  panel.gain = 1;
  panel.gain_is_known = panel.parallax;
  panel.origin += {0.7 * kPixelSize, -0.5 * kPixelSize, -0.002 * panel.distance()};
  return header;
}

// The Wilson distribution, with a B factor that leaves little at the detector's corners.
double SimulatedSweep::true_intensity(const Miller& hkl) const {
  if (options_.structure) return options_.photons * options_.structure->intensity(hkl);
  const SpaceGroup& group = options_.group;
  if (group.is_absent(hkl)) return 0;
  Random random(options_.structure_seed, group.to_asu(hkl).hkl.key());
  const double e2 = group.is_centric(hkl) ? square(random.normal()) : random.exponential();
  const double s2 = (experiment_.indexed_crystal().basis * hkl.real()).length_squared();
  return options_.photons * group.epsilon(hkl) * e2 * std::exp(-2.5 * s2 * square(options_.d_min));
}

std::optional<uint32_t> SimulatedSweep::pixel_reached(const Vec3& ray, Random& random,
                                                      const Vec3& origin) const {
  const Panel& panel = experiment_.detector.panels.front();
  const double depth = panel.mu > 0 ? random.exponential() / panel.mu : 0;
  const double path = (panel.distance() + origin.z) / -ray.z;
  const Vec3 offset = origin + ray * (path + depth) - panel.origin;
  const Pixels at{offset.dot(panel.fast) / kPixelSize, offset.dot(panel.slow) / kPixelSize};
  if (path > 0 && depth * -ray.z <= panel.thickness && panel.contains(at) &&
      random.exponential() > air_mu_ * path) {
    return static_cast<uint32_t>(at.y) * panel.width + static_cast<uint32_t>(at.x);
  }
  return std::nullopt;
}

void SimulatedSweep::trace(const Crystal& crystal, double fraction, const Miller& hkl,
                           std::vector<Photon>& photons) const {
  const Beam& beam = experiment_.beam;
  const Scan& scan = experiment_.scan;
  const Vec3& axis = experiment_.goniometer.axis;

  // The Lorentz factor is 1 at half the resolution, so that `photons` suits any wavelength.
  const double typical_speed = beam.wavelength / (2 * options_.d_min);
  Random random(options_.seed + (&crystal == &experiment_.lattice(0) ? 1 : 5), hkl.key());
  for (const bool entering : {true, false}) {
    const auto centre = cross_sphere(crystal.basis * hkl.real(), axis, beam.s0(), entering);
    if (!centre.exists) return;
    const double first = angle_near(centre, kPi - 0.1);
    for (int turn = 0; first + 2 * kPi * turn < scan.span() + 0.1; ++turn) {
      const double angle = first + 2 * kPi * turn;
      const Vec3 s1 = beam.s0() + centre.r;
      const Vec3 r = crystal.basis_at(scan, scan.z_at(angle)) * hkl.real();
      const double decay =
          std::exp(-0.3 * angle / scan.span() * r.length_squared() * square(options_.d_min));
      const double absorption = 1 + 0.15 * square((rotation(axis, -angle) * s1.unit()).y);
      const double mean = fraction * true_intensity(hkl) * beam.polarization_factor(s1.unit()) *
                          typical_speed /
                          std::max(inverse_lorentz(s1, axis, beam.s0()), 0.02 * typical_speed) *
                          (1 + 0.2 * std::sin(2 * angle)) * decay * absorption;
      for (int n = random.poisson(mean); n > 0; --n) {
        const Vec3 block = rotation(block_tilt(crystal, radians(options_.mosaicity), random)) * r;
        const Vec3 s0 = rotation(random.normal_vector() * radians(options_.divergence)) * beam.s0();
        const auto crossing = cross_sphere(block, axis, s0, entering);
        if (!crossing.exists) continue;
        const double z = scan.z_at(angle_near(crossing, angle));
        if (z < 0 || z >= scan.z_end()) continue;
        if (const auto pixel =
                pixel_reached((s0 + crossing.r).unit(), random, position_at(experiment_, z))) {
          photons.push_back({static_cast<uint32_t>(z), *pixel});
        }
      }
    }
  }
}

std::vector<ReciprocalBasis> SimulatedSweep::crystals_of_still(int number) const {
  Random random(options_.seed + 3, number);
  std::vector<ReciprocalBasis> crystals(random.uniform() < options_.hit_rate ? options_.crystals
                                                                             : 0);
  for (ReciprocalBasis& basis : crystals) {
    basis = random.orientation() * options_.cell.reciprocal_basis();
  }
  return crystals;
}

std::vector<uint32_t> SimulatedSweep::trace_still(int number) const {
  const Beam& beam = experiment_.beam;
  const Vec3 s0 = beam.s0();
  Random random(options_.seed + 4, number);
  std::vector<uint32_t> pixels;
  for (const ReciprocalBasis& basis : crystals_of_still(number)) {
    // Each crystal has its own scale, relative B factor and mosaic spread.
    const double size = std::exp(0.4 * random.normal()), fall = random.uniform(0, 0.8);
    const double spread = radians(options_.mosaicity) * std::exp(0.15 * random.normal());
    for (size_t n = 0; n < 2 * half_sphere_.size(); ++n) {
      const Miller hkl = n % 2 == 0 ? half_sphere_[n / 2] : -half_sphere_[n / 2];
      const Vec3 r = basis * hkl.real();
      const double s = r.length(), sin_theta = s * beam.wavelength / 2;
      const double ewald_offset = r.dot(s0) * beam.wavelength / s + sin_theta;
      if (sin_theta >= 1 || std::abs(ewald_offset) > kMaxTiltSigmas * spread) continue;
      // Only the mosaic blocks with this tilt about this axis are in the diffracting condition.
      const Vec3 axis = s0.cross(r).unit();
      const double tilt = std::acos(-sin_theta) - r.angle_to(s0);
      const Vec3 reflecting = rotation(axis, tilt) * r, ray = (s0 + reflecting).unit();
      const double mean = true_intensity(hkl) * size * beam.polarization_factor(ray) *
                          std::exp(-square(tilt / spread) / 2 - fall * square(s * options_.d_min)) /
                          (2 * options_.d_min * s * std::sqrt(1 - sin_theta * sin_theta));
      for (int left = random.poisson(mean); left > 0; --left) {
        const Vec3 sideways = axis * (s * spread * random.normal());
        const Mat3 divergence = rotation(random.normal_vector() * radians(options_.divergence));
        const auto pixel = pixel_reached(divergence * (s0 + reflecting + sideways).unit(), random);
        if (pixel) pixels.push_back(*pixel);
      }
    }
  }
  return pixels;
}

PixelMask SimulatedSweep::mask() const {
  PixelMask mask(options_.pixels, options_.pixels);
  mask.exclude(
      Rectangle{0, options_.pixels / 3, options_.pixels, options_.pixels / 3 + kModuleGapRows});
  return mask;
}

std::pair<double, double> SimulatedSweep::exposure(int number, size_t pixel) const {
  const SimulatedFlaws& flaws = options_.flaws;
  const double height = static_cast<double>(pixel) / static_cast<double>(background_.size());
  if (flaws.is_tracking_frame(number)) {
    const double across = static_cast<double>(pixel % options_.pixels) / options_.pixels;
    return {options_.background * (std::hypot(across - 0.5, height - 0.5) < 0.25 ? 30 : 0.05), 0};
  }
  const bool is_hidden = flaws.shadow > 0 && flaws.hides(1.0 * number / options_.frames, height);
  const double flux = flaws.flux_on(number) * (is_hidden ? 0.02 : 1);
  return {background_[pixel] * flux, flux};
}

void SimulatedSweep::read(int number, Frame& frame) const {
  const auto pixels = frame.reset<uint16_t>(options_.pixels, options_.pixels);
  const auto add = [&](size_t at, int photons) {
    pixels[at] =
        static_cast<uint16_t>(std::min(pixels[at] + photons * options_.gain, kSaturation + 1));
  };
  Random random(options_.seed + 2, number);
  std::ranges::fill(pixels, uint16_t{0});
  for (size_t at = 0; at < pixels.size(); ++at) add(at, random.poisson(exposure(number, at).first));
  for (const uint32_t at : options_.width > 0 ? hits_.at(number - 1) : trace_still(number)) {
    const double chance = exposure(number, at).second;
    if (chance == 1 || random.uniform() < chance) add(at, 1);
  }
  const PixelMask modules = mask();
  for (size_t at = 0; at < pixels.size(); ++at) {
    if (!modules.usable(at)) pixels[at] = 0xffff;
  }
}

}  // namespace harker
