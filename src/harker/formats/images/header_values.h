// The rule that every reader of image headers follows: a value that is absent or cannot be true is
// not refused. It gets a stand-in and is named, so that the user's option can replace it.
#pragma once

#include <optional>

#include "harker/formats/images/sweep_header.h"

namespace harker {

/// The header's value, in millimetres, if it is possible. Otherwise these return a stand-in, and
/// add to SweepHeader::missing.
double stated_distance(std::optional<double> distance, SweepHeader& header);
Millimetres stated_pixel_size(std::optional<double> x, std::optional<double> y,
                              SweepHeader& header);
/// The header's beam centre or, with a note, the middle of the panel. Exactly 0,0 counts as none.
Pixels stated_beam_centre(std::optional<double> x, std::optional<double> y, const Panel& panel,
                          SweepHeader& header);
/// Sets the beam's wavelength, and the sensors' attenuation, which depends on it.
void set_wavelength(double wavelength, Experiment& experiment);
/// Takes the fraction polarized in the horizontal plane, if it is given and is from 0 to 1.
void set_polarization(std::optional<double> fraction, SweepHeader& header);
/// Sets the scan of one frame, from degrees. Without a width the frame is a still, with a note.
void set_oscillation(std::optional<double> start, std::optional<double> width, SweepHeader& header);

/// Applies the rule to the wavelength, the distance, the sensor, the gain and the saturation limit
/// of a header that has been read. An absent wavelength is 0.
void replace_impossible_values(SweepHeader& header);

/// The element whose K-alpha lines have this wavelength, among the usual anodes.
std::optional<std::string> anode_of(double wavelength);

}  // namespace harker
