#include "base/digest.h"

#include <fmt/ranges.h>
#include <openssl/evp.h>
#include <xxhash.h>

#include <array>
#include <span>
#include <stdexcept>

namespace gradus {

std::string sha256(std::string_view bytes) {
  SecureHash hash = SecureHash::sha256();
  hash.add(bytes);
  return hash.finish();
}

SecureHash::SecureHash(const char* algorithm) : state_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (!state_ || EVP_DigestInit_ex(state_.get(), EVP_get_digestbyname(algorithm), nullptr) != 1)
    throw std::runtime_error(fmt::format("OpenSSL cannot compute {}", algorithm));
}

SecureHash SecureHash::sha256() { return SecureHash("SHA256"); }

SecureHash SecureHash::git_blob(int64_t size) {
  SecureHash hash("SHA1");
  hash.add(fmt::format("blob {}{}", size, '\0'));
  return hash;
}

void SecureHash::add(std::string_view bytes) { EVP_DigestUpdate(state_.get(), bytes.data(), bytes.size()); }

std::string SecureHash::finish() {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  EVP_DigestFinal_ex(state_.get(), digest.data(), &size);
  return fmt::format("{:02x}", fmt::join(std::span(digest).first(size), ""));
}

uint64_t content_hash(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

ContentHash::ContentHash() : state_(XXH3_createState(), XXH3_freeState) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(state_.get());
}

void ContentHash::add(std::string_view bytes) {
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

uint64_t ContentHash::value() const { return XXH3_64bits_digest(state_.get()); }

}  // namespace gradus
