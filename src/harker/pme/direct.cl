// The direct sum, the scaled pairs and the self term, with a thread to each atom.
#include "harker/neighbors/tree_math.h"
#include "harker/periodic/findings.h"
#include "harker/pme/direct_math.h"
#include "harker/pme/group_totals.cl"

// The caller's arrays are of either precision.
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

// A frame has `groups` of its own. `starts` covers the first `paired` atoms.
HK_KERNEL void sum_directly(DirectSetup setup, OutputModes modes, uint32_t is_single, uint32_t groups,
                            uint32_t charge_step, uint32_t paired, HK_GLOBAL const uint8_t* charges,
                            HK_GLOBAL const uint32_t* starts, HK_GLOBAL const Partner* partners,
                            HK_GLOBAL const PlacedAtom* placed, HK_GLOBAL uint8_t* forces,
                            HK_GLOBAL uint8_t* potentials, HK_GLOBAL double* totals,
                            HK_GLOBAL Findings* findings, HK_BVH_PARAMETERS) {
  HK_SHARED double shared[kMostLanes * kTotals];
  const uint32_t frame = HK_GROUP / groups;
  const uint32_t place = HK_GROUP % groups * HK_LANES + HK_LANE;
  const Tree tree = tree_of_frame(frame, layout, cells, tallies, atoms, boxes);
  double own_totals[kTotals] = {0, 0, 0, 0, 0, 0, 0};
  if (place < tree.count && has_too_many_pairs(tree.cell, tree.count, setup.cutoff)) {
    raise_atomically(&findings->crowded_frame, ~frame);
  } else if (place < tree.count) {
    HK_GLOBAL const PlacedAtom* own = tree.atoms + place;
    const uint32_t i = own->index;
    const uint32_t row = frame * layout.atoms + i;
    const uint32_t first_charge = frame * charge_step;
    const double charge = number_at(charges, is_single, first_charge + i);
    HK_GLOBAL const Partner* own_partners = partners + starts[min(i, paired)];
    const uint32_t partner_count = i < paired ? starts[i + 1] - starts[i] : 0;
    const double central = central_potential(setup.alpha);

    AtomSums sums = {0, {0, 0, 0}, {0, 0, 0, 0, 0, 0}};
    for (Walk walk = start_walk(tree, own->at, setup.cutoff, 1e9); walk_on(tree, &walk, setup.cutoff);) {
      const double other = number_at(charges, is_single, first_charge + walk.atom->index);
      const double squared = inner(walk.vector, walk.vector);
      if (is_coincident(squared)) {
        // The atom itself comes this way too, which is the self term.
        sums.potential -= central * other;
        if (walk.atom != own && charge * other != 0 && !excludes(own_partners, partner_count, walk.atom->index)) {
          raise_atomically(&findings->coincident_atom, ~row);
        }
      } else if (squared < setup.cutoff * setup.cutoff) {
        const double value = other * erfc(setup.alpha * sqrt(squared)) / sqrt(squared);
        add_source(&sums, walk.vector, value, (value + other * central * exp(-setup.alpha * setup.alpha * squared)) / squared);
      }
    }
    for (uint32_t n = 0; n < partner_count; ++n) {
      const Partner partner = own_partners[n];
      add_partner(&sums, tree.cell, own->at, placed[frame * layout.atoms + partner.index].at,
                  number_at(charges, is_single, first_charge + partner.index), partner.scale);
    }

    if (modes.forces != kUnwanted) {
      add_number(forces, is_single, 3 * (uint64_t)row, setup.coulomb * charge * sums.field.x);
      add_number(forces, is_single, 3 * (uint64_t)row + 1, setup.coulomb * charge * sums.field.y);
      add_number(forces, is_single, 3 * (uint64_t)row + 2, setup.coulomb * charge * sums.field.z);
    }
    if (modes.potentials != kUnwanted) add_number(potentials, is_single, row, setup.coulomb * sums.potential);
    for (int n = 0; n < kTotals; ++n) own_totals[n] = share_of_total(&sums, charge, setup.coulomb, n);
  }
  write_group_totals(own_totals, shared, HK_LANE, HK_LANES, totals + (uint64_t)HK_GROUP * kTotals);
}
