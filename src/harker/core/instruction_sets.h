#pragma once

namespace harker {

/// Keeps the vector code to the set that the variable HARKER_SIMD names, if it is set: avx2, or
/// portable for plain C++. Call it before any work. An InputError for another name.
void limit_instruction_set();

}  // namespace harker
