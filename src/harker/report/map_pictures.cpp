#include "harker/report/map_pictures.h"

#include "harker/model/validation.h"

namespace harker {
namespace {

double half_width(const MapPicture& picture) { return picture.step * (MapPicture::kSide - 1) / 2; }

// Sets the heights to height(position), which is in units of the map's r.m.s.
void sample_map(MapPicture& picture, const Vec3& centre,
                const std::function<double(const Vec3&)>& height) {
  constexpr int kSide = MapPicture::kSide;
  const Vec3 corner = centre - Vec3{1, 1, 1} * half_width(picture);
  picture.heights.reserve(size_t{kSide} * kSide * kSide);
  for (int n = 0; n < kSide * kSide * kSide; ++n) {
    const GridPoint at{n % kSide, n / kSide % kSide, n / (kSide * kSide)};
    const Vec3 position = corner + Vec3{1.0 * at[0], 1.0 * at[1], 1.0 * at[2]} * picture.step;
    picture.heights.push_back(static_cast<int>(std::max(std::lround(10 * height(position)), 0L)));
  }
}

// Adds the atoms within `reach` of the centre, and labels the residues that is_labelled(atom).
void add_atoms(MapPicture& picture, const Model& model, const Vec3& centre, double reach,
               const std::function<bool(const Atom&)>& is_labelled) {
  size_t labelled = SIZE_MAX;
  for (const Atom& atom : model.atoms) {
    const Vec3 offset = atom.position - centre;
    if (atom.is_hydrogen() || offset.length() > reach) continue;
    const bool has_label = atom.residue != labelled && is_labelled(atom);
    if (has_label) labelled = atom.residue;
    picture.atoms.push_back(
        {offset, atom.element, has_label ? model.residue_of(atom).label() : ""});
  }
}

MapPicture pose_picture(const LigandPose& pose, const Grid3& omit, const Model& model) {
  // In angstroms. The map is shown only near the pose, since the waters about it are omitted too.
  constexpr double kShown = 2.5, kContact = 3.7;
  const Vec3 centre = Model{pose.atoms}.centre();
  const auto distance_to = [&](const Vec3& point) {
    double nearest = HUGE_VAL;
    for (const Atom& atom : pose.atoms) {
      nearest = std::min(nearest, (atom.position - point).length());
    }
    return nearest;
  };
  double radius = 0;
  for (const Atom& atom : pose.atoms) radius = std::max(radius, (atom.position - centre).length());
  MapPicture picture{.step = std::max(2 * (radius + kShown) / (MapPicture::kSide - 1), 0.45)};
  const double rms = omit.root_mean_square();
  sample_map(picture, centre, [&](const Vec3& position) {
    return distance_to(position) < kShown ? omit.interpolated(position) / rms : 0;
  });
  const Model others = model.only([&](size_t a) {
    return !pose.is_accepted || model.residue_of(model.atoms[a]).label() != pose.residue;
  });
  add_atoms(picture, others, centre, half_width(picture) + 1,
            [&](const Atom& atom) { return distance_to(atom.position) < kContact; });
  for (const Atom& atom : pose.atoms) {
    picture.atoms.push_back({atom.position - centre, atom.element, "", true});
  }
  return picture;
}

}  // namespace

std::vector<MapPicture> MapPicture::of(std::span<const Blob> blobs, const Grid3& difference,
                                       const Model& model) {
  constexpr size_t kBlobs = 10;
  const double rms = difference.root_mean_square();
  std::vector<MapPicture> pictures(std::min(blobs.size(), kBlobs));
  parallel_for(pictures.size(), [&](size_t n) {
    const Vec3& centre = blobs[n].position;
    const double near = blobs[n].distance + 3;
    sample_map(pictures[n], centre,
               [&](const Vec3& p) { return difference.interpolated(p) / rms; });
    add_atoms(pictures[n], model, centre, std::max(half_width(pictures[n]) + 1, near),
              [&](const harker::Atom& atom) { return (atom.position - centre).length() < near; });
  });
  return pictures;
}

std::vector<MapPicture> MapPicture::of(std::span<const LigandPose> poses, const Observed& observed,
                                       const Model& model) {
  std::vector<MapPicture> pictures(poses.size());
  std::optional<Grid3> omit;
  for (size_t n = 0; n < poses.size(); ++n) {
    if (!poses[n].omit_map) continue;
    if (!omit || poses[n].omit_map != poses[n - 1].omit_map) {
      omit = MapMaker(observed)(*poses[n].omit_map);
    }
    pictures[n] = pose_picture(poses[n], *omit, model);
  }
  return pictures;
}

}  // namespace harker
