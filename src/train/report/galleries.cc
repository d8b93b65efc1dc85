#include "base/text.h"
#include "formats/base64.h"
#include "formats/images/png_writer.h"
#include "train/report/sections.h"

namespace gradus {
namespace {

Html image_of(const Thumbnail& picture, const std::string& place) {
  return html(R"(<img alt="" title="{}" src="data:image/png;base64,{}">)", place,
              to_base64(encode_png(picture.pixels, picture.height, picture.width, 3)));
}

Html figure(const Exhibit& exhibit, const Html& remark = {}) {
  return html(R"(<figure class="{}">{}{}<figcaption><b>{}</b>{}<br><small>{}</small></figcaption></figure>)"
              "\n",
              exhibit.evidence ? "pair" : "one", image_of(exhibit.picture, exhibit.place),
              exhibit.evidence ? image_of(*exhibit.evidence, exhibit.place) : Html(), exhibit.label, remark,
              fs::path(exhibit.place).filename().string());
}

Html gallery(std::string_view id, std::string_view title, const Html& text, const Html& figures) {
  if (figures.markup.empty()) return {};
  return html(R"(<h2 id="{}">{}</h2><p>{}</p><div class="row">{}</div>)"
              "\n",
              id, title, text, figures);
}

}  // namespace

Html picture_sections(const Review& review) {
  Html mistakes;
  Html suspects;
  Html copies;
  Html outliers;
  for (const Exhibit& one : review.mistakes)
    mistakes += figure(one, html(", taken for <b>{}</b>{}", one.other,
                                 one.probability ? " (" + percent_of(one.probability) + ")" : ""));
  for (const Exhibit& one : review.suspects)
    suspects +=
        figure(one, html(", perhaps <b>{}</b> (score {:.2f})", one.other, one.probability.value_or(0)));
  for (const auto& [a, b] : review.copies)
    copies += html(R"(<div class="twins">{}{}</div>)", figure(a), figure(b));
  for (const Exhibit& one : review.outliers) outliers += figure(one);
  return gallery("mistakes", "Worst mistakes",
                 html("Beside each picture, red shows where the model saw the class that it got wrong."),
                 mistakes) +
         gallery("suspects", "Labels to check",
                 html("A classifier that had not seen these pictures disputes their labels. Some are wrong, "
                      "and some only hard. "
                      "<code>suspect_labels.csv</code> in the run's folder has the whole list."),
                 suspects) +
         gallery("copies", "Copies under two classes",
                 html("Keep one of each pair. There are {} in all.", with_commas(review.all_copies)),
                 copies) +
         gallery("outliers", "Outliers",
                 html("These are the least like the other pictures. Remove any that do not belong."),
                 outliers);
}

}  // namespace gradus
