#include "formats/images/picture_cache.h"

#include "formats/images/picture_file.h"
#include "formats/images/png_writer.h"
#include "support/support.h"

namespace gradus::test {
namespace {

Picture square(int64_t side) {
  Picture picture;
  picture.resize(side, side);
  return picture;
}

TEST(PictureCache, KeepsTheFirstThatFitAndAreNotFarLargerThanTheirFiles) {
  PictureCache cache;
  cache.offer({"before any room", 40'000}, {}, square(100));
  cache.allow(100'000);
  cache.offer({"small file", 4'000}, {}, square(100));
  for (const char* place : {"a", "a", "b", "c"}) cache.offer({place, 40'000}, {}, square(100));
  EXPECT_EQ(cache.find({"before any room", 40'000}), nullptr);
  EXPECT_EQ(cache.find({"small file", 4'000}), nullptr);
  EXPECT_NE(cache.find({"a", 40'000}), nullptr);
  EXPECT_NE(cache.find({"b", 40'000}), nullptr);
  EXPECT_EQ(cache.find({"c", 40'000}), nullptr);
}

TEST(PictureCache, AKeptPictureIsNotDecodedAgain) {
  std::string png = encode_png(std::vector<uint8_t>{10, 20}, 1, 2, 1);
  PictureCache cache;
  cache.allow(1000);
  PictureFile file(&cache);
  for (int pass = 0; pass < 2; ++pass) {
    file.open(png, "a.png");
    file.decode({0, 0, 1, 2}, 1);
    EXPECT_THAT(file.pixels().pixels(), ElementsAre(pixel_of(10, 10, 10), pixel_of(20, 20, 20)));
    std::fill(png.begin() + static_cast<int64_t>(png.find("IDAT")) + 4, png.end(), 0);
  }
  file.open(png, "b.png");
  EXPECT_THAT(error_of([&] { file.decode({0, 0, 1, 2}, 1); }), HasSubstr("cannot be read as PNG"));
}

}  // namespace
}  // namespace gradus::test
