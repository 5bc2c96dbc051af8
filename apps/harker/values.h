// Options' values from text. Faults are InputErrors that give the cause.
#pragma once

#include <string>
#include <vector>

#include "harker/experiment/experiment.h"

namespace harker::cli {

double number_from(const std::string& text, double least, double most);
int integer_from(const std::string& text, int least, int most);
/// Exactly so many, apart by commas or spaces.
std::vector<double> numbers_from(const std::string& text, size_t count);
Cell cell_from(const std::string& text);
SpaceGroup group_from(const std::string& text);
/// "A-B", or one frame.
FrameRange frames_from(const std::string& text);

}  // namespace harker::cli
