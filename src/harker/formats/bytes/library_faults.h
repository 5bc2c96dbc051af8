#pragma once

#include <filesystem>
#include <string>

#include "harker/core/error.h"

namespace harker {

/// Returns read(). An exception from a library's parser becomes an InputError that names the file,
/// with `prefix` before the library's own message.
template <class Read>
auto naming_file_in_faults(const std::filesystem::path& path, const char* prefix,
                           const Read& read) {
  try {
    return read();
  } catch (const InputError&) {
    throw;
  } catch (const std::exception& error) {
    throw InputError(path, std::string(prefix) + ": " + error.what());
  }
}

}  // namespace harker
