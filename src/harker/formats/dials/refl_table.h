// The container of DIALS's .refl files: named, typed columns in MessagePack. Its map of identifiers
// has integer keys, which the JSON library's MessagePack reader does not take.
#pragma once

#include <array>
#include <cstring>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "harker/core/parallel.h"
#include "harker/crystal/miller.h"
#include "harker/formats/bytes/file_io.h"

namespace harker {

using Triple = std::array<double, 3>;
using Bounds = std::array<int32_t, 6>;

/// A column's type, as the file names it.
const char* refl_type(auto) = delete;
inline const char* refl_type(double) { return "double"; }
inline const char* refl_type(int32_t) { return "int"; }
inline const char* refl_type(uint64_t) { return "std::size_t"; }
inline const char* refl_type(uint8_t) { return "bool"; }
inline const char* refl_type(Triple) { return "vec3<double>"; }
inline const char* refl_type(Bounds) { return "int6"; }
inline const char* refl_type(Miller) { return "cctbx::miller::index<>"; }
inline constexpr const char* kShoeboxType = "Shoebox<>";

/// A view of one column, which may be absent.
template <class T>
class ReflColumn {
 public:
  explicit ReflColumn(ByteSpan bytes = {}) : bytes_(bytes) {}
  explicit operator bool() const { return !bytes_.empty(); }
  T at(size_t row, T if_absent = {}) const {
    if (*this) std::memcpy(&if_absent, &bytes_[row * sizeof(T)], sizeof(T));
    return if_absent;
  }

 private:
  ByteSpan bytes_;
};

/// Holds a whole .refl file, and gives views of its columns. Faults are InputErrors.
class ReflReader {
 public:
  explicit ReflReader(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  size_t rows() const { return rows_; }
  /// The experiments' identifiers, by the column `id`.
  const std::map<int, std::string>& identifiers() const { return identifiers_; }
  /// A column's raw bytes; empty if it is absent. A row size of 0 means that the rows differ in
  /// size.
  ByteSpan bytes(const std::string& name, const char* type, size_t row_size, bool required) const;

  template <class T>
  ReflColumn<T> optional(const std::string& name) const {
    return ReflColumn<T>(bytes(name, refl_type(T()), sizeof(T), false));
  }
  template <class T>
  ReflColumn<T> required(const std::string& name) const {
    return ReflColumn<T>(bytes(name, refl_type(T()), sizeof(T), true));
  }

 private:
  std::filesystem::path path_;
  Bytes content_;
  size_t rows_ = 0;
  std::map<int, std::string> identifiers_;
  std::map<std::string, std::pair<std::string, ByteSpan>> columns_;
};

/// Writes a .refl file. Each column is a function, which is called only as the file is written, so
/// that one column at a time is in memory.
class ReflWriter {
 public:
  using Fill = std::function<void(Bytes&)>;

  ReflWriter(size_t rows, std::vector<std::string> identifiers)
      : rows_(rows), identifiers_(std::move(identifiers)) {}

  void add_bytes(const std::string& name, const char* type, Fill fill) {
    columns_[name] = {type, std::move(fill)};
  }
  /// Several threads may call the function at once.
  template <class T>
  void add(const std::string& name, const std::function<T(size_t)>& value_of_row) {
    add_bytes(name, refl_type(T()), [value_of_row, rows = rows_](Bytes& out) {
      out.resize(rows * sizeof(T));
      parallel_each(rows, 8192, [&](size_t row) {
        const T value = value_of_row(row);
        std::memcpy(&out[row * sizeof(T)], &value, sizeof(T));
      });
    });
  }
  void write(const std::filesystem::path& path) const;

 private:
  size_t rows_;
  std::vector<std::string> identifiers_;
  std::map<std::string, std::pair<std::string, Fill>> columns_;
};

}  // namespace harker
