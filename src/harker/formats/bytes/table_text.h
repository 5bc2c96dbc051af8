// Long tables of numbers as text, several times faster than a general formatter makes them.
#pragma once

#include <functional>
#include <ostream>
#include <string>

namespace harker {

/// Appends the value as printf's "%*.*f" would: right-aligned, and wider than the width if it must
/// be. A value that is not finite is written as "?".
void append_fixed(std::string& text, double value, int width, int decimals = 0);

/// Writes what add(text, row) appends for each row, in order. The rows are made on all threads.
void write_rows(std::ostream& out, size_t count,
                const std::function<void(std::string&, size_t)>& add);

/// The number of decimals that shows a typical sigma to at least three significant digits.
int decimals_for(double sigma);

/// The start of a CIF loop, from the names of its items with spaces between them.
std::string cif_loop_head(const char* category, std::string_view names);

}  // namespace harker
