// Reads the values of options from text. A bad one is an InputError that gives the cause.
#pragma once

#include <string>
#include <vector>

#include "harker/experiment/experiment.h"

namespace harker {

double number_from(const std::string& text, double min, double max);
int integer_from(const std::string& text, int min, int max);
/// Exactly `count` numbers, separated by commas or spaces.
std::vector<double> numbers_from(const std::string& text, size_t count);
Cell cell_from(const std::string& text);
SpaceGroup group_from(const std::string& text);
/// A range "A-B", or one frame number.
FrameRange frames_from(const std::string& text);

}  // namespace harker
