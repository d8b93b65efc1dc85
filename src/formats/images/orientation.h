#pragma once

#include <string_view>

// Which way up a picture is stored, from 1 to 8 as in EXIF. The rules are those of Pillow's exif_transpose,
// so that a deployed model sees what it saw in training. Broken metadata turns nothing.

namespace gradus {

/// The EXIF block decides if it has the tag, and else the XMP packet. Either may be empty.
int orientation_in(std::string_view exif, std::string_view xmp);

/// From a PNG file's eXIf chunk, or from the text chunks in which ImageMagick keeps EXIF and Adobe keeps XMP.
int png_orientation(std::string_view file);

}  // namespace gradus
