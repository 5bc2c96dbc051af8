#pragma once

#include <filesystem>
#include <string>

namespace harker {

/// The one-letter codes of all the chains in a FASTA, PIR or plain file, in lower case.
std::string read_sequence(const std::filesystem::path& path);

}  // namespace harker
