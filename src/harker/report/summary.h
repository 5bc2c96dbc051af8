// The parts of the summary for a terminal.
#pragma once

#include "harker/report/model_report.h"

namespace harker {

class Summary {
 public:
  /// Wraps the text beside its label.
  void line(std::string_view label, const std::string& text);

  std::string out;
};

/// Formats a number for a table, as a dash if it was not measured.
std::string figure(double value, int width, int decimals);

struct Report;

/// The clusters, wavelengths, conditions and differences.
void describe_parts(const Report& report, Summary& summary);
void describe_data(const DataReport& data, Summary& summary);
void describe_model(const ModelReport& report, bool with_shells, Summary& summary);

}  // namespace harker
