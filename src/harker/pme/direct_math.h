// The direct part of the Ewald sum at one atom, for the CPU and for kernels.
// NOLINTBEGIN(modernize-*)
#pragma once

#include "harker/periodic/cell_math.h"
#include "harker/pme/mesh_math.h"

HK_BEGIN

/// One atom's scaled pair.
HK_STRUCT(Partner) {
  double scale;
  int32_t index, unused;
};

HK_STRUCT(DirectSetup) { double alpha, cutoff, coulomb; };

/// Ten million neighbours for each atom are surely a mistake, and would take hours.
HK_FUNCTION bool has_too_many_pairs(HK_GLOBAL const PeriodicCell* cell, double atoms,
                                    double cutoff) {
  return 4.19 * cutoff * cutoff * cutoff * atoms > 1e7 * fabs(volume_of(cell->reduced));
}

/// What the other charges make at an atom, without Coulomb's constant. The strain is the sum of
/// their xx, yy, zz, xy, xz and yz parts of the virial.
HK_STRUCT(AtomSums) {
  double potential;
  Vec3 field;
  double strain[6];
};

/// Atoms nearer than a millionth of an angstrom are at one point.
#define HK_COINCIDENT_SQUARED 1e-12
HK_FUNCTION bool is_coincident(double squared) { return squared < HK_COINCIDENT_SQUARED; }

/// Adds a charge's potential `value`, whose slope is -`fall` times its distance.
HK_FUNCTION void add_source(AtomSums* sums, Vec3 to, double value, double fall) {
  sums->potential += value;
  sums->field = minus(sums->field, times(to, fall));
  sums->strain[0] += fall * to.x * to.x;
  sums->strain[1] += fall * to.y * to.y;
  sums->strain[2] += fall * to.z * to.z;
  sums->strain[3] += fall * to.x * to.y;
  sums->strain[4] += fall * to.x * to.z;
  sums->strain[5] += fall * to.y * to.z;
}

/// The mesh's potential at the centre of a unit charge, which the direct part takes back.
HK_FUNCTION double central_potential(double alpha) { return 2 * alpha / sqrt(kPi); }

/// Two charges may share a point only if they exclude each other.
HK_FUNCTION bool excludes(HK_GLOBAL const Partner* partners, uint32_t count, int32_t other) {
  for (uint32_t i = 0; i < count; ++i) {
    if (partners[i].index == other) return partners[i].scale == 0;
  }
  return false;
}

/// Takes back what a scaled pair loses of its plain Coulomb term.
HK_FUNCTION void add_partner(AtomSums* sums, HK_GLOBAL const PeriodicCell* cell, Vec3 from, Vec3 to,
                             double charge, double scale) {
  const Vec3 v = between(from, to, nearest_image(cell, from, to).offset);
  if (is_coincident(inner(v, v))) return;
  const double value = (scale - 1) * charge / length_of(v);
  add_source(sums, v, value, value / inner(v, v));
}

/// An atom's share of the nth of the totals.
HK_FUNCTION double share_of_total(const AtomSums* sums, double charge, double coulomb, int n) {
  return 0.5 * coulomb * charge * (n == 0 ? sums->potential : sums->strain[n - 1]);
}

HK_END
// NOLINTEND(modernize-*)
