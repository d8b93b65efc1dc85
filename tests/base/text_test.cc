#include "base/text.h"

#include <rapidcheck.h>

#include "support/support.h"

namespace gradus::test {
namespace {

TEST(Text, FilesDecodeFromTheEncodingsThatWindowsSavesIn) {
  using namespace std::string_view_literals;
  for (const std::string_view bytes :
       {"n\xC3\xA9"sv, "\xEF\xBB\xBFn\xC3\xA9"sv, "\xFF\xFEn\0\xE9\0"sv, "\xFE\xFF\0n\0\xE9"sv, "n\xE9"sv}) {
    EXPECT_EQ(decode_text(bytes), "n\xC3\xA9");
  }
}

TEST(Text, AnyBytesBecomeOnePrintableLine) {
  EXPECT_EQ(printable("a\n\x1b[2J\xFF猫"), "a\\x0a\\x1b[2J\\xff猫");
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    RC_ASSERT(is_utf8(printable(bytes)));
    RC_ASSERT(split_lines(printable(bytes)).size() <= 1U);
  }));
}

}  // namespace
}  // namespace gradus::test
