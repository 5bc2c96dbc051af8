// Stills that are integrated already: by CrystFEL, by DIALS or by an earlier run.
#pragma once

#include "harker/crystal/space_group.h"
#include "harker/experiment/still_source.h"
#include "harker/stills/still.h"

namespace harker {

/// The names of the frames, whose pixels are not to be had.
class ListedFrames : public StillSource {
 public:
  /// These stand for the number in the file's name, and for one that is not known.
  static constexpr int kFromName = -1, kUnknown = -2;

  /// Returns the frame's number here.
  int add(const std::string& file, std::string event, int number_in_run,
          const std::string& master = {});

  int count() const override { return static_cast<int>(frames_.size()); }
  StillName name(int number) const override;
  std::optional<StillName> master_name(int number) const override;
  int number_in_run(int number) const override;
  PixelMask mask() const override { return {}; }
  void read(int number, Frame& frame) const override;

 private:
  struct Entry {
    size_t file = 0;
    std::string event;
    int number_in_run = 0;
  };
  /// Each file, and its master if it has one.
  std::vector<std::pair<std::string, std::string>> files_;
  std::vector<Entry> frames_;
};

struct ListedStills {
  /// The polarization with which to correct counts that come without a correction.
  std::optional<double> polarization;
  ListedFrames frames;
  size_t hits = 0;
  /// The crystals, each on its file's own axes and with its centring. Where the file has no rocking
  /// curve, the size is 0.
  std::vector<StillCrystal> crystals;
  std::vector<char> centrings;
  /// What was wrong with each frame that was left out.
  std::vector<std::string> faults;

  /// Sets the crystal's beam and its observations' corrections.
  void add(StillCrystal crystal, char centring, Beam beam);
};

/// The observation of an intensity and its variance; empty if they are no measurement.
std::optional<StillObservation> observation_of(const Miller& hkl, double counts, double variance,
                                               const Pixels& at);

/// The readers append to `stills`. A file that cannot be read at all is an InputError.
bool is_crystfel_stream(const std::filesystem::path& path);
void read_crystfel_stream(const std::filesystem::path& path, ListedStills& stills);
void read_dials_stills(const std::filesystem::path& expt, const std::filesystem::path& refl,
                       ListedStills& stills);

}  // namespace harker
