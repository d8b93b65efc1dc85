#include "base/text.h"

#include <rapidcheck.h>

#include "support/support.h"

namespace gradus::test {
namespace {

TEST(Text, AnyBytesBecomeOnePrintableLine) {
  EXPECT_EQ(printable("a\n\x1b[2J\xFF猫"), "a\\x0a\\x1b[2J\\xff猫");
  EXPECT_TRUE(rc::check([](const std::string& bytes) {
    RC_ASSERT(is_utf8(printable(bytes)));
    RC_ASSERT(split_lines(printable(bytes)).size() <= 1U);
  }));
}

TEST(Text, ASizeNeedsAUnit) {
  for (const char* text : {"512MiB", " 512 mib", "512M", "512Mi", "0.5GiB", "524288k", "536870912B"})
    EXPECT_EQ(parse_bytes(text), 512 << 20) << text;
  EXPECT_EQ(parse_bytes("1.5 GB"), 1500000000);
  for (const char* text : {"", "512", "MiB", "0MiB", "-1g", "1,5GB", "1 gigabyte", "5bb", "nanG", "1e30T"})
    EXPECT_FALSE(parse_bytes(text)) << text;
}

}  // namespace
}  // namespace gradus::test
