// The reciprocal-space kernels, built once for each precision. Charges are spread in fixed point,
// so that the order of the atomic additions does not matter.
#include "harker/periodic/kernel_status.h"
#include "harker/pme/group_totals.cl"

// One charge is 2^46, so a grid point of 64 bits holds up to 131,072 charges.
#define HK_FIXED_UNIT ((Real)70368744177664.0F)

// The reciprocal vectors as rows. This is reciprocal_of in Real, since doubles are slow on most devices.
HK_STRUCT(ReciprocalCell) { Real rows[3][3], volume; };

HK_FUNCTION ReciprocalCell reciprocal_at(HK_GLOBAL const Real* cell) {
  ReciprocalCell recip;
  for (int i = 0; i < 3; ++i) {
    HK_GLOBAL const Real* p = cell + 3 * ((i + 1) % 3);
    HK_GLOBAL const Real* q = cell + 3 * ((i + 2) % 3);
    for (int j = 0; j < 3; ++j) recip.rows[i][j] = p[(j + 1) % 3] * q[(j + 2) % 3] - p[(j + 2) % 3] * q[(j + 1) % 3];
  }
  const Real volume = cell[0] * recip.rows[0][0] + cell[1] * recip.rows[0][1] + cell[2] * recip.rows[0][2];
  for (int n = 0; n < 9; ++n) recip.rows[n / 3][n % 3] /= volume;
  recip.volume = fabs(volume);
  return recip;
}

HK_STRUCT(GridPosition) {
  int32_t first[3], is_valid;
  Real frac[3];
};

HK_FUNCTION GridPosition locate(MeshLayout mesh, const ReciprocalCell* recip, HK_GLOBAL const Real* r) {
  Real f[3];
  for (int i = 0; i < 3; ++i) f[i] = recip->rows[i][0] * r[0] + recip->rows[i][1] * r[1] + recip->rows[i][2] * r[2];
  GridPosition atom;
  atom.is_valid = is_valid_fraction(f[0], f[1], f[2]);
  const int32_t points[3] = {mesh.x, mesh.y, mesh.z};
  for (int i = 0; i < 3; ++i) {
    atom.first[i] = first_grid_point(atom.is_valid != 0 ? f[i] : (Real)0, points[i], mesh.order, atom.frac + i);
  }
  return atom;
}

HK_FUNCTION Real spline_at(HK_GLOBAL const Real* table, int terms, int n, Real frac) {
  Real sum = 0;
  for (int p = terms - 1; p >= 0; --p) sum = sum * frac + table[p * kMaxOrder + n];
  return sum;
}

HK_FUNCTION int wrap_point(int point, int points) { return point < points ? point : point - points; }

// order^2 threads per atom, each for one column along z, so that adjacent threads add to one row.
HK_KERNEL void spread_charges(uint32_t count, MeshLayout mesh, FrameOffsets frame, HK_GLOBAL const Real* cells,
                              HK_GLOBAL const Real* positions, HK_GLOBAL const Real* charges,
                              HK_GLOBAL const Real* splines, HK_GLOBAL int64_t* sums, HK_GLOBAL KernelStatus* status) {
  if (HK_GLOBAL_ID >= count) return;
  const uint32_t i = HK_GLOBAL_ID / (mesh.order * mesh.order);
  const int n = (int)(HK_GLOBAL_ID % mesh.order);
  const int m = (int)(HK_GLOBAL_ID / mesh.order % mesh.order);
  const ReciprocalCell recip = reciprocal_at(cells + frame.cell);
  const GridPosition atom = locate(mesh, &recip, positions + 3 * (uint64_t)(frame.atom + i));
  const Real charge = charges[frame.charge + i];
  if (atom.is_valid == 0) atomic_max_u32(&status->bad_atom, ~(frame.atom + i));
  if (!is_valid_charge(charge)) atomic_max_u32(&status->bad_charge, ~(frame.atom + i));
  if (charge == 0 || !is_valid_charge(charge)) return;
  const Real across = HK_FIXED_UNIT * charge * spline_at(splines, mesh.order, n, atom.frac[0]) *
                      spline_at(splines, mesh.order, m, atom.frac[1]);
  const int in_plane = wrap_point(atom.first[1] + m, mesh.y) * mesh.row_length + wrap_point(atom.first[0] + n, mesh.x);
  for (int k = 0; k < mesh.order; ++k) {
    atomic_add_i64(sums + wrap_point(atom.first[2] + k, mesh.z) * mesh.y * mesh.row_length + in_plane,
                   (int64_t)rint(across * spline_at(splines, mesh.order, k, atom.frac[2])));
  }
}

// Converts the fixed-point sums to Real and clears them. Thread 0 also checks the cell.
HK_KERNEL void convert_sums(uint32_t count, FrameOffsets frame, HK_GLOBAL const Real* cells, HK_GLOBAL int64_t* sums,
                            HK_GLOBAL Real* grid, HK_GLOBAL KernelStatus* status) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  grid[i] = (Real)sums[i] * (1 / HK_FIXED_UNIT);
  sums[i] = 0;
  if (i != 0) return;
  HK_GLOBAL const Real* c = cells + frame.cell;
  Real box = 1;
  for (int a = 0; a < 9; a += 3) box *= sqrt(c[a] * c[a] + c[a + 1] * c[a + 1] + c[a + 2] * c[a + 2]);
  // A singular cell in floats has a V / (a b c) of a few times their precision, 1e-7.
  if (!(reciprocal_at(c).volume > (Real)3e-7F * box)) atomic_max_u32(&status->bad_cell, ~frame.number);
}

// Multiplies by the influence function (see mesh_math.h). `deconvolution` has the factors of x,
// then y, then z. Each work group writes its part of the energy and virial.
HK_KERNEL void solve_terms(MeshLayout mesh, FrameOffsets frame, Real prefactor, Real decay, Real background,
                           uint32_t stride, uint32_t first_total, HK_GLOBAL const Real* cells,
                           HK_GLOBAL const Real* deconvolution, HK_GLOBAL Real* grid, HK_GLOBAL Real* totals) {
  HK_SHARED Real shared[kMaxGroupSize * kTotals];
  const ReciprocalCell recip = reciprocal_at(cells + frame.cell);
  const uint32_t across = mesh.row_length / 2;
  Real own[kTotals] = {0, 0, 0, 0, 0, 0, 0};
  for (uint32_t i = HK_GLOBAL_ID; i < across * mesh.y * mesh.z; i += stride) {
    const int x = (int)(i % across);
    const int y = (int)(i / across % mesh.y);
    const int z = (int)(i / across / mesh.y);
    Real k[3];
    for (int a = 0; a < 3; ++a) {
      k[a] = (Real)x * recip.rows[0][a] + (Real)frequency_of(y, mesh.y) * recip.rows[1][a] +
             (Real)frequency_of(z, mesh.z) * recip.rows[2][a];
    }
    const Real squared = k[0] * k[0] + k[1] * k[1] + k[2] * k[2];
    const Real inverse = i == 0 ? 0 : 1 / squared;
    Real influence = i == 0 ? background : 0;
    if (i != 0 && -decay * squared > (Real)kMinExponent) {
      influence = prefactor * exp(-decay * squared) * inverse * deconvolution[x] * deconvolution[mesh.x + y] *
                  deconvolution[mesh.x + mesh.y + z];
    }
    influence /= recip.volume;
    const Real real = grid[2 * i];
    const Real imaginary = grid[2 * i + 1];
    grid[2 * i] = real * influence;
    grid[2 * i + 1] = imaginary * influence;
    const Real energy = (x == 0 ? (Real)0.5F : 1) * influence * (real * real + imaginary * imaginary);
    const Real strain = 2 * energy * (inverse + decay);
    own[0] += energy;
    for (int a = 0; a < 3; ++a) own[1 + a] += energy - strain * k[a] * k[a];
    own[4] -= strain * k[0] * k[1];
    own[5] -= strain * k[0] * k[2];
    own[6] -= strain * k[1] * k[2];
  }
  write_group_totals(own, shared, HK_LOCAL_ID, HK_LOCAL_SIZE, totals + first_total + HK_GROUP_ID * kTotals);
}

// One thread per atom. The force comes from the analytical derivatives of the B-splines.
HK_KERNEL void gather_fields(uint32_t count, MeshLayout mesh, FrameOffsets frame, OutputModes modes,
                             HK_GLOBAL const Real* cells, HK_GLOBAL const Real* positions,
                             HK_GLOBAL const Real* charges, HK_GLOBAL const Real* splines, HK_GLOBAL const Real* grid,
                             HK_GLOBAL Real* forces, HK_GLOBAL Real* potentials) {
  const uint32_t i = HK_GLOBAL_ID;
  if (i >= count) return;
  const uint64_t index = frame.atom + i;
  const ReciprocalCell recip = reciprocal_at(cells + frame.cell);
  const GridPosition atom = locate(mesh, &recip, positions + 3 * index);
  Real weights[3][kMaxOrder];
  Real slopes[3][kMaxOrder];
  for (int a = 0; a < 3; ++a) {
    for (int n = 0; n < mesh.order; ++n) {
      weights[a][n] = spline_at(splines, mesh.order, n, atom.frac[a]);
      slopes[a][n] = spline_at(splines + kMaxOrder * kMaxOrder, mesh.order - 1, n, atom.frac[a]);
    }
  }
  Real potential = 0;
  Real slope[3] = {0, 0, 0};
  for (int k = 0; k < mesh.order; ++k) {
    for (int m = 0; m < mesh.order; ++m) {
      HK_GLOBAL const Real* row =
          grid +
          (wrap_point(atom.first[2] + k, mesh.z) * mesh.y + wrap_point(atom.first[1] + m, mesh.y)) * mesh.row_length;
      Real value = 0;
      Real by_x = 0;
      for (int n = 0; n < mesh.order; ++n) {
        const Real point = row[wrap_point(atom.first[0] + n, mesh.x)];
        value += point * weights[0][n];
        by_x += point * slopes[0][n];
      }
      potential += value * weights[1][m] * weights[2][k];
      slope[0] += by_x * weights[1][m] * weights[2][k];
      slope[1] += value * slopes[1][m] * weights[2][k];
      slope[2] += value * weights[1][m] * slopes[2][k];
    }
  }
  for (int a = 0; a < 3 && modes.forces != kOutputSkip; ++a) {
    const Real gradient = slope[0] * (Real)mesh.x * recip.rows[0][a] + slope[1] * (Real)mesh.y * recip.rows[1][a] +
                          slope[2] * (Real)mesh.z * recip.rows[2][a];
    forces[3 * index + a] =
        (modes.forces == kOutputAdd ? forces[3 * index + a] : 0) - charges[frame.charge + i] * gradient;
  }
  if (modes.potentials != kOutputSkip) {
    potentials[index] = (modes.potentials == kOutputAdd ? potentials[index] : 0) + potential;
  }
}
