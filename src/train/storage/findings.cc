#include "train/storage/findings.h"

#include "formats/json_reader.h"

namespace gradus {

// These names are part of the format of a probe's checkpoint.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ExampleId, validates, index)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Findings::Suspect, example, suggested, score)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Findings::CurvePoint, examples, score)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Findings, suspects, outliers, copies, curve)

std::string Findings::to_text() const { return nlohmann::json(*this).dump(); }

Findings Findings::from_text(const std::string& text) try {
  return parse_json(text).get<Findings>();
} catch (const nlohmann::json::exception&) {
  return {};
}

}  // namespace gradus
