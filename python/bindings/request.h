#pragma once

#include <nanobind/stl/filesystem.h>

#include "arrays.h"
#include "base/messages.h"
#include "data/sources/arrays.h"
#include "settings/reader.h"

namespace gradus::python {

using Texts = std::vector<std::string>;

/// What a command line would say.
struct Request {
  SettingsReader read(SettingsReader reader = {}) const {
    for (const fs::path& file : configs) reader.read_file(file);
    for (const auto& [key, value] : overrides) reader.read_override(key, value, "arguments");
    for (const Warning& warning : reader.warnings()) print_warning(warning);
    return reader;
  }

  std::vector<fs::path> configs;
  std::vector<std::pair<std::string, std::string>> overrides;
};

inline ImageArray images_of(const Array& array) {
  if (array.ndim() == 4 && array.dtype() == nb::dtype<uint8_t>())
    return {shape_of(array), std::span(static_cast<const uint8_t*>(array.data()), array.size())};
  if (array.ndim() == 4 && array.dtype() == nb::dtype<float>())
    return {shape_of(array), std::span(static_cast<const float*>(array.data()), array.size())};
  throw nb::type_error("expected four axes of uint8 or float32");
}

using Examples = std::pair<Array, std::vector<int32_t>>;

/// It keeps the arrays alive.
struct Arrays {
  Dataset read() const {
    const auto labelled = [](const Examples& some) {
      return LabelledImages{images_of(some.first), some.second};
    };
    return dataset_of(labelled(train), validation ? std::optional(labelled(*validation)) : std::nullopt,
                      classes);
  }

  Examples train;
  std::optional<Examples> validation;
  Texts classes;
};

inline std::optional<Dataset> read(const Arrays* arrays) {
  return arrays == nullptr ? std::nullopt : std::optional(arrays->read());
}

}  // namespace gradus::python
