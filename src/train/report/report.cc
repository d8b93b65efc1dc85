#include "train/report/report.h"

#include <openssl/evp.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "base/text.h"
#include "formats/images/png_writer.h"
#include "formats/json_reader.h"
#include "train/report/chart.h"

namespace gradus {
namespace {

constexpr int32_t kWidestMatrix = 30;
constexpr int64_t kMaxRows = 100;

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 64em; margin: 2em auto; padding: 0 1em; }
h1, figcaption { overflow-wrap: anywhere; }
h2 { margin-top: 1.8em; font-size: 1.2em; }
small { color: #5b6675; }
table { display: block; overflow-x: auto; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25em .7em; text-align: right; border-bottom: 1px solid #e3e7ec; }
th:first-child { text-align: left; }
.matrix td { text-align: center; padding: .35em .5em; }
.matrix th[scope=col] span { writing-mode: vertical-rl; rotate: 180deg; }
.matrix th[scope=col] { vertical-align: bottom; text-align: center; padding: .35em .5em; }
.row { display: flex; flex-wrap: wrap; gap: 1.2em; }
figure { margin: 0; width: 144px; font-size: 13px; }
img { width: 144px; height: 144px; object-fit: contain; }
svg { flex: 1 1 22rem; max-width: 31rem; font-size: 12px; }
.widths { width: 19rem; }
.widths polyline { fill: none; stroke: currentColor; stroke-width: 2; }
.step { color: #a9c6ea; } .train { color: #1f68c2; } .eval { color: #c8500a; }
</style>
)";

std::string percent(std::optional<double> share) {
  return share ? fmt::format("{:.1f}%", 100 * *share) : "-";
}

/// One metric of metrics.jsonl against the steps, with a curve for each kind of line.
std::vector<Curve> read_curves(const fs::path& metrics, const char* metric, double scale) {
  std::vector<Curve> curves{{"step", "#a9c6ea"}, {"train", "#1f68c2"}, {"eval", "#c8500a"}};
  std::ifstream lines(metrics);
  for (std::string text; std::getline(lines, text);) {
    const auto line = parse_json(text);
    const auto has = [&](const char* key) { return line.contains(key) && line[key].is_number(); };
    if (!has("step") || !has(metric) || (line.contains("pass") && line["pass"] != "weights")) continue;
    for (Curve& curve : curves) {
      if (line.contains("kind") && line["kind"] == curve.name)
        curve.points.push_back({line["step"], scale * line[metric].get<double>()});
    }
  }
  return curves;
}

Html curves_section(const fs::path& metrics, bool is_multi_label) {
  return html(
      R"(<h2>Curves</h2><p><b class="train">&#9679;</b> training, by epoch &emsp;)"
      R"(<b class="step">&#9679;</b> training, by steps &emsp;<b class="eval">&#9679;</b> validation</p>)"
      R"(<div class="row">{}{}</div>)",
      draw({"Loss", "step", read_curves(metrics, "loss", 1)}),
      is_multi_label
          ? draw({"Mean average precision, %", "step", read_curves(metrics, "mean_average_precision", 100)})
          : draw({"Accuracy, %", "step", read_curves(metrics, "accuracy", 100)}));
}

Html classes_section(const Scorecard& scores) {
  std::vector<Scorecard::Class> classes = scores.classes;
  Html page = html("<h2>Classes</h2>");
  if (std::ssize(classes) > kMaxRows) {
    std::ranges::stable_sort(classes, {}, [](const auto& one) { return one.recall().value_or(2); });
    classes.resize(kMaxRows);
    page += html("<p>The {} with the lowest recall. <code>gradus eval</code> lists all.</p>", kMaxRows);
  }
  page += html("<table><tr><th>Class<th>Examples<th>Precision<th>Recall");
  if (scores.is_multi_label) page += html("<th>F1<th>Average precision<th>Threshold");
  for (const Scorecard::Class& one : classes) {
    page += html("\n<tr><th>{}<td>{}<td>{}<td>{}", one.name, one.examples, percent(one.precision()),
                 percent(one.recall()));
    if (scores.is_multi_label)
      page +=
          html("<td>{}<td>{}<td>{:.2f}", percent(one.f1()), percent(one.average_precision), one.threshold);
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

std::string png_in_base64(const Thumbnail& picture) {
  const std::string png = encode_png(picture.pixels, picture.height, picture.width, 3);
  std::vector<uint8_t> text(2 * png.size());
  const int size = EVP_EncodeBlock(text.data(), reinterpret_cast<const uint8_t*>(png.data()),
                                   static_cast<int>(png.size()));
  return {text.begin(), text.begin() + size};
}

Html mistakes_section(const Review& result) {
  if (result.worst.empty()) return html("<h2>Worst mistakes</h2><p>None.</p>\n");
  Html page = html(R"(<h2>Worst mistakes</h2><div class="row">)");
  for (const Mistake& mistake : result.worst) {
    page += html(R"(<figure><img alt="" title="{}" src="data:image/png;base64,{}">)"
                 "<figcaption><b>{}</b>, taken for <b>{}</b>{}<br><small>{}</small></figcaption></figure>\n",
                 mistake.place, png_in_base64(mistake.picture), mistake.label, mistake.prediction,
                 mistake.probability ? " (" + percent(mistake.probability) + ")" : "",
                 fs::path(mistake.place).filename().string());
  }
  return page + html("</div>\n");
}

}  // namespace

void write_report(const RunFiles& files, const RunConfig& config, const Dataset& data, int64_t steps,
                  const Html& verdict, const Html& sections) {
  const Html opening =
      html("{0}<title>{1} on {2}</title><h1>{1} on {2}</h1>\n<p>{3} on {4} images. {5}</p>\n",
           Html{std::string(kHead)}, config.model.name, data.name,
           steps > 0 ? with_commas(steps) + " steps" : "A linear probe",
           with_commas(data.train.size() + data.architecture.size()), verdict);
  write_file(
      files.report(),
      (opening + (steps > 0 ? curves_section(files.metrics(), config.is_multi_label()) : Html()) + sections)
          .markup);
}

void write_report(const RunFiles& files, const RunConfig& config, const Dataset& data, int64_t steps,
                  const Review& review, const std::string& result) {
  const Scorecard& scores = review.scores;
  if (scores.examples == 0)
    return write_report(files, config, data, steps, html("No validation images were evaluated."), {});
  const std::optional<std::string> gap = scores.unscored_classes();
  const char* images = review.is_cross_validated ? "images in cross-validation" : "validation images";
  if (scores.is_multi_label) {
    return write_report(files, config, data, steps,
                        html("The exported model, {}, has a mean average precision of <b>{}</b> on {} {}, "
                             "and gives {} of them exactly their labels{}.",
                             result, percent(scores.mean_average_precision()), with_commas(scores.examples),
                             images, percent(scores.accuracy()), gap ? "; " + *gap : ""),
                        classes_section(scores) + mistakes_section(review));
  }
  const bool has_matrix = std::ssize(scores.classes) <= kWidestMatrix;
  write_report(files, config, data, steps,
               html("The exported model, {}, is right on <b>{}</b> of {} {}{}.", result,
                    percent(scores.accuracy()), with_commas(scores.examples), images, gap ? "; " + *gap : ""),
               classes_section(scores) + (has_matrix ? matrix_section(scores) : confusions_section(scores)) +
                   mistakes_section(review));
}

}  // namespace gradus
