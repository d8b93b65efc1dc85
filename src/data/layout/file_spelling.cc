#include "data/layout/file_spelling.h"

#include <unicode/bytestream.h>
#include <unicode/normalizer2.h>

#include <algorithm>

namespace gradus {
namespace {

std::string in_form(const icu::Normalizer2* (*form)(UErrorCode&), const std::string& name) {
  UErrorCode status = U_ZERO_ERROR;
  std::string result;
  icu::StringByteSink sink(&result);
  if (const icu::Normalizer2* normalizer = form(status))
    normalizer->normalizeUTF8(0, name, sink, nullptr, status);
  return U_SUCCESS(status) != 0 ? result : name;
}

std::string name_in(const fs::path& folder, const std::string& name) {
  for (const std::string& spelling :
       {name, composed(name), in_form(icu::Normalizer2::getNFDInstance, name)}) {
    if (path_exists(folder / spelling)) return spelling;
  }
  return name;
}

}  // namespace

std::string composed(const std::string& name) { return in_form(icu::Normalizer2::getNFCInstance, name); }

std::string spelling_on_disk(const fs::path& root, std::string path) {
  std::ranges::replace(path, '\\', '/');
  fs::path found;  // A folder and a file in it may have come from different systems.
  for (const fs::path& name : fs::path(path)) found /= name_in(root / found, name.string());
  return found.string();
}

}  // namespace gradus
