#pragma once

#include <span>

#include "command.h"

namespace harker::cli {

/// An InputError that names the nearest known word, if the command or an option is mistyped. The
/// words follow the program's name, and each command lists all of its options.
void check_spelling(std::span<const std::string> words, const std::vector<Command>& commands);

/// Such as "-j" and "--threads".
std::vector<std::string> names_of(const Command& command);

}  // namespace harker::cli
