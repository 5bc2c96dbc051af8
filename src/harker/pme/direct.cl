// The real-space sum, the exclusions and the self term, with one thread per atom.
#include "harker/neighbors/bvh_math.h"
#include "harker/periodic/kernel_status.h"
#include "harker/pme/direct_math.h"
#include "harker/pme/group_totals.cl"

// The caller's arrays hold floats or doubles.
HK_FUNCTION double number_at(HK_GLOBAL const uint8_t* numbers, uint32_t is_single, uint64_t i) {
  return is_single != 0 ? ((HK_GLOBAL const float*)numbers)[i] : ((HK_GLOBAL const double*)numbers)[i];
}

HK_FUNCTION void add_number(HK_GLOBAL uint8_t* numbers, uint32_t is_single, uint64_t i, double value) {
  if (is_single != 0) {
    ((HK_GLOBAL float*)numbers)[i] += (float)value;
  } else {
    ((HK_GLOBAL double*)numbers)[i] += value;
  }
}

// Each frame has `groups` work groups. `starts` indexes the exclusions of the first `paired` atoms.
HK_KERNEL void sum_directly(DirectSetup setup, OutputModes modes, uint32_t is_single, uint32_t groups,
                            uint32_t charge_step, uint32_t paired, HK_GLOBAL const uint8_t* charges,
                            HK_GLOBAL const uint32_t* starts, HK_GLOBAL const Exclusion* exclusions,
                            HK_GLOBAL const WrappedAtom* wrapped, HK_GLOBAL uint8_t* forces,
                            HK_GLOBAL uint8_t* potentials, HK_GLOBAL double* totals, HK_GLOBAL KernelStatus* status,
                            HK_BVH_PARAMETERS) {
  HK_SHARED double shared[kMaxGroupSize * kTotals];
  const uint32_t frame = HK_GROUP_ID / groups;
  const uint32_t slot = HK_GROUP_ID % groups * HK_LOCAL_SIZE + HK_LOCAL_ID;
  const Bvh bvh = bvh_of_frame(frame, layout, cells, extents, atoms, boxes);
  double own_totals[kTotals] = {0, 0, 0, 0, 0, 0, 0};
  if (slot < bvh.count && has_too_many_pairs(bvh.cell, bvh.count, setup.cutoff)) {
    atomic_max_u32(&status->too_many_pairs, ~frame);
  } else if (slot < bvh.count) {
    HK_GLOBAL const WrappedAtom* self = bvh.atoms + slot;
    const uint32_t i = self->index;
    const uint32_t row = frame * layout.atoms + i;
    const uint32_t first_charge = frame * charge_step;
    const double charge = number_at(charges, is_single, first_charge + i);
    HK_GLOBAL const Exclusion* own_exclusions = exclusions + starts[min(i, paired)];
    const uint32_t exclusion_count = i < paired ? starts[i + 1] - starts[i] : 0;
    const double central = self_potential(setup.alpha);

    AtomSums sums = {0, {0, 0, 0}, {0, 0, 0, 0, 0, 0}};
    for (Traversal walk = start_traversal(bvh, self->pos, setup.cutoff, kUnlimitedRange);
         next_atom(bvh, &walk, setup.cutoff);) {
      const double other = number_at(charges, is_single, first_charge + walk.atom->index);
      const double squared = inner(walk.vector, walk.vector);
      if (is_coincident(squared)) {
        // The traversal also finds the atom itself, which gives the self term.
        sums.potential -= central * other;
        if (walk.atom != self && charge * other != 0 && !excludes(own_exclusions, exclusion_count, walk.atom->index)) {
          atomic_max_u32(&status->coincident_atom, ~row);
        }
      } else if (squared < setup.cutoff * setup.cutoff) {
        const double value = other * erfc(setup.alpha * sqrt(squared)) / sqrt(squared);
        add_pair_term(&sums, walk.vector, value,
                      (value + other * central * exp(-setup.alpha * setup.alpha * squared)) / squared);
      }
    }
    for (uint32_t n = 0; n < exclusion_count; ++n) {
      const Exclusion exclusion = own_exclusions[n];
      add_exclusion(&sums, bvh.cell, self->pos, wrapped[frame * layout.atoms + exclusion.index].pos,
                    number_at(charges, is_single, first_charge + exclusion.index), exclusion.scale);
    }

    if (modes.forces != kOutputSkip) {
      add_number(forces, is_single, 3 * (uint64_t)row, setup.coulomb * charge * sums.field.x);
      add_number(forces, is_single, 3 * (uint64_t)row + 1, setup.coulomb * charge * sums.field.y);
      add_number(forces, is_single, 3 * (uint64_t)row + 2, setup.coulomb * charge * sums.field.z);
    }
    if (modes.potentials != kOutputSkip) add_number(potentials, is_single, row, setup.coulomb * sums.potential);
    for (int n = 0; n < kTotals; ++n) own_totals[n] = atom_total(&sums, charge, setup.coulomb, n);
  }
  write_group_totals(own_totals, shared, HK_LOCAL_ID, HK_LOCAL_SIZE, totals + (uint64_t)HK_GROUP_ID * kTotals);
}
