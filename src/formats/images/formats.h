#pragma once

#include <string>

#include "formats/images/decoders.h"

// Which format a file has, by its content or by its name.
namespace gradus {

struct PictureFormat {
  std::string_view name;
  bool (*matches)(std::string_view bytes);
  PictureHeader (*read_header)(std::string_view bytes);
  /// Null for JPEG, which is decoded in parts.
  void (*decode)(std::string_view bytes, Picture& picture) = nullptr;
  /// In place of `decode`, for a file whose header has `samples`.
  void (*read_samples)(std::string_view bytes, const SampleSink& sink) = nullptr;
};

/// From the start of a file. Null unless gradus reads it.
const PictureFormat* picture_format_of(std::string_view bytes);
/// Why a file has none, in words that can follow its name.
std::string why_no_picture(std::string_view bytes);
/// "JPEG, PNG, ..."
std::string picture_format_names();

/// Whether it ends in .jpg, .png or the like, in any case.
bool is_picture_name(std::string_view name);
/// For a name such as scan.dcm, the format of pictures or films that gradus does not read. Else it is empty.
std::string_view unread_format_named(std::string_view name);

}  // namespace gradus
