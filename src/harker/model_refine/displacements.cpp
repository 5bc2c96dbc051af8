#include "harker/model_refine/displacements.h"

#include "harker/model/domains.h"

namespace harker {
namespace {

constexpr double kHalfRoot = 1 / std::numbers::sqrt2, kSixthRoot = kHalfRoot / std::numbers::sqrt3;

// The sigmas of differences between two atoms, as parts of their mean B: of B itself between atoms
// one and two bonds apart and others in contact; and of the displacement along a bond (Hirshfeld
// 1976, Acta Cryst. A32, 239).
constexpr double kBondedBSigma = 0.22, kAngleBSigma = 0.45, kContactBSigma = 2,
                 kRigidBondSigma = 0.12;
// The deviator's differences have the same sigmas. These are those of its size, likewise, which is
// less for a lone atom that no neighbour restrains.
constexpr double kAnisotropySigma = 0.5, kLoneAnisotropySigma = 0.3;
// In A^2: added to the mean B, so that low B factors may differ by more than their ratio allows.
constexpr double kBFloor = 3;

TlsGroup::Tensors tensors_of(std::span<const double> p, double radius) {
  const Mat3 l = tensor_of(p.subspan(5)) + Mat3::identity() * (p[10] / std::numbers::sqrt3);
  const Mat3 skew{{{{0, p[16], p[17]}, {-p[16], 0, p[18]}, {-p[17], -p[18], 0}}}};
  return {tensor_of(p), l * (1 / square(radius)),
          (tensor_of(p.subspan(11)) + skew * kHalfRoot) * (1 / radius)};
}

// B = T + A L A^T + A S + (A S)^T, where A takes a rotation vector to the displacement at r.
Mat3 displacement_at(const TlsGroup::Tensors& motion, const Vec3& r) {
  const Mat3 a{{{{0, r.z, -r.y}, {-r.z, 0, r.x}, {r.y, -r.x, 0}}}}, screw = a * motion.s;
  return motion.t + a * motion.l * a.transposed() + screw + screw.transposed();
}

class AdpRows {
 public:
  AdpRows(std::span<const Atom> atoms, bool is_anisotropic)
      : atoms_(atoms), stride_(is_anisotropic ? 6 : 1) {}

  void add_similarity(uint32_t a, uint32_t b, double sigma) {
    for (uint32_t i = 0; i < stride_; ++i) {
      const double slope = 1 / (sigma * mean_b(a, b));
      rows.add(a * stride_ + i, slope);
      rows.add(b * stride_ + i, -slope);
      rows.end_row();
    }
  }

  void add_rigid_bond(uint32_t a, uint32_t b) {
    const Vec3 bond = atoms_[a].position - atoms_[b].position;
    if (stride_ == 1 || bond.length_squared() == 0) return;
    const Deviator along = deviator_of(outer(bond.unit(), bond.unit()));
    for (uint32_t i = 0; i < stride_; ++i) {
      const double slope = (i == 0 ? 1 : along[i - 1]) / (kRigidBondSigma * mean_b(a, b));
      rows.add(a * stride_ + i, slope);
      rows.add(b * stride_ + i, -slope);
    }
    rows.end_row();
  }

  void add_isotropy(uint32_t a, double sigma) {
    for (uint32_t i = 1; i < stride_; ++i) {
      rows.add(a * stride_ + i, 1 / (sigma * mean_b(a, a)));
      rows.end_row();
    }
  }

  SparseRows<double> rows;

 private:
  double mean_b(uint32_t a, uint32_t b) const {
    return (atoms_[a].b_iso + atoms_[b].b_iso) / 2 + kBFloor;
  }

  std::span<const Atom> atoms_;
  uint32_t stride_;
};

}  // namespace

Deviator deviator_of(const Mat3& tensor) {
  const auto& [x, y, z] = tensor.rows;
  return {(x.x - y.y) * kHalfRoot, (2 * z.z - x.x - y.y) * kSixthRoot, (x.y + y.x) * kHalfRoot,
          (x.z + z.x) * kHalfRoot, (y.z + z.y) * kHalfRoot};
}

Mat3 tensor_of(std::span<const double> deviator) {
  const double across = deviator[0] * kHalfRoot, along = deviator[1] * kSixthRoot;
  const double xy = deviator[2] * kHalfRoot, xz = deviator[3] * kHalfRoot,
               yz = deviator[4] * kHalfRoot;
  return {{{{across - along, xy, xz}, {xy, -across - along, yz}, {xz, yz, 2 * along}}}};
}

std::vector<TlsGroup> TlsGroup::of(const Model& model) {
  // Fewer residues than this do not determine 19 parameters.
  constexpr size_t kMinResidues = 20;
  std::vector<TlsGroup> groups;
  for (const std::vector<uint32_t>& residues : domains_of(model)) {
    if (residues.size() < kMinResidues) continue;
    TlsGroup& group = groups.emplace_back();
    std::vector<Vec3> points;
    for (size_t n = 0; n < residues.size(); ++n) {
      const Residue& residue = model.residues[residues[n]];
      if (n == 0 || residues[n] != residues[n - 1] + 1 ||
          residue.number < group.ranges.back().last) {
        group.ranges.push_back({residue.chain, residue.number, residue.number});
      }
      group.ranges.back().last = residue.number;
      points.push_back(model.atoms_of(residues[n]).front().position);
    }
    const auto count = static_cast<double>(points.size());
    double moment = 0;
    for (const Vec3& point : points) group.origin += point / count;
    for (const Vec3& point : points) moment += (point - group.origin).length_squared() / count;
    group.radius = std::sqrt(moment + 1);
  }
  return groups;
}

bool TlsGroup::contains(const Residue& residue) const {
  return residue.kind == Residue::Kind::polymer && std::ranges::any_of(ranges, [&](const Range& r) {
           return r.chain == residue.chain && r.first <= residue.number && residue.number <= r.last;
         });
}

std::array<Deviator, TlsGroup::kParameters> TlsGroup::design(const Vec3& position) const {
  static const auto kUnits = [] {
    std::array<Tensors, kParameters> units;
    for (size_t n = 0; n < kParameters; ++n) {
      std::array<double, kParameters> unit{};
      unit[n] = 1;
      units[n] = tensors_of(unit, 1);
    }
    return units;
  }();
  std::array<Deviator, kParameters> columns;
  for (size_t n = 0; n < kParameters; ++n) {
    columns[n] = deviator_of(displacement_at(kUnits[n], (position - origin) / radius));
  }
  return columns;
}

TlsGroup::Tensors TlsGroup::tensors() const { return tensors_of(parameters, radius); }

Mat3 TlsGroup::b_tensor(const Vec3& position) const {
  return displacement_at(tensors(), position - origin);
}

SparseRows<double> adp_restraints(std::span<const Atom> atoms, const Stereochemistry& geometry,
                                  bool is_anisotropic) {
  AdpRows all(atoms, is_anisotropic);
  const auto& neighbors = geometry.topology->neighbors;
  for (uint32_t a = 0; a < atoms.size(); ++a) {
    for (const uint32_t b : neighbors[a]) {
      if (b > a) {
        all.add_similarity(a, b, kBondedBSigma);
        all.add_rigid_bond(a, b);
      }
      for (const uint32_t c : neighbors[a]) {
        if (c > b && atoms[b].coexists_with(atoms[c])) all.add_similarity(b, c, kAngleBSigma);
      }
    }
    all.add_isotropy(a, neighbors[a].empty() ? kLoneAnisotropySigma : kAnisotropySigma);
  }
  // A mate's deviator is in another frame, so only contacts within one orientation count.
  for (const Repulsion& pair : geometry.repulsions) {
    const bool is_turned = pair.rotation->dot(Mat3::identity()) < 2.9;
    if (pair.has_hydrogen || pair.atoms[0] == pair.atoms[1] || (is_turned && is_anisotropic)) {
      continue;
    }
    all.add_similarity(pair.atoms[0], pair.atoms[1], kContactBSigma);
  }
  return std::move(all.rows);
}

}  // namespace harker
