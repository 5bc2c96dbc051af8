#include "harker/index/indexer.h"

#include <fmt/core.h>

#include "harker/core/error.h"
#include "harker/index/basis_search.h"
#include "harker/index/cell_search.h"
#include "harker/index/fft_search.h"

namespace harker {
namespace {

// With less rotation the points are a thin sheet, whose three-dimensional transform is all streaks.
constexpr double kWideSweepDegrees = 10;

class FftIndexer : public Indexer {
 public:
  using Search = std::vector<Vec3> (*)(std::span<const Vec3>, double, Accelerator*);

  FftIndexer(std::string name, Search search, Accelerator* accelerator)
      : name_(std::move(name)), search_(search), accelerator_(accelerator) {}
  std::string name() const override { return name_; }
  std::vector<RealBasis> propose(std::span<const Vec3> points,
                                 const LatticeSearch& search) const override {
    return bases_from_vectors(search_(points, search.max_cell, accelerator_), points, search);
  }

 private:
  std::string name_;
  Search search_;
  Accelerator* accelerator_;
};

class KnownCellIndexer : public Indexer {
 public:
  explicit KnownCellIndexer(Accelerator* accelerator) : scorer_(accelerator) {}
  std::string name() const override { return kKnownCellIndexer; }
  std::vector<RealBasis> propose(std::span<const Vec3> points,
                                 const LatticeSearch& search) const override {
    if (!search.known_cell) return {};
    const std::vector<FoundCell> cells = search_known_cell(points, *search.known_cell, scorer_);
    std::vector<RealBasis> bases(cells.size());
    std::ranges::transform(cells, bases.begin(), &FoundCell::basis);
    return bases;
  }

 private:
  SampleScorer scorer_;
};

std::unique_ptr<Indexer> make_indexer(const std::string& name, const IndexerNeeds& needs) {
  Accelerator* const device = needs.accelerator;
  if (name == "fft3d") return std::make_unique<FftIndexer>(name, periods_by_3d_fft, device);
  if (name == "fft1d") return std::make_unique<FftIndexer>(name, periods_by_1d_fft, device);
  if (name != kKnownCellIndexer) {
    throw InputError(
        fmt::format("there is no indexer '{}': use auto, fft3d, fft1d or known-cell", name));
  }
  if (!needs.knows_cell) throw InputError("the indexer known-cell needs --cell");
  return std::make_unique<KnownCellIndexer>(device);
}

}  // namespace

std::vector<std::string> indexer_names() { return {"fft3d", "fft1d", kKnownCellIndexer}; }

IndexerChoice choose_indexers(const IndexerNeeds& needs) {
  IndexerChoice choice;
  if (needs.name != "auto") {
    choice.indexers.push_back(make_indexer(needs.name, needs));
    choice.reason = "it was asked for";
    return choice;
  }
  if (needs.rotation_degrees == 0 && needs.knows_cell) {
    choice.indexers.push_back(make_indexer(kKnownCellIndexer, needs));
    choice.indexers.push_back(make_indexer("fft1d", needs));
    choice.reason = "the frames are stills of a known cell";
    return choice;
  }
  const bool wide = needs.rotation_degrees >= kWideSweepDegrees;
  choice.indexers.push_back(make_indexer(wide ? "fft3d" : "fft1d", needs));
  choice.indexers.push_back(make_indexer(wide ? "fft1d" : "fft3d", needs));
  choice.reason = fmt::format("the spots cover {} {:.3g} degrees", wide ? "a full" : "only",
                              needs.rotation_degrees);
  return choice;
}

}  // namespace harker
