#include "support/parsers.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/formats/batches/batch_file.h"
#include "harker/formats/codecs/chunk.h"
#include "harker/formats/crystfel/cell_file.h"
#include "harker/formats/crystfel/image_list.h"
#include "harker/formats/dials/expt.h"
#include "harker/formats/dials/refl.h"
#include "harker/formats/images/cbf.h"
#include "harker/formats/import/conditions.h"
#include "harker/formats/import/geometry_file.h"
#include "harker/formats/import/images.h"
#include "harker/formats/import/mask_file.h"
#include "harker/formats/integrated/listed_stills.h"
#include "harker/formats/models/model_file.h"
#include "harker/formats/models/monomer_file.h"
#include "harker/formats/models/sequence_file.h"
#include "harker/formats/reflections/merged_file.h"
#include "harker/formats/reflections/unmerged_file.h"
#include "harker/formats/reflections/vector_list.h"
#include "harker/formats/reflections/writers.h"
#include "harker/formats/stream/stream_decoder.h"
#include "harker/formats/trajectories/atom_file.h"
#include "harker/formats/trajectories/pair_tables.h"
#include "harker/formats/xds/xds_inp.h"
#include "harker/simulate/invented_protein.h"
#include "support/frame_samples.h"
#include "support/samples.h"
#include "support/stream_samples.h"

namespace harker::test {
namespace {

namespace fs = std::filesystem;
using Text = Parser::Text;

Experiment small_experiment() {
  Experiment experiment{.identifier = "small", .scan = {{1, 2}, 0, radians(1)}};
  Panel& panel = experiment.detector.panels.emplace_back(Panel{.width = 4, .height = 3});
  face_the_beam(panel, {2, 1}, 100);
  experiment.crystal = Crystal{Cell{30, 40, 50}.reciprocal_basis()};
  return experiment;
}

Sweep small_sweep() {
  Sweep sweep{small_experiment()};
  sweep.spots.push_back({.centroid = {1.5, 1.5},
                         .z = 0.5,
                         .box = {{1, 1, 3, 2}, 0, 1},
                         .intensity = 9,
                         .pixels = {{1, 1, 0, 5}, {2, 1, 0, 4}},
                         .hkl = {0, 1, 0}});
  for (const int k : {1, -1, 2}) {
    sweep.reflections.push_back(
        {.predicted = {.hkl = {0, k, 0}, .z = 0.7, .s1 = {0, 0.02, -1}, .d = 40},
         .summed = {50, 60},
         .partiality = 1});
  }
  return sweep;
}

// A stream's messages, with this between them.
constexpr std::string_view kBetweenMessages = "\n--\n";

std::string read_stream(const fs::path& path) {
  const Bytes bytes = read_bytes(path);
  StreamDecoder decoder;
  std::string found;
  for (size_t at = 0, end = 0; at < bytes.size(); at = end + kBetweenMessages.size()) {
    end = std::min(as_text(bytes).find(kBetweenMessages, at), bytes.size());
    // A copy lets the sanitizer see a read past the message's end.
    const Bytes part(bytes.data() + at, bytes.data() + end);
    try {
      const StreamMessage message = decoder.decode(part);
      const auto* const image = std::get_if<StreamImage>(&message);
      found +=
          image != nullptr && image->pixels.unpacked() ? "image " : std::to_string(message.index());
    } catch (const InputError& error) {
      found += error.what();
    }
  }
  return found;
}

std::string joined_messages(const std::vector<std::string>& messages) {
  return fmt::format("{}", fmt::join(messages, kBetweenMessages));
}

std::string described(const Experiment& e) {
  const Panel& panel = e.detector.panels.at(0);
  return fmt::format("{} {} {} {} {} {} {} {}", e.beam.wavelength, panel.origin.x, panel.origin.z,
                     panel.gain, panel.masked.size(), e.scan.start, e.scan.frames.last,
                     e.goniometer.axis.y);
}

std::string read_images(const fs::path& path) {
  Experiment experiment = read_headers({path}).at(0).experiment;
  experiment.check(path);
  Frame frame;
  try {
    open_frames(experiment)->read(experiment.scan.frames.last, frame);
  } catch (const FrameFault& fault) {
    throw InputError(fault.what());
  }
  return fmt::format("{} {}", described(experiment), frame[frame.size() - 1]);
}

std::string read_geometry(const fs::path& path) {
  Experiment experiment = small_experiment();
  GeometryFile(path).apply(experiment);
  experiment.check(path);
  return described(experiment);
}

std::string read_intensities(const fs::path& path) {
  std::string text;
  for (const Sweep& sweep : read_unmerged(path).sweeps) {
    for (const Reflection& r : sweep.reflections) {
      text += fmt::format("{} {} {} {} {};", r.predicted.hkl.k, r.predicted.z, r.predicted.d,
                          r.profile_fitted.variance, r.summed.value);
    }
  }
  return text;
}

std::string read_merged_file(const fs::path& path) {
  const MergedData data = read_merged(path).data;
  return fmt::format("{} {} {}", data.group.name(), data.reflections.size(),
                     data.reflections.at(0).amplitude.value);
}

std::string read_atoms(const fs::path& path) {
  const AtomSource source = open_atom_file(path);
  std::string text;
  for (AtomFrame frame; source(frame); frame = {}) {
    const auto some =
        std::span(frame.positions).first(std::min<size_t>(frame.positions.size(), 30));
    text += fmt::format("{} {} {};", fmt::join(some, " "), fmt::join(frame.cell, " "),
                        fmt::join(frame.charges, " "));
  }
  return text;
}

std::string read_chunk(const fs::path& path) {
  const Bytes chunk = read_bytes(path);
  std::string text;
  for (const size_t size : {1, 2, 4}) {
    for (int codec = 0; codec <= static_cast<int>(ChunkCodec::shuffle_gzip); ++codec) {
      Bytes out(75 * size);
      text += decode_chunk(static_cast<ChunkCodec>(codec), chunk, size, out) ? "y" : "n";
    }
    text += find_blocks(chunk, size, 75) ? "y" : "n";
  }
  return text;
}

template <void (*kRead)(const fs::path&, std::span<Sweep>)>
std::string read_rows(const fs::path& path) {
  std::array sweeps{Sweep{small_experiment()}};
  kRead(path, sweeps);
  return fmt::format("{} {}", sweeps[0].spots.size(), sweeps[0].reflections.size());
}

std::vector<Parser> binary_parsers(const fs::path& folder) {
  const auto written = [&](const std::function<void(const fs::path&)>& write) {
    write(folder / "sample");
    return std::string(as_text(read_bytes(folder / "sample")));
  };
  const std::vector<Sweep> sweeps{small_sweep()};
  const Experiment& experiment = sweeps[0].experiment;
  Frame frame;
  std::ranges::fill(frame.reset<uint16_t>(4, 3), 300);
  const std::vector<MergedReflection> merged{{{1, 2, 3}, {10, 1}}, {{2, 2, 3}, {20, 2}}};
  std::string smv =
      "{\nHEADER_BYTES=256;SIZE1=4;SIZE2=3;PIXEL_SIZE=0.1;DISTANCE=100;WAVELENGTH=1;OSC_RANGE=1;"
      "BEAM_CENTER_X=0.1;BEAM_CENTER_Y=0.2;TYPE=unsigned_short;\n}";
  smv.resize(256 + 24, ' ');
  IntegratedStills integrated{2,
                              {{0, 1, 1.0, {StillSpot()}, "fft1d"}},
                              {StillCrystal{.observations = {{1, 2, 3}}}},
                              1,
                              {"cut"}};
  return {
      {"minicbf.cbf", read_images,
       written([&](const auto& path) { write_minicbf(path, experiment, 1, frame); })},
      {"imgcif.cbf", read_images,
       sample::kImgCif + cbf_binary_section(std::vector<int32_t>(12, 70000), 4, 3)},
      {"smv.img", read_images, smv},
      {"packed.cbf", read_images, sample::packed_cbfs()[1]},
      {"bruker86.sfrm", read_images, sample::bruker(86)},
      {"bruker100.sfrm", read_images, sample::bruker(100)},
      {"crysalis1.img", read_images, sample::crysalis("TY1")},
      {"crysalis6.rodhypix", read_images, sample::crysalis("TY6")},
      {"dtrek.img", read_images, sample::dtrek()},
      {"marccd.mccd", read_images, sample::marccd(false)},
      {"tiff.tif", read_images, sample::tiff(sample::kMiniCbfLines)},
      {"mrc.mrc", read_images, sample::mrc({}, std::vector<double>(24, -3))},
      {"crystals.stream",
       [](const fs::path& path) {
         ListedStills stills;
         read_crystfel_stream(path, stills);
return fmt::format("{} {}", stills.crystals.size(), stills.faults.size());
       },
       "CrystFEL stream format 2.3\n----- Begin chunk -----\nImage filename: a.h5\nEvent: //3\n"
       "Image serial number: 4\nphoton_energy_eV = 9000\n--- Begin crystal\n"
       "astar = +0.2 0 0 nm^-1\nbstar = 0 0.1 0 nm^-1\ncstar = 0 0 0.3 nm^-1\ncentering = C\n"
       "Reflections measured after indexing\n 1 1 0 50.0 9.0 0 1 20.5 30.5 p0\n"
       "End of reflections\n--- End crystal\n----- End chunk -----\n"},
      {"conditions.txt", [](const fs::path& path) { return Conditions::read(path).names().back(); },
       "# labels\n1-5 dark\n7,light\nrun/a.cxi //2 10ns\n\"my file.h5\" dark\n"},
      {"dictionary.cif",
       [](const fs::path& path) {
         std::string found;
         for (const Monomer& m : read_monomers(path).monomers) {
           found += fmt::format("{} {} {} {}", m.name, m.atoms.size(), m.bonds.size(), m.angles.size());
         }
         return found;
       },
       invented_ligand_dictionary(), Text::free_with_case},
      {"chunk.bin", read_chunk, std::string(as_text(encode_bitshuffle_lz4(Bytes(150, 7), 2)))},
      {"stream_v2.bin", read_stream,
       joined_messages(
           {cbor::start(1, 2,
                        {{"pixel_mask", cbor::map({{"default", cbor::picture(70, cbor::compressed(
                                                                  std::string(384, 0), 4))}})}}),
            cbor::image(1, 0), cbor::message("end", 1)})},
      {"stream_v1.bin", read_stream,
       joined_messages(cbor::v1_parts("bs16-lz4<", cbor::bslz4(cbor::ramp(0), 2)))},
      {"mask.pickle",
       [](const fs::path& path) {
         Experiment masked = small_experiment();
         apply_mask_file(path, masked.detector);
         return described(masked);
       },
       "cscitbx_array_family_flex_ext\nbool\nx111101111011b."},
      {"spots.refl", read_rows<read_spots>,
       written([&](const auto& path) { write_spots(path, sweeps); })},
      {"integrated.refl", read_rows<read_integrated>,
       written([&](const auto& path) { write_integrated(path, sweeps); })},
      {"experiments.expt", [](const fs::path& path) { return described(read_expt(path).at(0)); },
       written([&](const auto& path) { write_expt(path, {&experiment}); }), Text::free_with_case},
      {"merged.mtz", read_merged_file,
       written([&](const auto& path) { write_merged_mtz(path, {}, {30, 40, 50}, 1, merged); })},
      {"unmerged.mtz", read_intensities,
       written([&](const auto& path) { write_unmerged_mtz(path, sweeps, scale(sweeps), 1); })},
      {"batch.bin",
       [](const fs::path& path) {
         // Past the checksum, which a fuzzer would never meet.
         Bytes bytes = read_bytes(path);
         if (bytes.size() < 8) throw InputError(path, "damaged");
         const uint64_t checksum = checksum_of(ByteSpan(bytes).first(bytes.size() - 8));
         std::memcpy(&bytes[bytes.size() - 8], &checksum, 8);
         if (!batch_fingerprint(path, bytes)) throw InputError(path, "damaged");
         try {
           return std::to_string(decode_batch(bytes).hits.size());
         } catch (const InputError& error) {
           throw InputError(path, error.what());
         }
       },
       std::string(as_text(encode_batch(std::move(integrated), 5)))}};
}

}  // namespace

std::vector<Parser> all_parsers(const fs::path& folder) {
  std::vector<Parser> all = binary_parsers(folder);
  all.insert(
      all.end(),
      {{"xds.inp", [](const fs::path& path) { return described(read_xds_inp(path).experiment); },
        sample::kXdsInp, Text::free},
       {"xparm.xds", read_geometry, sample::kXparm, Text::free},
       {"crystfel.geom", read_geometry, sample::kGeom, Text::free},
       {"cell.cell", [](const fs::path& path) { return read_cell_file(path).text(); },
        "CrystFEL unit cell file version 1.0\n\ncentering = P\na = 30 A\nb = 4 nm\nc = 50 A ; "
        "long\n"
        "al = 90 deg\nbe = 1.6 rad\nga = 90 deg\n",
        Text::free},
       {"xds_ascii.hkl", read_intensities, sample::kXdsAscii, Text::free},
       {"integrate.hkl", read_intensities, sample::kIntegrateHkl, Text::free},
       {"shelx.hkl", read_intensities, sample::kShelx, Text::in_columns},
       {"core.cif", read_intensities,
        "data_a\n_cell_length_a 7.1(2)\n_cell_length_b 8\n_cell_length_c 9\n_cell_angle_alpha 90\n"
        "_cell_angle_beta 95\n_cell_angle_gamma 90\n_diffrn_radiation_wavelength 0.71\nloop_\n"
        "_refln_index_h\n_refln_index_k\n_refln_index_l\n_refln_F_squared_meas\n"
        "_refln_F_squared_sigma\n1 2 3 40.5 2.1\n1 2 4 ? ?\n0 -1 2 -0.4 1.5\n",
        Text::free},
       {"sequence.fasta", read_sequence, ">one chain\nMKVLAAGICS MKV\nGGC*\n>two\nMAC\n",
        Text::free},
       {"scalepack.sca", read_merged_file,
        "    1\n -987\n 30 40 50 90 90 90 p212121\n   1   2   3   100.0    10.0    90.0     9.0\n",
        Text::free},
       {"reflections.cif", read_merged_file, sample::kReflectionsCif, Text::free},
       {"model.pdb",
        [](const fs::path& path) {
          const Model model = read_model(path).model;
          return fmt::format("{} {} {} {}", model.atoms.size(), model.centre().x,
                             model.atoms.back().element, model.group.value_or(SpaceGroup()).name());
        },
        sample::kPdb, Text::in_columns},
       {"vectors.txt",
        [](const fs::path& path) {
          const VectorList list = read_vector_list(path);
          return fmt::format("{} {}", list.cell.text(), list.points.size());
        },
        "30 0 0 0 40 0 0 0 50\n0.1 0.2 -3e-2 # strong\n0.2 0 0.1\n", Text::free},
       {"images.lst", [](const fs::path& path) { return read_image_list(path).back().event; },
        "a.cxi //1\nb c.cxi //22\n", Text::free_with_case},
       {"pairs.txt",
        [](const fs::path& path) { return std::to_string(read_scaled_pairs(path).size()); },
        "i j scale\n0 1\n1 2 0.5 # half\n", Text::free},
       {"xyz.xyz", read_atoms,
        "2\nLattice=\"9 0 0 1 9 0 0 0 9\" Properties=species:S:1:pos:R:3:charge:R:1 pbc=\"T T "
        "F\"\nNa 0 0 0 1\nCl 1 2 3 -1\n",
        Text::free},
       {"gro.gro", read_atoms,
        "water\n    1\n    1SOL     OW    1   0.126   1.624   1.679\n   1.8   1.8   1.8\n",
        Text::in_columns},
       {"lammps.dump", read_atoms,
        "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n2\nITEM: BOX BOUNDS xy xz yz pp pp pp\n0 10 "
        "1\n0 9 0\n0 9 0\nITEM: ATOMS id type xs ys zs q\n2 1 0.1 0.2 0.3 1\n1 2 0.5 0.5 0.5 -1\n",
        Text::free},
       {"pqr.pqr", read_atoms,
        "ATOM 1 N ALA A 1 1.000 2.000 3.000 -0.3 1.8\nATOM 2 CA ALA A 1 2.400 2.000 3.000 0.3 "
        "1.9\n",
        Text::free},
       {"pdb_atoms.pdb", read_atoms, sample::kPdb, Text::in_columns},
       {"cif_atoms.cif", read_atoms, sample::kAtomsCif, Text::free}});
  return all;
}

}  // namespace harker::test
