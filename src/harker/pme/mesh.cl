// The mesh's stages, built once for each precision. Charges are spread in fixed point, so that the order
// of the atomic additions does not matter.
#include "harker/periodic/findings.h"
#include "harker/pme/group_totals.cl"

// 2^46 units to a charge, and so 131,072 charges to a point.
#define HK_FIXED_UNIT ((Real)70368744177664.0F)

// Its rows take a position to fractions.
HK_STRUCT(Dual) { Real rows[3][3], volume; };

HK_FUNCTION Dual dual_at(HK_GLOBAL const Real* cell) {
  Dual dual;
  for (int i = 0; i < 3; ++i) {
    HK_GLOBAL const Real* p = cell + 3 * ((i + 1) % 3);
    HK_GLOBAL const Real* q = cell + 3 * ((i + 2) % 3);
    for (int j = 0; j < 3; ++j) dual.rows[i][j] = p[(j + 1) % 3] * q[(j + 2) % 3] - p[(j + 2) % 3] * q[(j + 1) % 3];
  }
  const Real volume = cell[0] * dual.rows[0][0] + cell[1] * dual.rows[0][1] + cell[2] * dual.rows[0][2];
  for (int n = 0; n < 9; ++n) dual.rows[n / 3][n % 3] /= volume;
  dual.volume = fabs(volume);
  return dual;
}

HK_STRUCT(Located) {
  int32_t first[3], is_sound;
  Real within[3];
};

HK_FUNCTION Located locate(MeshLayout mesh, const Dual* dual, HK_GLOBAL const Real* r) {
  Real f[3];
  for (int i = 0; i < 3; ++i) f[i] = dual->rows[i][0] * r[0] + dual->rows[i][1] * r[1] + dual->rows[i][2] * r[2];
  Located atom;
  atom.is_sound = is_sound_fraction(f[0], f[1], f[2]);
  const int32_t points[3] = {mesh.x, mesh.y, mesh.z};
  for (int i = 0; i < 3; ++i) {
    atom.first[i] = first_point(atom.is_sound != 0 ? f[i] : (Real)0, points[i], mesh.order, atom.within + i);
  }
  return atom;
}

HK_FUNCTION Real spline_at(HK_GLOBAL const Real* table, int terms, int n, Real within) {
  Real sum = 0;
  for (int p = terms - 1; p >= 0; --p) sum = sum * within + table[p * kMostOrder + n];
  return sum;
}

HK_FUNCTION int wrapped(int point, int points) { return point < points ? point : point - points; }

// A thread to each of an atom's points in a plane, so that neighbouring threads add to one row.
HK_KERNEL void spread_charges(uint32_t count, MeshLayout mesh, FramePlace frame,
                              HK_GLOBAL const Real* cells, HK_GLOBAL const Real* positions,
                              HK_GLOBAL const Real* charges, HK_GLOBAL const Real* splines,
                              HK_GLOBAL int64_t* sums, HK_GLOBAL Findings* findings) {
  if (HK_THREAD >= count) return;
  const uint32_t i = HK_THREAD / (mesh.order * mesh.order);
  const int n = (int)(HK_THREAD % mesh.order);
  const int m = (int)(HK_THREAD / mesh.order % mesh.order);
  const Dual dual = dual_at(cells + frame.cell);
  const Located atom = locate(mesh, &dual, positions + 3 * (uint64_t)(frame.atom + i));
  const Real charge = charges[frame.charge + i];
  if (atom.is_sound == 0) raise_atomically(&findings->bad_atom, ~(frame.atom + i));
  if (!is_sound_charge(charge)) raise_atomically(&findings->bad_charge, ~(frame.atom + i));
  if (charge == 0 || !is_sound_charge(charge)) return;
  const Real across = HK_FIXED_UNIT * charge * spline_at(splines, mesh.order, n, atom.within[0]) *
                      spline_at(splines, mesh.order, m, atom.within[1]);
  const int in_plane = wrapped(atom.first[1] + m, mesh.y) * mesh.row_length + wrapped(atom.first[0] + n, mesh.x);
  for (int k = 0; k < mesh.order; ++k) {
    add_wide_atomically(sums + wrapped(atom.first[2] + k, mesh.z) * mesh.y * mesh.row_length + in_plane,
                        (int64_t)rint(across * spline_at(splines, mesh.order, k, atom.within[2])));
  }
}

// Also judges the cell, and leaves the sums clear for the next frame.
HK_KERNEL void take_sums(uint32_t count, FramePlace frame, HK_GLOBAL const Real* cells,
                         HK_GLOBAL int64_t* sums, HK_GLOBAL Real* grid, HK_GLOBAL Findings* findings) {
  const uint32_t i = HK_THREAD;
  if (i >= count) return;
  grid[i] = (Real)sums[i] * (1 / HK_FIXED_UNIT);
  sums[i] = 0;
  if (i != 0) return;
  HK_GLOBAL const Real* c = cells + frame.cell;
  Real box = 1;
  for (int a = 0; a < 9; a += 3) box *= sqrt(c[a] * c[a] + c[a + 1] * c[a + 1] + c[a + 2] * c[a + 2]);
  if (!(dual_at(c).volume > (Real)3e-7F * box)) raise_atomically(&findings->bad_cell, ~frame.number);
}

// `sharpening` has the factors of x, then y, then z. Each group writes its part of the totals.
HK_KERNEL void solve_terms(MeshLayout mesh, FramePlace frame, Real strength, Real decay, Real background,
                           uint32_t stride, uint32_t first_total, HK_GLOBAL const Real* cells,
                           HK_GLOBAL const Real* sharpening, HK_GLOBAL Real* grid, HK_GLOBAL Real* totals) {
  HK_SHARED Real shared[kMostLanes * kTotals];
  const Dual dual = dual_at(cells + frame.cell);
  const uint32_t across = mesh.row_length / 2;
  Real own[kTotals] = {0, 0, 0, 0, 0, 0, 0};
  for (uint32_t i = HK_THREAD; i < across * mesh.y * mesh.z; i += stride) {
    const int x = (int)(i % across);
    const int y = (int)(i / across % mesh.y);
    const int z = (int)(i / across / mesh.y);
    Real k[3];
    for (int a = 0; a < 3; ++a) {
      k[a] = (Real)x * dual.rows[0][a] + (Real)wave_of(y, mesh.y) * dual.rows[1][a] + (Real)wave_of(z, mesh.z) * dual.rows[2][a];
    }
    const Real squared = k[0] * k[0] + k[1] * k[1] + k[2] * k[2];
    const Real inverse = i == 0 ? 0 : 1 / squared;
    Real green = i == 0 ? background : 0;
    if (i != 0 && -decay * squared > (Real)kLeastExponent) {
      green = strength * exp(-decay * squared) * inverse * sharpening[x] * sharpening[mesh.x + y] * sharpening[mesh.x + mesh.y + z];
    }
    green /= dual.volume;
    const Real real = grid[2 * i];
    const Real imaginary = grid[2 * i + 1];
    grid[2 * i] = real * green;
    grid[2 * i + 1] = imaginary * green;
    const Real energy = (x == 0 ? (Real)0.5F : 1) * green * (real * real + imaginary * imaginary);
    const Real strain = 2 * energy * (inverse + decay);
    own[0] += energy;
    for (int a = 0; a < 3; ++a) own[1 + a] += energy - strain * k[a] * k[a];
    own[4] -= strain * k[0] * k[1];
    own[5] -= strain * k[0] * k[2];
    own[6] -= strain * k[1] * k[2];
  }
  write_group_totals(own, shared, HK_LANE, HK_LANES, totals + first_total + HK_GROUP * kTotals);
}

HK_KERNEL void gather_fields(uint32_t count, MeshLayout mesh, FramePlace frame, OutputModes modes,
                             HK_GLOBAL const Real* cells, HK_GLOBAL const Real* positions,
                             HK_GLOBAL const Real* charges, HK_GLOBAL const Real* splines,
                             HK_GLOBAL const Real* grid, HK_GLOBAL Real* forces, HK_GLOBAL Real* potentials) {
  const uint32_t i = HK_THREAD;
  if (i >= count) return;
  const uint64_t place = frame.atom + i;
  const Dual dual = dual_at(cells + frame.cell);
  const Located atom = locate(mesh, &dual, positions + 3 * place);
  Real weights[3][kMostOrder];
  Real slopes[3][kMostOrder];
  for (int a = 0; a < 3; ++a) {
    for (int n = 0; n < mesh.order; ++n) {
      weights[a][n] = spline_at(splines, mesh.order, n, atom.within[a]);
      slopes[a][n] = spline_at(splines + kMostOrder * kMostOrder, mesh.order - 1, n, atom.within[a]);
    }
  }
  Real potential = 0;
  Real slope[3] = {0, 0, 0};
  for (int k = 0; k < mesh.order; ++k) {
    for (int m = 0; m < mesh.order; ++m) {
      HK_GLOBAL const Real* row = grid + (wrapped(atom.first[2] + k, mesh.z) * mesh.y + wrapped(atom.first[1] + m, mesh.y)) * mesh.row_length;
      Real value = 0;
      Real by_x = 0;
      for (int n = 0; n < mesh.order; ++n) {
        const Real point = row[wrapped(atom.first[0] + n, mesh.x)];
        value += point * weights[0][n];
        by_x += point * slopes[0][n];
      }
      potential += value * weights[1][m] * weights[2][k];
      slope[0] += by_x * weights[1][m] * weights[2][k];
      slope[1] += value * slopes[1][m] * weights[2][k];
      slope[2] += value * weights[1][m] * slopes[2][k];
    }
  }
  for (int a = 0; a < 3 && modes.forces != kUnwanted; ++a) {
    const Real gradient = slope[0] * (Real)mesh.x * dual.rows[0][a] + slope[1] * (Real)mesh.y * dual.rows[1][a] + slope[2] * (Real)mesh.z * dual.rows[2][a];
    forces[3 * place + a] = (modes.forces == kAdded ? forces[3 * place + a] : 0) - charges[frame.charge + i] * gradient;
  }
  if (modes.potentials != kUnwanted) {
    potentials[place] = (modes.potentials == kAdded ? potentials[place] : 0) + potential;
  }
}
