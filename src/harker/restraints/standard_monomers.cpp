// Target values for amino acids: Engh and Huber (2001), International Tables F, chapter 18.3.
// For nucleotides: Parkinson et al. (1996), Acta Cryst. D52, 57; Clowney et al. (1996), J. Am.
// Chem. Soc. 118, 509; Gelbin et al. (1996), ibid., 519.
//
// A description is a list of words: A-B=length, A-B-C=angle, A-B-C-D=torsion/period, A:n for an
// atom's hydrogens, A,B,C,D,... for a plane, and +C,A,B,D or -C,A,B,D for a chiral centre C. A
// later word replaces an earlier one on the same atoms.
#include <charconv>
#include <sstream>

#include "harker/crystal/elements.h"
#include "harker/restraints/monomer.h"

namespace harker {
namespace {

// The published spreads differ from term to term mostly by the size of their samples. So one sigma
// serves each kind, but for N-CA-C, which follows the backbone's conformation.
constexpr double kStandardBondSigma = 0.012, kStandardAngleSigma = 1.6, kTauSigma = 2.4,
                 kChiSigma = 15, kStandardPlaneSigma = 0.02;

constexpr const char* kBackbone =
    "N-CA=1.459 CA-C=1.525 C-O=1.229 N-CA-C=111.0 CA-C-O=120.1 N:1 CA:1 "
    "C-OXT=1.249 CA-C-OXT=117.0 O-C-OXT=122.9 CA,C,O,OXT ";
constexpr const char* kBeta = "CA-CB=1.535 N-CA-CB=110.6 C-CA-CB=110.4 +CA,N,C,CB CB:2 ";
constexpr const char* kGamma = "CB-CG=1.521 CA-CB-CG=113.4 N-CA-CB-CG=60/3 ";
constexpr const char* kDelta = "CG:2 CB-CG-CD=111.6 CA-CB-CG-CD=60/3 ";

constexpr const char* kSugarPhosphate =
    "P-OP1=1.485 P-OP2=1.485 P-OP3=1.52 P-O5'=1.593 OP1-P-OP2=119.6 OP1-P-O5'=108.1 "
    "OP2-P-O5'=108.1 OP1-P-OP3=108.3 OP2-P-OP3=108.3 OP3-P-O5'=104.0 P-O5'-C5'=120.9 "
    "O5'-C5'=1.425 C5'-C4'=1.510 C4'-C3'=1.524 C3'-C2'=1.525 C2'-C1'=1.528 C1'-O4'=1.414 "
    "O4'-C4'=1.453 C3'-O3'=1.423 O5'-C5'-C4'=110.2 C5'-C4'-C3'=115.5 C5'-C4'-O4'=109.2 "
    "O4'-C4'-C3'=105.5 C4'-C3'-C2'=102.7 C3'-C2'-C1'=101.5 C2'-C1'-O4'=106.4 C1'-O4'-C4'=109.6 "
    "C4'-C3'-O3'=110.6 C2'-C3'-O3'=111.0 O5'-C5'-C4'-C3'=60/3 C5':2 C4':1 C3':1 C2':1 C1':1 "
    "+C4',O4',C5',C3' +C3',O3',C4',C2' ";
constexpr const char* kRibose =
    "C2'-O2'=1.413 C1'-C2'-O2'=110.6 C3'-C2'-O2'=113.3 -C2',O2',C1',C3' ";
constexpr const char* kDeoxyribose =
    "C2':2 C4'-C3'=1.528 C3'-C2'=1.518 C2'-C1'=1.521 C1'-O4'=1.420 O4'-C4'=1.446 C3'-O3'=1.431 "
    "C5'-C4'-C3'=114.7 C4'-C3'-C2'=103.2 C3'-C2'-C1'=102.7 C2'-C1'-O4'=106.1 ";
constexpr const char* kPurine =
    "O4'-C1'-N9=108.2 C2'-C1'-N9=113.4 -C1',O4',N9,C2' C5-N7=1.388 C8-N9=1.373 N9-C4=1.374 C8:1 ";
constexpr const char* kPyrimidine =
    "O4'-C1'-N1=108.2 C2'-C1'-N1=113.4 -C1',O4',N1,C2' C5-C6=1.339 C6:1 ";

const std::map<std::string, std::string> kSideChains{
    {"ALA", "CA-CB=1.520 N-CA-CB=110.1 C-CA-CB=110.1 CB:3"},
    {"ARG", std::string(kGamma) + kDelta +
                "CG-CD=1.515 CD-NE=1.460 NE-CZ=1.326 CZ-NH1=1.326 CZ-NH2=1.326 CG-CD-NE=111.8 "
                "CD-NE-CZ=123.6 NE-CZ-NH1=120.3 NE-CZ-NH2=120.3 NH1-CZ-NH2=119.4 CB-CG-CD-NE=60/3 "
                "NE,CZ,NH1,NH2,CD CD:2 NE:1 NH1:2 NH2:2"},
    {"ASN", std::string(kGamma) +
                "CB-CG=1.506 CG-OD1=1.235 CG-ND2=1.324 CB-CG-OD1=121.6 CB-CG-ND2=116.7 "
                "OD1-CG-ND2=121.9 CB,CG,OD1,ND2 ND2:2"},
    {"ASP", std::string(kGamma) +
                "CB-CG=1.513 CG-OD1=1.249 CG-OD2=1.249 CB-CG-OD1=118.3 CB-CG-OD2=118.3 "
                "OD1-CG-OD2=123.3 CB,CG,OD1,OD2"},
    {"CYS", "CA-CB=1.526 CB-SG=1.812 N-CA-CB=110.8 C-CA-CB=111.5 CA-CB-SG=114.2 N-CA-CB-SG=60/3"},
    {"GLN", std::string(kGamma) + kDelta +
                "CG-CD=1.506 CD-OE1=1.235 CD-NE2=1.324 CG-CD-OE1=121.6 CG-CD-NE2=116.7 "
                "OE1-CD-NE2=121.9 CG,CD,OE1,NE2 NE2:2"},
    {"GLU", std::string(kGamma) + kDelta +
                "CB-CG=1.517 CG-CD=1.515 CD-OE1=1.252 CD-OE2=1.252 CB-CG-CD=114.2 CG-CD-OE1=118.3 "
                "CG-CD-OE2=118.3 OE1-CD-OE2=123.3 CG,CD,OE1,OE2"},
    {"HIS", std::string(kGamma) +
                "CB-CG=1.492 CG-ND1=1.380 CG-CD2=1.354 ND1-CE1=1.326 CE1-NE2=1.320 CD2-NE2=1.373 "
                "CA-CB-CG=113.6 CB-CG-ND1=122.5 CB-CG-CD2=131.4 ND1-CG-CD2=106.1 CG-ND1-CE1=109.0 "
                "ND1-CE1-NE2=108.5 CE1-NE2-CD2=109.0 NE2-CD2-CG=107.3 CB,CG,ND1,CE1,NE2,CD2 CD2:1 "
                "CE1:1"},
    {"ILE",
     "CA-CB=1.544 CB-CG1=1.536 CB-CG2=1.524 CG1-CD1=1.500 N-CA-CB=110.8 C-CA-CB=111.6 "
     "CA-CB-CG1=111.0 CA-CB-CG2=110.9 CG1-CB-CG2=111.4 CB-CG1-CD1=113.9 N-CA-CB-CG1=60/3 "
     "CA-CB-CG1-CD1=60/3 +CB,CA,CG1,CG2 CB:1 CG1:2 CG2:3 CD1:3"},
    {"LEU", std::string(kGamma) +
                "CA-CB=1.533 CG-CD1=1.514 CG-CD2=1.514 N-CA-CB=110.4 C-CA-CB=110.2 CA-CB-CG=115.3 "
                "CB-CG-CD1=111.0 CB-CG-CD2=111.0 CD1-CG-CD2=110.5 CA-CB-CG-CD1=60/3 CG:1 CD1:3 "
                "CD2:3"},
    {"LYS", std::string(kGamma) + kDelta +
                "CG-CD=1.520 CD-CE=1.508 CE-NZ=1.486 CG-CD-CE=111.9 CD-CE-NZ=111.7 "
                "CB-CG-CD-CE=60/3 CG-CD-CE-NZ=60/3 CD:2 CE:2 NZ:3"},
    {"MET", std::string(kGamma) +
                "CB-CG=1.509 CG-SD=1.807 SD-CE=1.774 CA-CB-CG=113.3 CB-CG-SD=112.4 CG-SD-CE=100.2 "
                "CA-CB-CG-SD=60/3 CG:2 CE:3"},
    // C-Se is from Allen et al. (1987), J. Chem. Soc. Perkin Trans. 2, S1.
    {"MSE", std::string(kGamma) +
                "CB-CG=1.509 CG-SE=1.96 SE-CE=1.95 CA-CB-CG=113.3 CB-CG-SE=112.4 CG-SE-CE=98.0 "
                "CA-CB-CG-SE=60/3 CG:2 CE:3"},
    {"PHE", std::string(kGamma) +
                "CB-CG=1.509 CG-CD1=1.383 CG-CD2=1.383 CD1-CE1=1.388 CD2-CE2=1.388 CE1-CZ=1.369 "
                "CE2-CZ=1.369 CA-CB-CG=113.9 CB-CG-CD1=120.8 CB-CG-CD2=120.8 CD1-CG-CD2=118.3 "
                "CG-CD1-CE1=120.8 CG-CD2-CE2=120.8 CD1-CE1-CZ=120.1 CD2-CE2-CZ=120.1 "
                "CE1-CZ-CE2=120.0 CB,CG,CD1,CD2,CE1,CE2,CZ CD1:1 CD2:1 CE1:1 CE2:1 CZ:1"},
    {"PRO",
     "N-CA=1.468 CA-C=1.524 C-O=1.228 CA-CB=1.531 CB-CG=1.495 CG-CD=1.502 CD-N=1.474 N-CA-C=112.1 "
     "N-CA-CB=103.3 C-CA-CB=111.7 CA-CB-CG=104.8 CB-CG-CD=106.5 CG-CD-N=103.2 CA-N-CD=111.7 N:0 "
     "CG:2 CD:2"},
    {"SER", "CA-CB=1.525 CB-OG=1.418 N-CA-CB=110.5 C-CA-CB=110.1 CA-CB-OG=111.2 N-CA-CB-OG=60/3"},
    {"THR",
     "CA-CB=1.529 CB-OG1=1.428 CB-CG2=1.519 N-CA-CB=110.3 C-CA-CB=111.6 CA-CB-OG1=109.0 "
     "CA-CB-CG2=112.4 OG1-CB-CG2=110.0 N-CA-CB-OG1=60/3 +CB,CA,OG1,CG2 CB:1 CG2:3"},
    {"TRP", std::string(kGamma) +
                "CB-CG=1.498 CG-CD1=1.363 CG-CD2=1.432 CD1-NE1=1.375 NE1-CE2=1.371 CD2-CE2=1.409 "
                "CD2-CE3=1.399 CE2-CZ2=1.393 CE3-CZ3=1.380 CZ2-CH2=1.369 CZ3-CH2=1.396 "
                "CA-CB-CG=113.7 CB-CG-CD1=127.0 CB-CG-CD2=126.6 CD1-CG-CD2=106.3 CG-CD1-NE1=110.1 "
                "CD1-NE1-CE2=109.0 NE1-CE2-CD2=107.3 CE2-CD2-CG=107.3 CG-CD2-CE3=133.9 "
                "NE1-CE2-CZ2=130.4 CE3-CD2-CE2=118.7 CD2-CE2-CZ2=122.3 CE2-CZ2-CH2=117.4 "
                "CZ2-CH2-CZ3=121.6 CH2-CZ3-CE3=121.2 CZ3-CE3-CD2=118.8 "
                "CB,CG,CD1,CD2,NE1,CE2,CE3,CZ2,CZ3,CH2 CD1:1 NE1:1 CE3:1 CZ2:1 CZ3:1 CH2:1"},
    {"TYR", std::string(kGamma) +
                "CB-CG=1.512 CG-CD1=1.387 CG-CD2=1.387 CD1-CE1=1.389 CD2-CE2=1.389 CE1-CZ=1.381 "
                "CE2-CZ=1.381 CZ-OH=1.374 CB-CG-CD1=121.0 CB-CG-CD2=121.0 CD1-CG-CD2=117.9 "
                "CG-CD1-CE1=121.3 CG-CD2-CE2=121.3 CD1-CE1-CZ=119.8 CD2-CE2-CZ=119.8 "
                "CE1-CZ-CE2=119.8 CE1-CZ-OH=120.1 CE2-CZ-OH=120.1 CB,CG,CD1,CD2,CE1,CE2,CZ,OH "
                "CD1:1 CD2:1 CE1:1 CE2:1"},
    {"VAL",
     "CA-CB=1.543 CB-CG1=1.524 CB-CG2=1.524 N-CA-CB=111.5 C-CA-CB=111.4 CA-CB-CG1=110.9 "
     "CA-CB-CG2=110.9 CG1-CB-CG2=110.9 N-CA-CB-CG1=60/3 CB:1 CG1:3 CG2:3"}};

const std::map<std::string, std::string> kBases{
    {"A", std::string(kPurine) +
              "N1-C2=1.339 C2-N3=1.331 N3-C4=1.344 C4-C5=1.383 C5-C6=1.406 C6-N1=1.351 N7-C8=1.311 "
              "C6-N6=1.335 N9-C1'=1.462 C6-N1-C2=118.6 N1-C2-N3=129.3 C2-N3-C4=110.6 "
              "N3-C4-C5=126.8 C4-C5-C6=117.0 C5-C6-N1=117.7 C4-C5-N7=110.7 C5-N7-C8=103.9 "
              "N7-C8-N9=113.8 C8-N9-C4=105.8 N9-C4-C5=105.8 N3-C4-N9=127.4 C6-C5-N7=132.3 "
              "N1-C6-N6=118.6 C5-C6-N6=123.7 C8-N9-C1'=127.7 C4-N9-C1'=126.3 "
              "C1',N9,C8,N7,C5,C6,N6,N1,C2,N3,C4 C2:1 N6:2"},
    {"G", std::string(kPurine) +
              "N1-C2=1.373 C2-N3=1.323 N3-C4=1.350 C4-C5=1.379 C5-C6=1.419 C6-N1=1.391 N7-C8=1.305 "
              "C2-N2=1.341 C6-O6=1.237 N9-C1'=1.459 C6-N1-C2=125.1 N1-C2-N3=123.9 C2-N3-C4=111.9 "
              "N3-C4-C5=128.6 C4-C5-C6=118.8 C5-C6-N1=111.5 C4-C5-N7=110.8 C5-N7-C8=104.3 "
              "N7-C8-N9=113.1 C8-N9-C4=106.4 N9-C4-C5=105.4 N3-C4-N9=126.0 C6-C5-N7=130.4 "
              "N1-C2-N2=116.2 N3-C2-N2=119.9 N1-C6-O6=119.9 C5-C6-O6=128.6 C8-N9-C1'=127.0 "
              "C4-N9-C1'=126.5 C1',N9,C8,N7,C5,C6,O6,N1,C2,N2,N3,C4 N1:1 N2:2"},
    {"C", std::string(kPyrimidine) +
              "N1-C2=1.397 C2-N3=1.353 N3-C4=1.335 C4-C5=1.425 C6-N1=1.367 C2-O2=1.240 C4-N4=1.335 "
              "N1-C1'=1.470 C6-N1-C2=120.3 N1-C2-N3=119.2 C2-N3-C4=119.9 N3-C4-C5=121.9 "
              "C4-C5-C6=117.4 C5-C6-N1=121.0 N1-C2-O2=118.9 N3-C2-O2=121.9 N3-C4-N4=118.0 "
              "C5-C4-N4=120.2 C6-N1-C1'=120.8 C2-N1-C1'=118.8 C1',N1,C2,O2,N3,C4,N4,C5,C6 C5:1 "
              "N4:2"},
    {"T", std::string(kPyrimidine) +
              "N1-C2=1.376 C2-N3=1.373 N3-C4=1.382 C4-C5=1.445 C6-N1=1.378 C2-O2=1.220 C4-O4=1.228 "
              "C5-C7=1.496 N1-C1'=1.473 C6-N1-C2=121.3 N1-C2-N3=114.6 C2-N3-C4=127.2 "
              "N3-C4-C5=115.2 C4-C5-C6=118.0 C5-C6-N1=123.7 N1-C2-O2=123.1 N3-C2-O2=122.3 "
              "N3-C4-O4=119.9 C5-C4-O4=124.9 C4-C5-C7=119.0 C6-C5-C7=122.9 C6-N1-C1'=120.4 "
              "C2-N1-C1'=118.2 C1',N1,C2,O2,N3,C4,O4,C5,C7,C6 N3:1 C7:3"},
    {"U", std::string(kPyrimidine) +
              "N1-C2=1.381 C2-N3=1.373 N3-C4=1.380 C4-C5=1.431 C5-C6=1.337 C6-N1=1.375 C2-O2=1.219 "
              "C4-O4=1.232 N1-C1'=1.469 C6-N1-C2=121.0 N1-C2-N3=114.9 C2-N3-C4=127.0 "
              "N3-C4-C5=114.6 C4-C5-C6=119.7 C5-C6-N1=122.7 N1-C2-O2=122.8 N3-C2-O2=122.2 "
              "N3-C4-O4=119.4 C5-C4-O4=125.9 C6-N1-C1'=121.2 C2-N1-C1'=117.7 "
              "C1',N1,C2,O2,N3,C4,O4,C5,C6 N3:1 C5:1"}};

int element_named(const std::string& atom) {
  constexpr int kSelenium = 34;
  static const std::map<char, int> kByInitial{
      {'C', kCarbon}, {'N', kNitrogen}, {'O', kOxygen}, {'P', kPhosphorus}, {'S', kSulphur}};
  return atom == "SE" ? kSelenium : kByInitial.at(atom.front());
}

// The indices of the atoms in a list of names. Atoms that the monomer lacks are added to it.
std::vector<int> listed_atoms(const std::string& names, char separator, Monomer& monomer) {
  std::vector<int> indices;
  std::istringstream list(names);
  for (std::string name; std::getline(list, name, separator);) {
    if (monomer.find(name) < 0) monomer.atoms.push_back({name, element_named(name)});
    indices.push_back(monomer.find(name));
  }
  return indices;
}

template <class Term>
void replace_or_add(std::vector<Term>& terms, const Term& term) {
  std::erase_if(terms, [&](const Term& other) { return other.atoms == term.atoms; });
  terms.push_back(term);
}

void add_word(const std::string& word, Monomer& monomer) {
  const size_t sign = word.find_first_of("=:");
  if (sign == std::string::npos) {
    const bool is_chiral = word.front() == '+' || word.front() == '-';
    const std::vector<int> a = listed_atoms(word.substr(is_chiral ? 1 : 0), ',', monomer);
    is_chiral ? monomer.chiralities.push_back({{a[0], a[1], a[2], a[3]}, word[0] == '+' ? 1 : -1})
              : monomer.planes.push_back({a, kStandardPlaneSigma});
    return;
  }
  const std::vector<int> a = listed_atoms(word.substr(0, sign), '-', monomer);
  double value = 0;
  std::from_chars(&word[sign + 1], word.data() + word.size(), value);
  if (a.size() == 1) monomer.atoms[a[0]].hydrogens = static_cast<int>(value);
  if (a.size() == 2) replace_or_add(monomer.bonds, {{a[0], a[1]}, value, kStandardBondSigma});
  if (a.size() == 3) {
    const double sigma = word.starts_with("N-CA-C=") ? kTauSigma : kStandardAngleSigma;
    replace_or_add(monomer.angles, {{a[0], a[1], a[2]}, value, sigma});
  }
  if (a.size() == 4) {
    monomer.torsions.push_back({{a[0], a[1], a[2], a[3]}, value, kChiSigma, word.back() - '0'});
  }
}

MonomerLibrary make_standard_monomers() {
  MonomerLibrary library;
  const auto add = [&](const std::string& name, const std::string& description) {
    Monomer& monomer = library[name] = {name};
    std::istringstream words(description);
    for (std::string word; words >> word;) add_word(word, monomer);
  };
  add("GLY",
      std::string(kBackbone) + "N-CA=1.456 CA-C=1.514 C-O=1.232 N-CA-C=113.1 CA-C-O=120.6 CA:2");
  for (const auto& [name, side_chain] : kSideChains) {
    add(name, std::string(kBackbone) + kBeta + side_chain);
  }
  for (const auto& [name, base] : kBases) {
    if (name != "T") add(name, std::string(kSugarPhosphate) + kRibose + base);
    add("D" + name, std::string(kSugarPhosphate) + kDeoxyribose + base);
  }
  add("HOH", "O:0");
  return library;
}

}  // namespace

const MonomerLibrary& standard_monomers() {
  static const MonomerLibrary kLibrary = make_standard_monomers();
  return kLibrary;
}

}  // namespace harker
