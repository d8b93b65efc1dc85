#include "train/report/html.h"

#include "support/support.h"

namespace gradus::test {
namespace {

TEST(Html, TextIsEscapedAndMarkupIsNot) {
  const Html name = html("<b>{}</b>", std::string("<a href='x'>"));
  EXPECT_EQ(html("<p>{} {:.1f}", name, 0.25).markup, "<p><b>&#60;a href=&#39;x&#39;&#62;</b> 0.2");
}

}  // namespace
}  // namespace gradus::test
