// Small files of the formats that we do not write.
#pragma once

#include <string>
#include <vector>

namespace harker::test::sample {

struct Mrc {
  int width = 4, height = 3, frames = 2, mode = 1;
  bool is_big_endian = false;
  /// The fields of a Thermo Fisher extended header, which is left out if the voltage is 0.
  double volts = 200e3, per_metre = 1e8, tilt = -20, tilt_step = 0.5;
};
/// An MRC file's bytes. `pixels` has all frames, one after another.
std::string mrc(const Mrc& layout, const std::vector<double>& pixels);

inline constexpr const char* kXdsInp = R"(NAME_TEMPLATE_OF_DATA_FRAMES= x_??????.h5
DATA_RANGE= 3 40 ! all
EXCLUDE_DATA_RANGE= 7 9
OSCILLATION_RANGE= 0.5 STARTING_ANGLE= 10 ROTATION_AXIS= 1 0 0
X-RAY_WAVELENGTH= 0.98 DETECTOR= EIGER SENSOR_THICKNESS= 0.45
NX= 200 NY= 100 QX= 0.1 QY= 0.1 ORGX= 101 ORGY= 48 DETECTOR_DISTANCE= 150
UNTRUSTED_RECTANGLE= 3 9 4 8 UNTRUSTED_ELLIPSE= 20 30 20 30
UNTRUSTED_QUADRILATERAL= 5 5 9 6 9 12 4 11 TRUSTED_REGION= 0.1 1.9
EXCLUDE_RESOLUTION_RANGE= 3.9 3.8 MINIMUM_VALID_PIXEL_VALUE= -5
SPACE_GROUP_NUMBER= 19 UNIT_CELL_CONSTANTS= 30 40 50 90 90 90
INCLUDE_RESOLUTION_RANGE= 50 2
SEGMENT= 1 200 1 100 SEGMENT_ORGX= 0 SEGMENT_ORGY= 0
)";

inline constexpr const char* kXparm = R"( XPARM.XDS    VERSION 2024
 1 0.0 0.5 0.0 1.0 0.0
 1.25 0.0 0.0 0.8
 1 30 40 50 90 90 90
 30 0 0
 0 40 0
 0 0 50
 1 200 100 0.1 0.1
 101.0 48.0 150.0
 1 0 0
 0 1 0
 0 0 1
 1 1 200 1 100
 0.00 0.00 0.00 1 0 0 0 1 0
)";

inline constexpr const char* kOldXparm = R"( 1 0.0 0.5 0.0 1.0 0.0
 1.25 0.0 0.0 0.8
 200 100 0.1 0.1
 150.0 101.0 48.0
 1 0 0
 0 1 0
 0 0 1
 1 30 40 50 90 90 90
 30 0 0
 0 40 0
 0 0 50
)";

inline constexpr const char* kXdsAscii = R"(!FORMAT=XDS_ASCII MERGE=FALSE FRIEDEL'S_LAW=TRUE
!SPACE_GROUP_NUMBER= 5
!UNIT_CELL_CONSTANTS= 30 40 50 90 100 90
! ISET= 1 UNIT_CELL_CONSTANTS= 31 41 51 90 100 90
! ISET= 1 X-RAY_WAVELENGTH= 0.98 (<0 if unknown)
!NUMBER_OF_ITEMS_IN_EACH_DATA_RECORD=7
!ITEM_H=1
!ITEM_K=2
!ITEM_L=3
!ITEM_IOBS=4
!ITEM_SIGMA(IOBS)=5
!ITEM_ZD=7
!ITEM_ISET=6
!END_OF_HEADER
 1 1 3 1.200E+02 1.000E+01 1 4.5
 -1 1 -3 1.300E+02 -1.000E+01 1 7.5
 2 0 3 -5.000E+00 4.000E+00 2 9.0
!END_OF_DATA
)";

inline constexpr const char* kIntegrateHkl = R"(!OUTPUT_FILE=INTEGRATE.HKL DATE=1-Jan-2024
!STARTING_FRAME= 1
!STARTING_ANGLE= 0.0
!OSCILLATION_RANGE= 1.0
!ROTATION_AXIS= 1 0 0
!X-RAY_WAVELENGTH= 1.0
!INCIDENT_BEAM_DIRECTION= 0 0 1
!SPACE_GROUP_NUMBER= 1
!UNIT_CELL_CONSTANTS= 30 40 50 90 90 90
!UNIT_CELL_A-AXIS= 30 0 0
!UNIT_CELL_B-AXIS= 0 40 0
!UNIT_CELL_C-AXIS= 0 0 50
!VARIANCE_MODEL= 4.0 1.0E-04
!NX= 200 NY= 100 QX= 0.1 QY= 0.1
!ORGX= 101 ORGY= 48 DETECTOR_DISTANCE= 150
!NUMBER_OF_ITEMS_IN_EACH_DATA_RECORD=11
!H,K,L,IOBS,SIGMA,XCAL,YCAL,ZCAL,RLP,PEAK,CORR
!END_OF_HEADER
 0 -1 0 1.0E+03 2.5E+01 101.0 10.5 0.7 0.02 100.0 90
 0 -2 0 5.0E+02 2.0E+01 101.0 -27.0 1.4 0.04 50.0 90
!END_OF_DATA
)";

inline constexpr const char* kShelx = R"(   1   0   0  323.11   10.61   1
 -10-110   312345.671234.567   2
   2   1  -3   -1.50    0.75   1
   0   0   0    0.00    0.00   0
CELL 0.71073 50 160 20 90 94 90
HKLF 4 1 -1 0 0 0 -1 0 0 0 1
)";

inline constexpr const char* kImgCif = R"(###CBF: VERSION 1.5
data_frame
_diffrn_radiation_wavelength.wavelength 0.69
loop_
_axis.id _axis.type _axis.equipment _axis.depends_on
_axis.vector[1] _axis.vector[2] _axis.vector[3] _axis.offset[1] _axis.offset[2] _axis.offset[3]
OMEGA rotation goniometer . 1 0 0 . . .
KAPPA rotation goniometer OMEGA 0.6 0 0.8 . . .
PHI rotation goniometer KAPPA 1 0 0 . . .
SWING rotation detector . 1 0 0 . . .
Z translation detector SWING 0 0 -1 0 0 0
X translation detector Z 1 0 0 -2 3 0
Y translation detector X 0 -1 0 0 0 0
loop_
_diffrn_scan_axis.axis_id _diffrn_scan_axis.angle_start _diffrn_scan_axis.angle_increment
_diffrn_scan_axis.displacement_start
OMEGA 90 0 0 KAPPA 180 0 0 PHI 5 0.5 0 SWING 90 0 0 Z 0 0 80
loop_
_array_structure_list.axis_set_id _array_structure_list.precedence
X 1 Y 2
loop_
_array_structure_list_axis.axis_set_id _array_structure_list_axis.axis_id
_array_structure_list_axis.displacement _array_structure_list_axis.displacement_increment
X X 0 0.172 Y Y 0 0.172
_array_data.data
;
)";

inline constexpr const char* kGeom = R"(photon_energy = 9000 ; eV
clen = 0.1
res = 10000
adu_per_photon = 8
data = /entry/data
dim0 = %
dim1 = ss
dim2 = fs
mask_edge_pixels = 1
a/min_fs = 0
a/max_fs = 5
a/min_ss = 0
a/max_ss = 3
a/corner_x = 10
a/corner_y = -20
a/fs = +x
a/ss = 0.1x -1.0y
bad_a/min_x = 1
bad_a/max_x = 12
bad_a/min_y = -30
bad_a/max_y = 3
)";

inline constexpr const char* kPdb =
    R"(CRYST1   30.000   40.000   50.000  90.00 100.00  90.00 C 1 2 1
MTRIX1   2 -1.000000  0.000000  0.000000       40.00000
MTRIX2   2  0.000000 -1.000000  0.000000        0.00000
MTRIX3   2  0.000000  0.000000  1.000000        0.00000
ATOM      1  N   ALA A   1       1.000   2.000   3.000  1.00 11.00           N
ANISOU    1  N   ALA A   1     1400   1300   1500     10     20     30       N
ATOM      2  CA AALA A   1       2.400   2.000   3.000  0.50 12.00           C
HETATM    3 CA    CA A 101       9.000   2.000   3.000  1.00 13.00          CA2+
END
)";

inline constexpr const char* kAtomsCif = R"(data_salt
_cell_length_a 5.64(1)
_cell_length_b 5.64
_cell_length_c 5.64
_cell_angle_alpha 90
_cell_angle_beta 90
_cell_angle_gamma 90
loop_
_symmetry_equiv_pos_as_xyz
x,y,z
x+1/2,y+1/2,z
loop_
_atom_site_label
_atom_site_fract_x
_atom_site_fract_y
_atom_site_fract_z
Na1 0 0 0
Cl1 0.5 0.5 0.5
)";

inline constexpr const char* kReflectionsCif = R"(data_r
_cell.length_a 30
_cell.length_b 40
_cell.length_c 50
_cell.angle_alpha 90
_cell.angle_beta 90
_cell.angle_gamma 90
_symmetry.space_group_name_H-M 'P 21 21 21'
loop_
_refln.index_h
_refln.index_k
_refln.index_l
_refln.status
_refln.intensity_meas
_refln.intensity_sigma
1 2 3 o 10 1
-2 2 3 f 20 2
)";

}  // namespace harker::test::sample
