#include "harker/rebuild/flexible_ligand.h"

#include "harker/core/minimise.h"
#include "harker/core/principal_axes.h"
#include "harker/restraints/conformers.h"

namespace harker {
namespace {

Vec3 centroid_of(const std::vector<Vec3>& points) {
  Vec3 sum;
  for (const Vec3& point : points) sum += point;
  return sum / static_cast<double>(points.size());
}

size_t random_below(size_t count, Random& random) { return random.bits() % count; }

}  // namespace

FlexibleLigand::FlexibleLigand(const Monomer& monomer) : conformers_(ideal_conformers(monomer)) {
  // A heavy atom belongs on the highest peak, but must not decide the pose alone.
  constexpr double kMaxWeight = 2.5;
  for (const Monomer::Atom& atom : monomer.atoms) {
    weights_.push_back(std::min(1.0 * atom.element / kCarbon, kMaxWeight));
  }
  find_rotors(monomer);
  Random random(1);
  for (int trial = 0; trial < 50; ++trial) {
    const std::vector<Vec3> points = random_at({}, random).positions;
    const Vec3 centre = centroid_of(points);
    for (const Vec3& point : points) reach_ = std::max(reach_, (point - centre).length());
  }
}

void FlexibleLigand::find_rotors(const Monomer& monomer) {
  const auto count = static_cast<int>(monomer.atoms.size());
  for (const Monomer::Bond& bond : monomer.bonds) {
    const auto [a, b] = bond.atoms;
    const std::vector<bool> is_beyond = monomer.side_of(a, b);
    if (!bond.is_single || is_beyond[a]) continue;
    Rotor rotor{bond.atoms, {}, monomer.is_amide(a, b)};
    for (int i = 0; i < count; ++i) rotor.sides[is_beyond[i] ? 0 : 1].push_back(i);
    if (rotor.sides[0].size() > rotor.sides[1].size()) std::swap(rotor.sides[0], rotor.sides[1]);
    if (rotor.sides[0].size() > 1) rotors_.push_back(std::move(rotor));
  }
  for (int a = 0; a < count; ++a) {
    const std::vector<int> bonds = monomer.bonds_from(a);
    for (int b = 0; b < a; ++b) {
      const auto parts = [&](const Rotor& r) {
        return std::ranges::count(r.sides[0], a) != std::ranges::count(r.sides[0], b);
      };
      if (bonds[b] > 3 && std::ranges::any_of(rotors_, parts)) {
        far_pairs_.push_back({a, b});
      }
    }
  }
}

void FlexibleLigand::turn(const Rotor& rotor, int side, double angle,
                          std::vector<Vec3>& positions) {
  const Vec3 pivot = positions[rotor.axis[0]];
  const Mat3 matrix = rotation((positions[rotor.axis[1]] - pivot).unit(), angle);
  for (const int a : rotor.sides[side]) positions[a] = pivot + matrix * (positions[a] - pivot);
}

Conformation FlexibleLigand::random_at(const Vec3& point, Random& random) const {
  // One start in four keeps the conformer as it is, and one planar bond in five is turned over.
  constexpr double kKept = 0.25, kTurnedOver = 0.2;
  Conformation pose{conformers_[random_below(conformers_.size(), random)]};
  const bool is_kept = random.uniform() < kKept;
  for (const Rotor& rotor : rotors_) {
    const double chance = random.uniform();
    if (is_kept || (rotor.is_planar && chance > kTurnedOver)) continue;
    turn(rotor, 0, rotor.is_planar ? kPi : 2 * kPi * chance, pose.positions);
  }
  const Mat3 orientation = random.orientation();
  const Vec3 anchor = pose.positions[random_below(pose.positions.size(), random)];
  for (Vec3& position : pose.positions) position = point + orientation * (position - anchor);
  return pose;
}

Conformation FlexibleLigand::mutated(Conformation pose, Random& random) const {
  if (rotors_.empty() || random.uniform() < 0.15) {
    // A molecule's outline is much the same after half a turn about a principal axis.
    const Vec3 centre = centroid_of(pose.positions);
    Mat3 moments;
    for (const Vec3& p : pose.positions) moments = moments + outer(p - centre, p - centre);
    const Mat3 matrix = rotation(principal_axes(moments).axes.rows[random_below(3, random)], kPi);
    for (Vec3& p : pose.positions) p = centre + matrix * (p - centre);
    return pose;
  }
  for (size_t changes = 1 + random_below(2, random); changes > 0; --changes) {
    const Rotor& rotor = rotors_[random_below(rotors_.size(), random)];
    const int side = random.uniform() < 0.2 ? 1 : 0;
    turn(rotor, side, rotor.is_planar || random.uniform() < 0.3 ? kPi : random.uniform(0, 2 * kPi),
         pose.positions);
  }
  return pose;
}

double FlexibleLigand::score_of(const std::vector<Vec3>& positions, const AtomScore& score,
                                std::vector<Vec3>& gradients) const {
  // In angstroms: what an internal hydrogen bond allows.
  constexpr double kNearest = 2.8, kClashCost = 8;
  double sum = 0;
  for (size_t a = 0; a < positions.size(); ++a) {
    sum += weights_[a] * score(positions[a], gradients[a]);
    gradients[a] = gradients[a] * weights_[a];
  }
  for (const auto& [a, b] : far_pairs_) {
    const Vec3 between = positions[a] - positions[b];
    if (between.length_squared() >= square(kNearest)) continue;
    const double distance = between.length() + 1e-6, overlap = kNearest - distance;
    sum -= kClashCost * square(overlap);
    gradients[a] += between * (2 * kClashCost * overlap / distance);
    gradients[b] += between * (-2 * kClashCost * overlap / distance);
  }
  return sum;
}

// The parameters are a shift, a rotation vector about the centre, and each rotor's turn.
std::vector<double> FlexibleLigand::inertia_of(const Conformation& start,
                                               const Vec3& centre) const {
  std::vector<double> inertia(6 + rotors_.size(), static_cast<double>(start.positions.size()));
  for (const Vec3& p : start.positions) {
    for (int i = 3; i < 6; ++i) inertia[i] += (p - centre).length_squared() * 2 / 3;
  }
  for (size_t n = 0; n < rotors_.size(); ++n) {
    const Vec3 pivot = start.positions[rotors_[n].axis[0]];
    const Vec3 axis = (start.positions[rotors_[n].axis[1]] - pivot).unit();
    inertia[6 + n] = 1;
    for (const int a : rotors_[n].sides[0]) {
      inertia[6 + n] += axis.cross(start.positions[a] - pivot).length_squared();
    }
  }
  return inertia;
}

Conformation FlexibleLigand::optimised(const Conformation& start, const AtomScore& score,
                                       int evaluations) const {
  const Vec3 centre = centroid_of(start.positions);
  Conformation best;
  std::vector<Vec3> positions, gradients(start.positions.size());
  const auto evaluate = [&](std::span<const double> x, std::span<double> gradient) {
    positions = start.positions;
    for (size_t n = 0; n < rotors_.size(); ++n) {
      if (x[6 + n] != 0) turn(rotors_[n], 0, x[6 + n], positions);
    }
    const Vec3 middle = centre + Vec3{x[0], x[1], x[2]}, angles{x[3], x[4], x[5]};
    const Mat3 matrix = rotation(angles);
    for (Vec3& p : positions) p = middle + matrix * (p - centre);
    const double value = score_of(positions, score, gradients);
    if (value > best.score) best = {positions, value};
    Vec3 force, torque;
    for (size_t a = 0; a < positions.size(); ++a) {
      force += gradients[a];
      torque += (positions[a] - middle).cross(gradients[a]);
    }
    for (int i = 0; i < 3; ++i) {
      gradient[i] = -force[i];
      gradient[3 + i] = -gradient_by_rotation(angles, torque)[i];
    }
    for (size_t n = 0; n < rotors_.size(); ++n) {
      if (rotors_[n].is_planar) continue;
      const Vec3 pivot = positions[rotors_[n].axis[0]];
      const Vec3 axis = (positions[rotors_[n].axis[1]] - pivot).unit();
      for (const int a : rotors_[n].sides[0]) {
        gradient[6 + n] -= axis.dot((positions[a] - pivot).cross(gradients[a]));
      }
    }
    return -value;
  };
  // The steps are scaled by moments of inertia, for a score that bends by about 3 over 1 A^2.
  constexpr double kBend = 3;
  const std::vector<double> inertia = inertia_of(start, centre);
  const auto precondition = [&](std::span<double> gradient) {
    for (size_t i = 0; i < gradient.size(); ++i) gradient[i] /= kBend * inertia[i];
  };
  std::vector<double> x(inertia.size());
  minimise({evaluate, precondition, evaluations, 1e-2}, x);
  return best;
}

}  // namespace harker
