#include "harker/pme/device_pme.h"

#include "harker/core/progress.h"
#include "harker/pme/cpu_direct.h"

namespace harker {

namespace {

template <class Real>
const Program& mesh_program() {
  return sizeof(Real) == 4 ? single_mesh_program : double_mesh_program;
}

template <class T>
DeviceSpan<const uint8_t> as_bytes(DeviceSpan<T> span) {
  return {span.handle, span.size_bytes()};
}

template <class Part>
void add_parts(std::span<const Part> parts, std::vector<PackedTotals>& frames) {
  const size_t each = parts.size() / frames.size();
  for (size_t i = 0; i < parts.size(); ++i) frames[i / each][i % kTotals] += parts[i];
}

}  // namespace

template <class Real>
DevicePme<Real>::DevicePme(const PmeSetup<Real>& setup, const Queue& queue, const Engine& engine)
    : setup_(setup), queue_(queue), engine_(engine) {
  const FftShape& shape = setup.mesh.shape;
  layout_ = {shape.x, shape.y, shape.z, 2 * (shape.x / 2 + 1), setup.mesh.order};
  const size_t size = layout_.row_length * shape.rows();
  solve_groups_ = std::min<size_t>(size / 2 / queue.device().info().group_size + 1, 1024);
  splines_.assign(queue, setup.mesh.splines);
  sums_.zeros(queue, size);
  if (setup.options.fft_on_cpu) {
    engine.on_cpu([&] { on_cpu_.emplace(setup.mesh, setup.options.measure_plans); });
    return;
  }
  std::vector<Real> factors;
  for (const auto& axis : setup.mesh.deconvolution) {
    factors.insert(factors.end(), axis.begin(), axis.end());
  }
  deconvolution_.assign(queue, factors);
  grid_ = own_grid_.resize(queue, size);
  fft_.emplace(queue, shape);
}

template <class Real>
void DevicePme<Real>::load(const PmeRequest<Real>& request) {
  request_ = request;
  atoms_ = request.frames.positions.size / 3 / request.frames.count;
  positions_ = position_input_.take(request.frames.positions);
  cells_ = cell_input_.take(request.frames.cells);
  charges_ = charge_input_.take(request.charges);
  modes_ = {forces_.open(request.forces, request.add),
            potentials_.open(request.potentials, request.add)};
  queue_.zero(status_.reserve(1));
  totals_.assign(request.frames.count, {});
  timed_.clear();
  fetched_ = {};
}

template <class Real>
FrameOffsets DevicePme<Real>::offsets_of(size_t frame) const {
  return {static_cast<uint32_t>(frame), static_cast<uint32_t>(cells_.size == 9 ? 0 : 9 * frame),
          static_cast<uint32_t>(frame * atoms_),
          static_cast<uint32_t>(first_charge(request_, frame))};
}

template <class Real>
void DevicePme<Real>::spread(size_t frame) {
  if (on_cpu_) grid_ = shared_grid_.reserve(sums_.span().size);
  queue_.for_each({mesh_program<Real>(), "spread_charges"}, atoms_ * square(layout_.order), layout_,
                  offsets_of(frame), cells_, positions_, charges_, splines_.span(), sums_.span(),
                  status_.reserve(1));
  queue_.for_each({mesh_program<Real>(), "convert_sums"}, grid_.size, offsets_of(frame), cells_,
                  sums_.span(), grid_, status_.reserve(1));
  if (on_cpu_) shared_grid_.fetch();
}

template <class Real>
void DevicePme<Real>::solve(size_t frame) {
  const int group_size = queue_.device().info().group_size;
  const size_t each = solve_groups_ * kTotals;
  queue_.launch({mesh_program<Real>(), "solve_terms"}, {solve_groups_, group_size}, layout_,
                offsets_of(frame), static_cast<Real>(kCoulomb / kPi),
                static_cast<Real>(setup_.mesh.decay), static_cast<Real>(setup_.mesh.background),
                static_cast<uint32_t>(solve_groups_ * group_size),
                static_cast<uint32_t>(frame * each), cells_, deconvolution_.span(), grid_,
                mesh_totals_.reserve(totals_.size() * each));
}

template <class Real>
void DevicePme<Real>::sum_directly() {
  if (!has_exclusions_) {
    exclusion_starts_.assign(queue_, setup_.exclusions.starts);
    exclusions_.assign(queue_, setup_.exclusions.all);
    has_exclusions_ = true;
  }
  const FramesLayout frames = AnyFrames(request_.frames).layout;
  bvh_.build(queue_, {frames, as_bytes(positions_), as_bytes(cells_)}, status_.reserve(1));
  const int group_size = queue_.device().info().group_size;
  const auto groups = static_cast<uint32_t>(atoms_ / group_size + 1);
  bvh_.launch(queue_, {direct_program, "sum_directly"}, {groups * totals_.size(), group_size},
              direct_setup(setup_.parameters), modes_, frames.is_single, groups,
              static_cast<uint32_t>(first_charge(request_, 1)),
              static_cast<uint32_t>(setup_.exclusions.atoms()), charges_, exclusion_starts_.span(),
              exclusions_.span(), bvh_.wrapped(), forces_.span(), potentials_.span(),
              direct_totals_.reserve(groups * totals_.size() * kTotals), status_.reserve(1));
}

template <class Real>
void DevicePme<Real>::run_on_device(PmeStage stage, size_t frame) {
  if (stage == PmeStage::spread) spread(frame);
  if (stage == PmeStage::transform && fft_) fft_->forward(grid_);
  if (stage == PmeStage::solve) solve(frame);
  if (stage == PmeStage::transform_back && fft_) fft_->backward(grid_);
  if (stage == PmeStage::direct) sum_directly();
  if (stage == PmeStage::gather &&
      (modes_.forces != kOutputSkip || modes_.potentials != kOutputSkip)) {
    queue_.for_each({mesh_program<Real>(), "gather_fields"}, atoms_, layout_, offsets_of(frame),
                    modes_, cells_, positions_, charges_, splines_.span(), grid_, forces_.span(),
                    potentials_.span());
  }
}

template <class Real>
void DevicePme<Real>::run_on_cpu(CpuMesh<Real>& mesh, PmeStage stage, size_t frame) {
  if (stage == PmeStage::transform) {
    mesh.grid().unpack(shared_grid_.read());
    mesh.grid().forward();
  } else if (stage == PmeStage::solve) {
    Frames<Real> frames = request_.frames;
    std::vector<Real> cells;
    if (frames.cells.is_on_device) frames.cells = cells = queue_.download(cells_);
    totals_[frame] = mesh.solve(MeshCell::of(frames, frame), request_.energy_and_virial);
  } else {
    mesh.grid().backward();
    mesh.grid().pack(shared_grid_.write(grid_.size));
    grid_ = shared_grid_.send();
  }
}

template <class Real>
void DevicePme<Real>::run(PmeStage stage, size_t frame) {
  Timed timed{stage, queue_.record_event()};
  if (on_cpu_ && stage > PmeStage::spread && stage < PmeStage::gather) {
    timed.begin.wait();
    const Stopwatch stopwatch;
    engine_.on_cpu([&, &mesh = *on_cpu_] { run_on_cpu(mesh, stage, frame); });
    timed.seconds = stopwatch.seconds();
  } else {
    run_on_device(stage, frame);
  }
  timed.end = queue_.record_event();
  timed_.push_back(std::move(timed));
}

template <class Real>
void DevicePme<Real>::fetch() {
  forces_.fetch();
  potentials_.fetch();
  status_.fetch();
  if (request_.energy_and_virial && !on_cpu_) mesh_totals_.fetch();
  if (request_.energy_and_virial && !setup_.options.mesh_only) direct_totals_.fetch();
  fetched_ = queue_.record_event();
}

template <class Real>
Event DevicePme<Real>::end_of(PmeStage stage) const {
  if (stage == PmeStage::direct) return fetched_;
  const auto last = std::find_if(timed_.rbegin(), timed_.rend(),
                                 [&](const Timed& t) { return t.stage <= stage; });
  return last != timed_.rend() ? last->end : Event();
}

template <class Real>
std::vector<PackedTotals> DevicePme<Real>::finish(StageSeconds& seconds) {
  fetched_.wait();
  check_kernel_status(status_.read()[0], atoms_);
  seconds = {};
  for (const Timed& t : timed_) {
    seconds[static_cast<int>(t.stage)] += t.seconds ? *t.seconds : t.end.seconds_since(t.begin);
  }
  if (request_.energy_and_virial && !on_cpu_) add_parts(mesh_totals_.read(), totals_);
  if (request_.energy_and_virial && !setup_.options.mesh_only) {
    add_parts(direct_totals_.read(), totals_);
  }
  forces_.deliver();
  potentials_.deliver();
  return totals_;
}

template class DevicePme<float>;
template class DevicePme<double>;

}  // namespace harker
