#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "train/inference/temperature.h"
#include "train/report/sections.h"

namespace gradus {
namespace {

constexpr int32_t kWidestMatrix = 30;
constexpr int64_t kMaxRows = 100;

Html share_cell(int64_t part, int64_t whole) {
  const std::optional<Estimated> share = proportion(part, whole);
  if (!share) return html("<td>-");
  return html("<td>{}<br><small>{} of {}; {}</small>", percent_of(share->value), with_commas(part),
              with_commas(whole), share->interval_in_words());
}

Html classes_section(const Scorecard& scores) {
  std::vector<Scorecard::Class> classes = scores.classes;
  Html page = html("<h2>Classes</h2><p>Under each share are its count and its 95% interval.</p>");
  if (std::ssize(classes) > kWidestMatrix)
    std::ranges::stable_sort(
        classes, {}, [](const auto& one) { return one.recall().value_or(Estimated{.high = 2}).high; });
  if (std::ssize(classes) > kMaxRows) {
    classes.resize(kMaxRows);
    page +=
        html("<p>These are the {} with the lowest recall. <code>gradus eval</code> lists all.</p>", kMaxRows);
  }
  page += html(R"(<table class="long"><tr><th>Class<th>Precision<th>Recall)");
  if (scores.is_multi_label) page += html("<th>F1<th>Average precision<th>Threshold");
  for (const Scorecard::Class& one : classes) {
    page += html("\n<tr><th>{}{}{}", one.name, share_cell(one.correct, one.predicted),
                 share_cell(one.correct, one.examples));
    if (scores.is_multi_label)
      page += html("<td>{}<td>{}<td>{:.2f}", percent_of(one.f1()), percent_of(one.average_precision),
                   one.threshold);
  }
  return page + html("</table>\n");
}

Html matrix_section(const Scorecard& scores) {
  Html page = html(
      R"(<h2>Confusion matrix</h2><p>A row for each label, a column for each prediction.</p><table class="matrix"><tr><th>)");
  for (const Scorecard::Class& one : scores.classes)
    page += html(R"(<th scope="col"><span>{}</span>)", one.name);
  for (int32_t label = 0; label < std::ssize(scores.classes); ++label) {
    page += html("\n<tr><th>{}", scores.classes[label].name);
    for (int32_t predicted = 0; predicted < std::ssize(scores.classes); ++predicted) {
      const int64_t count = scores.confused(label, predicted);
      const double share = static_cast<double>(count) /
                           static_cast<double>(std::max<int64_t>(1, scores.classes[label].examples));
      page += html(R"x(<td style="background: rgb({} / {:.2f})">{})x",
                   predicted == label ? "31 104 194" : "200 80 10", 0.55 * std::sqrt(share), count);
    }
  }
  return page + html("</table>\n");
}

/// In place of a matrix that would be too wide to read.
Html confusions_section(const Scorecard& scores) {
  std::multimap<int64_t, std::pair<int32_t, int32_t>, std::greater<>> by_count;
  for (const auto& [pair, count] : scores.confusion) {
    if (pair.first != pair.second) by_count.emplace(count, pair);
    if (std::ssize(by_count) > kWidestMatrix) by_count.erase(std::prev(by_count.end()));
  }
  Html page = html("<h2>Most frequent confusions</h2><table><tr><th>Label<th>Prediction<th>Examples\n");
  for (const auto& [count, pair] : by_count) {
    page += html("<tr><th>{}<td>{}<td>{}\n", scores.classes[pair.first].name,
                 scores.classes[pair.second].name, count);
  }
  return page + html("</table>\n");
}

Html confidence_section(const Review& review) {
  const Reliability& reliability = review.scores.reliability;
  const auto [all, right] = reliability.from(0);
  if (all == 0) return {};
  const std::optional<double> temperature = review.result.confidence.temperature;
  Html page = html(
      "<h2>Confidence</h2><p>{} The mean confidence is {}, and the expected calibration error {:.3f}. "
      "<code>gradus predict --min-confidence</code> marks the pictures under a threshold as unsure.</p>",
      temperature ? fmt::format("The probabilities are calibrated, with a temperature of {}.", *temperature)
                  : fmt::format("The probabilities are not calibrated, which takes {} held-out pictures.",
                                TemperatureFit::kFewestExamples),
      percent_of(reliability.mean_confidence()), reliability.calibration_error());
  page += html("<table><tr><th>Threshold<th>Pictures that reach it<th>Accuracy on those");
  for (const int percent : {0, 50, 70, 80, 90, 95, 99}) {
    const auto [examples, correct] = reliability.from(percent);
    if (percent == 0 || (examples > 0 && examples < all))
      page += html("\n<tr><th>{}<td>{}{}", percent == 0 ? "none" : fmt::format("{}", percent / 100.0),
                   percent_of(static_cast<double>(examples) / static_cast<double>(all)),
                   share_cell(correct, examples));
  }
  return page + html("</table>\n");
}

}  // namespace

Html score_sections(const Review& review) {
  const Scorecard& scores = review.scores;
  if (scores.examples == 0) return {};
  if (scores.is_multi_label) return classes_section(scores);
  return classes_section(scores) +
         (std::ssize(scores.classes) <= kWidestMatrix ? matrix_section(scores) : confusions_section(scores)) +
         confidence_section(review);
}

}  // namespace gradus
