// Recognises a twin that mimics a higher Laue group, by absences that no group of that class has
// (Herbst-Irmer and Sheldrick 1998, Acta Cryst. B54, 443).
#pragma once

#include "harker/symmetry/absences.h"

namespace harker {

/// The groups of half or a third the order whose twins explain the absences far better than any
/// untwinned group of this Laue group does. Usually there are none.
std::vector<SpaceGroup> twins_by_absences(const LaueGroup& laue, const Cell& reduced,
                                          const AbsenceEvidence& evidence, bool is_laue_sure);

}  // namespace harker
