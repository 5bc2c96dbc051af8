#include "harker/index/indexer.h"

#include <fmt/core.h>

#include "harker/core/error.h"
#include "harker/index/basis_search.h"
#include "harker/index/fft_search.h"

namespace harker {
namespace {

// Under this, the spots are a thin sheet, whose three-dimensional transform is all streaks.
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

std::unique_ptr<Indexer> make_indexer(const std::string& name, Accelerator* accelerator) {
  if (name == "fft3d") return std::make_unique<FftIndexer>(name, periods_by_3d_fft, accelerator);
  if (name == "fft1d") return std::make_unique<FftIndexer>(name, periods_by_1d_fft, accelerator);
  throw InputError(fmt::format("there is no indexer '{}': use auto, fft3d or fft1d", name));
}

}  // namespace

std::vector<std::string> indexer_names() { return {"fft3d", "fft1d"}; }

IndexerChoice choose_indexers(const IndexerNeeds& needs) {
  IndexerChoice choice;
  if (needs.name != "auto") {
    choice.indexers.push_back(make_indexer(needs.name, needs.accelerator));
    choice.reason = "it was asked for";
    return choice;
  }
  const bool wide = needs.rotation_degrees >= kWideSweepDegrees;
  choice.indexers.push_back(make_indexer(wide ? "fft3d" : "fft1d", needs.accelerator));
  choice.indexers.push_back(make_indexer(wide ? "fft1d" : "fft3d", needs.accelerator));
  choice.reason = fmt::format("the spots cover {} {:.3g} degrees", wide ? "a full" : "only",
                              needs.rotation_degrees);
  return choice;
}

}  // namespace harker
