// What the report says of a solved small molecule, and of SAD phasing.
#pragma once

#include "harker/report/json_values.h"
#include "harker/report/report.h"
#include "harker/report/summary.h"

namespace harker {

/// Adds `structure` or `phasing`, if the report has one.
void add_ab_initio_json(const Report& report, ReportJson& json);
void describe_ab_initio(const Report& report, Summary& summary);
/// The verdict's words on either, to follow "the"; empty if there is neither.
std::string ab_initio_clause(const Report& report);
/// The atoms with their Cartesian U, and the bonds among them.
ReportJson molecule_picture(const Molecule& molecule);

}  // namespace harker
