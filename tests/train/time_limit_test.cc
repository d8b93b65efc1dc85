#include "train/resolve/time_limit.h"

#include "formats/images/png_writer.h"
#include "settings/reader.h"
#include "support/support.h"

namespace gradus::test {
namespace {

/// What a run of ViT-tiny on photos gets, if an epoch at 224 pixels takes 100 seconds.
RunConfig within(const std::string& yaml) {
  SettingsReader reader;
  reader.read_text("{model.name: vit_tiny_patch16_224, " + yaml + "}", "test");
  const std::string png = encode_png(std::vector<uint8_t>(30000), 100, 100, 3);
  Dataset data{.image = {0, 0, 3}, .classes = {"a", "b"}, .train = {.labels = {0, 1}}};
  data.train.read = [&](int64_t, std::string& bytes) { bytes = png; };
  data.train.place = [](int64_t) { return "photo"; };
  const auto estimate = [](const RunConfig& config, const Dataset&) {
    return Estimate{.in_epochs = {.computing = 100 * static_cast<double>(config.num_epochs)}};
  };
  return RunConfig(within_time_limit(reader.finish(), data, {}, estimate));
}

TEST(TimeLimit, PicksTheEpochsThatFitWithAMargin) {
  const RunConfig config = within("time_limit: 1h");
  EXPECT_EQ(config.num_epochs, 30);
  EXPECT_TRUE(config.model.input_size.empty());
}

TEST(TimeLimit, ShrinksThePicturesByWholePatchesIfTheEpochsAreGivenOrNoneFits) {
  EXPECT_EQ(within("time_limit: 1h, num_epochs: 100, optimizer.name: sgd").model.input_size,
            (Shape{128, 128}));
  // Muon's own work does not shrink with them.
  EXPECT_EQ(within("time_limit: 1h, num_epochs: 100").model.input_size, (Shape{112, 112}));
  EXPECT_EQ(within("time_limit: 1.8min").model.input_size, (Shape{208, 208}));
  EXPECT_THROW(within("time_limit: 1min, model.input_size: 224"), Error);
}

}  // namespace
}  // namespace gradus::test
