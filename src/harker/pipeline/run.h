#pragma once

#include <functional>
#include <future>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "harker/core/progress.h"
#include "harker/experiment/sweep_frames.h"
#include "harker/formats/import/geometry_file.h"
#include "harker/formats/images/sweep_header.h"
#include "harker/index/index.h"
#include "harker/pipeline/options.h"
#include "harker/report/report.h"
#include "harker/scale/merge.h"
#include "harker/spots/survey.h"
#include "harker/stills/calibrate.h"
#include "harker/stills/merge_stills.h"

namespace harker {

/// One command's sweeps and report. Each method runs a step on all the sweeps, times it, and
/// records what it found.
class Run {
 public:
  explicit Run(Options options);

  /// Starts to open the device, which takes a GPU some tenths of a second.
  void prepare_device();

  /// Whether the name is that of an .expt or a .refl file.
  static bool is_step_file(const std::filesystem::path& path);

  /// What the inputs' .refl files are expected to hold.
  enum class Rows : uint8_t { none, spots, integrated };
  /// The inputs are images, or .expt files.
  void load_images();
  /// In place of that and of find_spots, for a sweep that is being written. It waits so many
  /// seconds for a frame.
  void follow_images(double patience);
  /// The inputs are .expt files, with a .refl for each unless no rows are wanted. Integrated rows
  /// may also come from other programs' files.
  void load_step_files(Rows rows);
  /// An InputError if some sweeps are of stills and others are not.
  bool has_stills() const;
  /// An InputError if a sweep is of stills.
  void require_rotation() const;
  /// An InputError if a sweep came without one, and so cannot go into step files.
  void require_geometry() const;

  void find_spots();
  /// For a run that ends with them.
  void picture_spots();
  void index();
  void refine();
  void predict();
  void integrate();
  /// In place of find_spots, index, refine and integrate: they with spots from a few wedges only.
  /// False, with nothing changed, unless that is seen to serve as well.
  bool integrate_from_wedges();
  void find_symmetry();
  void scale_and_merge(bool with_step_files);

  /// Whether this process goes on to the results.
  bool is_leader() const { return is_leader_; }
  void load_reference();
  /// With the other processes, if there are any.
  void process_stills();
  void merge_stills();
  void index_stills();
  /// The first input is a list of reciprocal vectors.
  void index_vectors();

  void load_models();
  /// The first input is a file of merged reflections.
  void load_merged();
  void place_model(bool may_search);
  /// NoResult if the placed model is wrong.
  void refine_and_map();

  /// Writes NAME.expt and, unless no rows are wanted, NAME.refl.
  void save(const std::string& expt_name, const std::string& refl_name, Rows rows);
  /// Runs the steps, then writes the report, also when they end in NoResult.
  Report conclude(const std::function<void()>& steps);

 private:
  /// A sweep's frames, opened and surveyed when first needed.
  struct Images {
    /// Set from the start, if only a geometry file could open them.
    std::shared_ptr<const StillSource> stills;
    std::shared_ptr<const FrameSource> source;
    std::unique_ptr<SweepFrames> frames;
    PixelMask mask;
    BackgroundSample background;
  };

  void add_sweep(Sweep sweep, const std::filesystem::path& source,
                 std::shared_ptr<const StillSource> stills = nullptr);
  const GeometryFile* geometry();
  const CrystfelGeom* crystfel_geom() {
    return geometry() != nullptr ? geometry()->crystfel() : nullptr;
  }
  Images& images_of(size_t n);
  /// Waits for the device to open.
  Accelerator* accelerator();
  void record_devices();
  void note(const std::string& text);
  /// The sweep goes by its place among all that were given. A second warning of one code joins the
  /// first.
  void warn(std::optional<size_t> place, const Warning& warning);
  void warn_once(const Warning& warning);
  void repaired(size_t n, const Warning& warning, const std::string& quantity,
                std::vector<double> before, std::vector<double> after);
  void leave_out(size_t n, const std::string& why);
  void add_header(const SweepHeader& header);
  void load_unmerged(const std::filesystem::path& path);
  void share_lattices();

  // These tell of what the steps found, or put right, in sweep n.
  void report_survey(size_t n, const Survey& survey);
  void report_geometry(size_t n, const Experiment& before);
  void report_lattices(size_t n, const IndexResult& result);
  void report_rings(size_t n, const std::vector<PowderRing>& rings);
  void report_losses(size_t n, const IntegrationReport& integration);
  void report_damage(size_t n, double d_min);
  /// Excludes the frames from the sweep.
  void drop_frames(size_t n, const std::vector<FrameRange>& ranges, const Warning& warning);

  void find_spots_in(size_t n, const SweepFrames& frames, const PixelMask& mask,
                     const Progress& progress);
  bool wedges_serve();
  void integrate_sweep(size_t n, const Progress& progress);
  void picture_frame(size_t n);
  /// Each returns whether the scales must be fitted again.
  bool drop_odd_sweep();
  bool drop_spoilt_frames();
  void drop_ice();
  void timed(const std::string& step, const std::function<void(const Progress&)>& work);
  /// A sweep for which the step gives no result is left out, as long as another remains.
  void each_sweep(const std::string& step,
                  const std::function<void(size_t, const Progress&)>& work);
  struct Output {
    std::string name;
    std::function<void(const std::filesystem::path&)> write;
  };
  /// Side by side.
  void write(const std::vector<Output>& outputs);
  void write(const std::string& name,
             const std::function<void(const std::filesystem::path&)>& writer) {
    write({{name, writer}});
  }
  bool is_input(const std::filesystem::path& path) const;
  /// The name, or another if a file of that name in the folder is an input.
  std::string beside_inputs(const std::string& name) const {
    return is_input(options_.output / name) ? "harker_" + name : name;
  }
  SweepReport& report_of(size_t n) { return report_.sweeps[places_[n]]; }
  /// The user's limits, or else those of an XDS.INP.
  ResolutionRange range() const;

  StillOptions still_options();
  /// Gives the experiment its refined detector.
  void report_calibration(Experiment& experiment, const Calibration& calibration);
  /// NoResult unless some stills were indexed.
  void require_crystals(const StillsReport& stills);
  std::vector<Output> partials_files(const MergedData& merged, double d_min);
  std::vector<Output> unmerged_files(double d_min);
  void merge_uniques(const Beam& beam, const std::optional<ErrorModel>& errors);
  /// Gives them the reference's free flags first.
  void write_intensities(MergedData& merged);
  Scattering scattering();
  /// Makes the report and the merged files say the group that the model has settled.
  void adopt_group(const SpaceGroup& group);
  void write_model(const std::string& name, const Model& model);
  void write_maps(const Observed& observed, const Maps& maps);

  Options options_;
  bool is_leader_ = options_.ranks == nullptr || options_.ranks->rank() == 0;
  std::optional<GeometryFile> geometry_;
  std::optional<MergedData> reference_;
  /// What the user knew, where a reference has taken its place.
  KnownCrystal given_;
  ResolutionRange header_range_;
  std::vector<Sweep> sweeps_;
  /// Each remaining sweep's place among all that were given, by which the next two go.
  std::vector<size_t> places_;
  std::vector<Images> images_;
  std::set<std::string> identifiers_;
  ScaleResult scaled_;
  std::vector<StillSet> still_sets_;
  /// The reduced cell in which the crystals are first indexed.
  std::optional<Cell> still_cell_;
  Harvest harvest_;
  MergedStills merged_stills_;
  Uniques uniques_;
  MergedData merged_;
  PlacementRequest models_;
  Report report_;
  std::shared_future<std::unique_ptr<Accelerator>> accelerator_;
};

}  // namespace harker
