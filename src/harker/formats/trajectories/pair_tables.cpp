#include "harker/formats/trajectories/pair_tables.h"

#include <fmt/compile.h>

#include "harker/core/parallel.h"
#include "harker/formats/bytes/line_reader.h"
#include "harker/formats/bytes/text.h"

namespace harker {
namespace {

// Printing the pairs takes longer than finding them, so the threads share it. Unlike write_rows,
// this lets the caller size the blocks: one atom may have one line or thousands.
template <class Print>
void write_in_blocks(std::ostream& out, size_t count, size_t block, const Print& print) {
  std::vector<fmt::memory_buffer> texts((count + block - 1) / block);
  const auto fill = [&](size_t n) {
    for (size_t i = n * block; i < std::min((n + 1) * block, count); ++i) print(texts[n], i);
  };
  parallel_stream(texts.size(), {}, fill, [&](size_t n) {
    const fmt::memory_buffer text = std::move(texts[n]);
    out.write(text.data(), static_cast<std::streamsize>(text.size()));
  });
}

}  // namespace

size_t write_pairs(std::ostream& out, size_t frame, const NeighborRows& rows,
                   std::span<const double> vectors) {
  const size_t atoms = rows.starts.size - 1;
  write_in_blocks(
      out, atoms, 20000 * atoms / (rows.entries.size + 1) + 1,
      [&](fmt::memory_buffer& text, size_t i) {
        for (int64_t n = rows.starts[i]; n < rows.starts[i + 1] && rows.entries[n].index >= 0;
             ++n) {
          const auto& [distance, j, shift] = rows.entries[n];
          fmt::format_to(fmt::appender(text), FMT_COMPILE("{}\t{}\t{}\t{:.9g}\t{}\t{}\t{}"), frame,
                         i, j, distance, shift[0], shift[1], shift[2]);
          for (size_t axis = 0; axis < 3 && !vectors.empty(); ++axis) {
            fmt::format_to(fmt::appender(text), FMT_COMPILE("\t{:.9g}"), vectors[3 * n + axis]);
          }
          text.push_back('\n');
        }
      });
  return std::ranges::count_if(rows.entries,
                               [](const Neighbor& entry) { return entry.index >= 0; });
}

void write_numbers(std::ostream& out, std::span<const double> numbers, size_t per_line) {
  write_in_blocks(out, numbers.size(), 20000, [&](fmt::memory_buffer& text, size_t i) {
    fmt::format_to(fmt::appender(text), FMT_COMPILE("{}{}"), numbers[i],
                   (i + 1) % per_line == 0 ? '\n' : ' ');
  });
}

std::vector<ScaledPair> read_scaled_pairs(const std::filesystem::path& path) {
  LineReader lines(path);
  std::vector<ScaledPair> pairs;
  while (lines.next()) {
    const std::string_view text = lines.line().substr(0, lines.line().find('#'));
    const auto words = split(text, text.find(';') != std::string_view::npos ? " \t;" : " \t,");
    if (words.empty() || (pairs.empty() && lower_case(words[0]) == "i")) continue;
    if (words.size() != 2 && words.size() != 3) lines.fail("a pair is 'i j', or 'i j scale'");
    pairs.push_back({static_cast<int32_t>(lines.count(words[0], "i")),
                     static_cast<int32_t>(lines.count(words[1], "j")),
                     words.size() == 3 ? lines.number(words[2], "the scale") : 0});
    if (pairs.back().i == pairs.back().j) lines.fail("an atom cannot be paired with itself");
  }
  return pairs;
}

}  // namespace harker
