// The real-space (direct) part of the Ewald sum at one atom, for the CPU and for kernels.
// NOLINTBEGIN(modernize-*)
#pragma once

#include "harker/periodic/cell_math.h"
#include "harker/pme/mesh_math.h"

HK_BEGIN

/// The other atom of an excluded or scaled pair.
HK_STRUCT(Exclusion) {
  double scale;
  int32_t index, unused;
};

HK_STRUCT(DirectSetup) { double alpha, cutoff, coulomb; };

/// True if (4 pi / 3) cutoff^3 N / V is over ten million neighbours per atom, which is surely a
/// mistake and would take hours.
HK_FUNCTION bool has_too_many_pairs(HK_GLOBAL const PeriodicCell* cell, double atoms,
                                    double cutoff) {
  return 4.19 * cutoff * cutoff * cutoff * atoms > 1e7 * fabs(volume_of(cell->reduced));
}

/// The potential, the field and the virial (xx, yy, zz, xy, xz, yz) that the other charges give at
/// an atom, per unit of its charge and without Coulomb's constant.
HK_STRUCT(AtomSums) {
  double potential;
  Vec3 field;
  double virial[6];
};

/// Atoms within 1e-6 angstroms coincide: their separation is rounding error, as after wrapping.
HK_DOUBLE_CONSTANT(kCoincidentSquared, 1e-12);
HK_FUNCTION bool is_coincident(double squared) { return squared < kCoincidentSquared; }

/// Adds a charge at the vector `to`, with the potential phi = `value` and force_over_r = -phi' / r.
HK_FUNCTION void add_pair_term(AtomSums* sums, Vec3 to, double value, double force_over_r) {
  sums->potential += value;
  sums->field = minus(sums->field, times(to, force_over_r));
  sums->virial[0] += force_over_r * to.x * to.x;
  sums->virial[1] += force_over_r * to.y * to.y;
  sums->virial[2] += force_over_r * to.z * to.z;
  sums->virial[3] += force_over_r * to.x * to.y;
  sums->virial[4] += force_over_r * to.x * to.z;
  sums->virial[5] += force_over_r * to.y * to.z;
}

/// The limit of erf(alpha r) / r at r = 0: a unit charge's reciprocal-space potential at itself.
HK_FUNCTION double self_potential(double alpha) { return 2 * alpha / sqrt(kPi); }

/// True if the pair's scale is 0. Only then may two charges coincide.
HK_FUNCTION bool excludes(HK_GLOBAL const Exclusion* exclusions, uint32_t count, int32_t other) {
  for (uint32_t i = 0; i < count; ++i) {
    if (exclusions[i].index == other) return exclusions[i].scale == 0;
  }
  return false;
}

/// Adds (scale - 1) q / r at the minimum image, which corrects both sums for a scaled pair.
HK_FUNCTION void add_exclusion(AtomSums* sums, HK_GLOBAL const PeriodicCell* cell, Vec3 from,
                               Vec3 to, double charge, double scale) {
  const Vec3 v = separation(from, to, minimum_image(cell, from, to).offset);
  if (is_coincident(inner(v, v))) return;
  const double value = (scale - 1) * charge / length_of(v);
  add_pair_term(sums, v, value, value / inner(v, v));
}

/// An atom's contribution to element n of the packed energy and virial.
HK_FUNCTION double atom_total(const AtomSums* sums, double charge, double coulomb, int n) {
  return 0.5 * coulomb * charge * (n == 0 ? sums->potential : sums->virial[n - 1]);
}

HK_END
// NOLINTEND(modernize-*)
