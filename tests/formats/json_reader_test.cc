#include "formats/json_reader.h"

#include "support/support.h"

namespace gradus::test {
namespace {

std::string nested(size_t depth, const std::string& core) {
  return std::string(depth, '[') + core + std::string(depth, ']');
}

TEST(JsonReader, NestingIsLimited) {
  EXPECT_TRUE(parse_json(nested(kDeepestJson - 1, R"({"a": 1}, [], {})")).is_array());
  EXPECT_TRUE(parse_json(nested(kDeepestJson, "{}")).is_discarded());
  EXPECT_TRUE(parse_json(nested(1'000'000, "")).is_discarded());
}

TEST(JsonReader, BracketsInAStringAreText) {
  const nlohmann::json names{"\\", "\"" + std::string(99, '['), std::string(99, ']')};
  EXPECT_EQ(parse_json(names.dump()), names);
  EXPECT_TRUE(parse_json(nested(1, names.dump() + "," + nested(kDeepestJson, ""))).is_discarded());
}

TEST(JsonReader, MalformedTextIsDiscarded) {
  for (const char* text : {"", "]", "{\"a\": ", "\"\\", "1 2", "1e999"})
    EXPECT_TRUE(parse_json(text).is_discarded()) << text;
}

}  // namespace
}  // namespace gradus::test
