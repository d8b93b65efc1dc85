#include "formats/text_file.h"

#include <unicode/ucnv.h>

#include <algorithm>
#include <array>

#include "base/error.h"

namespace gradus {

bool is_encoding(const std::string& name) {
  UErrorCode status = U_ZERO_ERROR;
  return !name.empty() && icu::LocalUConverterPointer(ucnv_open(name.c_str(), &status)).isValid() != 0;
}

std::string decode_text(std::string_view bytes, const std::string& place, const std::string& encoding,
                        std::string_view advice) {
  if (bytes.empty()) return "";
  UErrorCode status = U_ZERO_ERROR;
  int32_t mark_length = 0;
  const char* marked =
      ucnv_detectUnicodeSignature(bytes.data(), static_cast<int32_t>(bytes.size()), &mark_length, &status);
  const char* name = marked == nullptr ? encoding.c_str() : marked;
  const icu::LocalUConverterPointer from(ucnv_open(name, &status));
  const icu::LocalUConverterPointer to(ucnv_open("UTF-8", &status));
  ucnv_setToUCallBack(from.getAlias(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &status);

  std::string text;
  std::array<UChar, 1024> pivot{};
  UChar* pivot_read = pivot.data();
  UChar* pivot_write = pivot.data();
  const char* next = bytes.data() + mark_length;
  do {
    std::array<char, 4096> chunk{};
    char* end = chunk.data();
    if (status == U_BUFFER_OVERFLOW_ERROR) status = U_ZERO_ERROR;
    ucnv_convertEx(to.getAlias(), from.getAlias(), &end, chunk.data() + chunk.size(), &next,
                   bytes.data() + bytes.size(), pivot.data(), &pivot_read, &pivot_write,
                   pivot.data() + pivot.size(), /*reset=*/0, /*flush=*/1, &status);
    text.append(chunk.data(), end);
  } while (status == U_BUFFER_OVERFLOW_ERROR);
  if (U_SUCCESS(status) != 0) return text;
  throw error(place, "line {} is not text in {}",
              std::ranges::count(bytes.substr(0, next - bytes.data()), '\n') + 1, name)
      .fix(advice);
}

}  // namespace gradus
