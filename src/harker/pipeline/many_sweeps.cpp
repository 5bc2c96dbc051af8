#include "harker/pipeline/many_sweeps.h"

#include <fmt/core.h>

#include "harker/core/parallel.h"
#include "harker/formats/bytes/byte_order.h"
#include "harker/pipeline/sweep_message.h"
#include "harker/pipeline/sweep_steps.h"
#include "harker/spots/wedges.h"
#include "harker/symmetry/common_indexing.h"

namespace harker {
namespace {

// Sweeps are indexed in rounds of so many until this many agree on a cell, or the limit is reached.
constexpr size_t kVotersPerRound = 6, kMinCellVotes = 3, kMaxVoters = 60;

class ManySweeps {
 public:
  ManySweeps(Dataset dataset, const IntegrationOptions& options, Context& context)
      : all_(std::move(dataset)), options_(options), context_(context), ranks_(context.ranks()) {}

  Dataset process(const SweepStage& stage) && {
    const TimedStep step(context_, "sweeps");
    if (!all_.prior.crystal.cell) all_.prior.likely_cell = agreed_cell();
    std::vector<size_t> own;
    for (size_t n = rank(); n < all_.sweeps.size(); n += rank_count()) own.push_back(n);
    std::vector<SweepOutcome> outcomes = run_each(own, stage, step.progress());
    Dataset result{all_.prior};
    for (size_t n = 0; n < all_.sweeps.size(); ++n) {
      const auto owner = static_cast<int>(n % rank_count());
      if (rank() == 0) {
        add(owner == 0 ? std::move(outcomes[n / rank_count()])
                       : decode_outcome(ranks_->receive_from(owner)),
            result);
      } else if (owner == rank()) {
        ranks_->send_to_leader(encode_outcome(std::move(outcomes[n / rank_count()])));
      }
    }
    if (context_.leave_ranks() && result.sweeps.empty() && last_failure_) {
      context_.log.fail(*last_failure_);
    }
    return result;
  }

 private:
  int rank() const { return ranks_ != nullptr ? ranks_->rank() : 0; }
  size_t rank_count() const { return ranks_ != nullptr ? ranks_->count() : 1; }

  SweepOutcome run_one(size_t n, const SweepStage& stage) const {
    Context own = context_.for_one_of_many();
    Dataset dataset{all_.prior, {all_.sweeps[n]}, {all_.records[n]}};
    try {
      dataset = stage(dataset, own);
    } catch (const InputError& error) {
      own.log.fail(NoResult("frames_unreadable", error.what()));
      dataset = {.left_out = {{all_.sweeps[n].experiment, all_.records[n]}}};
    }
    // Thousands of sweeps cannot all keep their files open.
    const auto close = [&](SweepRecord& record) {
      if (const auto images = std::exchange(record.images, nullptr)) {
        own.log.warn(images->frames.warnings(), record.position);
      }
    };
    std::ranges::for_each(dataset.records, close);
    for (auto& [experiment, record] : dataset.left_out) close(record);
    if (n > 0) dataset.picture.reset();
    return {std::move(dataset), std::move(own.log)};
  }

  std::vector<SweepOutcome> run_each(std::span<const size_t> indices, const SweepStage& stage,
                                     const Progress& progress = {}) const {
    std::vector<SweepOutcome> outcomes(indices.size());
    if (indices.empty()) return outcomes;
    // A device is fed by all the threads of one sweep. Otherwise each sweep has a team of its own.
    const size_t threads = thread_count();
    const size_t at_once =
        context_.accelerator()->takes("integrate")
            ? 1
            : std::min(
                  {threads, indices.size(),
                   static_cast<size_t>(sweeps_that_fit(all_.sweeps.front().experiment.detector))});
    std::atomic<size_t> next = 0, done = 0;
    std::mutex telling;
    parallel_for(at_once, [&](size_t) {
      const ThreadTeam team(static_cast<int>(threads / at_once));
      try {
        for (size_t i = 0; (i = next++) < indices.size();) {
          team.run([&] { outcomes[i] = run_one(indices[i], stage); });
          const std::scoped_lock lock(telling);
          if (progress) progress(static_cast<double>(++done) / static_cast<double>(indices.size()));
        }
      } catch (...) {
        next = indices.size();
        throw;
      }
    });
    return outcomes;
  }

  std::optional<Cell> voted_cell() const {
    const auto index = [&](Dataset one, Context& own) {
      one.sweeps.front().wedges = plan_wedges(one.sweeps.front().experiment.scan);
      return index_sweeps(find_spots(std::move(one), options_.spots, own), options_, own);
    };
    const std::vector<size_t> voters = spread_indices(all_.sweeps.size(), kMaxVoters);
    const size_t rounds = (voters.size() + kVotersPerRound - 1) / kVotersPerRound;
    std::vector<Sweep> indexed;
    for (size_t round = 0; round < rounds; ++round) {
      std::vector<size_t> some;
      for (size_t i = round; i < voters.size(); i += rounds) some.push_back(voters[i]);
      for (const SweepOutcome& outcome : run_each(some, index)) {
        for (const Sweep& sweep : outcome.dataset.sweeps) indexed.push_back({sweep.experiment});
      }
      if (indexed.empty()) continue;
      const CellGroup most = group_by_cell(indexed).front();
      if (most.members.size() < kMinCellVotes) continue;
      const Crystal& one = indexed[most.members.front()].experiment.indexed_crystal();
      return one.group == SpaceGroup() ? most.cell : one.cell();
    }
    return std::nullopt;
  }

  std::optional<Cell> agreed_cell() const {
    Bytes bytes;
    if (const auto cell = rank() == 0 ? voted_cell() : std::nullopt) append_bytes(*cell, bytes);
    if (ranks_ != nullptr) ranks_->broadcast(bytes);
    if (bytes.empty()) return std::nullopt;
    const auto cell = number_at<Cell>(bytes, 0);
    context_.log.note(fmt::format(
        "The cell {}, which most of a sample had, was tried first on every sweep.", cell.text()));
    return cell;
  }

  void add(SweepOutcome outcome, Dataset& result) {
    auto& [dataset, log] = outcome;
    context_.log.append_entries(log);
    if (const auto& failure = log.failure()) {
      last_failure_.emplace(failure->code, failure->message);
      log_left_out(dataset.left_out.at(0).second, all_.sweeps.size() - result.left_out.size(),
                   failure->message, context_.log);
    }
    std::ranges::move(dataset.sweeps, std::back_inserter(result.sweeps));
    std::ranges::move(dataset.records, std::back_inserter(result.records));
    std::ranges::move(dataset.left_out, std::back_inserter(result.left_out));
    if (dataset.picture) result.picture = std::move(dataset.picture);
  }

  Dataset all_;
  const IntegrationOptions& options_;
  Context& context_;
  Ranks* ranks_;
  std::optional<NoResult> last_failure_;
};

}  // namespace

Dataset process_many_sweeps(Dataset dataset, const IntegrationOptions& options,
                            const SweepStage& stage, Context& context) {
  context.accelerator();
  return ManySweeps(std::move(dataset), options, context).process(stage);
}

}  // namespace harker
