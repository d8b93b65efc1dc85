#include "formats/text_file.h"

#include <rapidcheck.h>

#include "base/text.h"
#include "support/support.h"

namespace gradus::test {
namespace {

TEST(TextFile, IsUtf8UnlessAMarkOrTheCallerSaysOtherwise) {
  using namespace std::string_view_literals;
  for (const std::string_view bytes :
       {"n\xC3\xA9"sv, "\xEF\xBB\xBFn\xC3\xA9"sv, "\xFF\xFEn\0\xE9\0"sv, "\xFE\xFF\0n\0\xE9"sv})
    EXPECT_EQ(decode_text(bytes, "a.csv"), "né");
  EXPECT_EQ(decode_text("n\xE9", "a.csv", "windows-1252"), "né");
  EXPECT_EQ(decode_text("\xEF\xBB\xBFn\xC3\xA9", "a.csv", "windows-1252"), "né");
}

TEST(TextFile, OtherBytesAreRefusedWithTheirLine) {
  const std::string lines(5000, '\n');
  EXPECT_THAT(error_of([&] { decode_text(lines + "n\xE9\n" + lines, "a.csv"); }),
              HasSubstr("a.csv: line 5001 is not text in UTF-8"));
}

TEST(TextFile, Utf8OfAnyLengthStaysAsItIs) {
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    std::string text;
    for (int i = *rc::gen::inRange(0, 3000); i > 0; --i) text += "猫" + printable(bytes.substr(0, 3));
    RC_ASSERT(decode_text(text, "a.csv") == text);
  }));
}

}  // namespace
}  // namespace gradus::test
