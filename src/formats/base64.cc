#include "formats/base64.h"

#include <openssl/evp.h>

#include "base/text.h"

namespace gradus {
namespace {

template <class Convert>
std::optional<std::string> converted(std::string_view from, Convert convert) {
  std::string to(from.size() / 3 * 4 + 5, '\0');
  const int size =
      convert(reinterpret_cast<unsigned char*>(to.data()),
              reinterpret_cast<const unsigned char*>(from.data()), static_cast<int>(from.size()));
  return size < 0 ? std::nullopt : std::optional(to.substr(0, size));
}

}  // namespace

std::string to_base64(std::string_view bytes) { return converted(bytes, EVP_EncodeBlock).value_or(""); }
std::optional<std::string> from_base64(std::string_view text) {
  std::optional<std::string> bytes = converted(text, EVP_DecodeBlock);
  // OpenSSL gives a zero byte for each "=" at the end.
  for (text = trim(text); bytes && !bytes->empty() && text.ends_with('='); text.remove_suffix(1))
    bytes->pop_back();
  return bytes;
}

}  // namespace gradus
