// The parts of a model whose widths a search decides.

#include "models/layers.h"

namespace gradus {

Value Layers::enter_part(Assembly::Part part, Value x, int64_t width) const {
  part.input = Shape(x.shape().begin() + 1, x.shape().end());
  part.follows = x.is(assembly_->last_part);
  part.style = style;
  assembly_->last_part = part.build(*this, x, width);
  assembly_->parts.push_back(std::move(part));
  return assembly_->last_part;
}

Value Layers::searched(const std::string& name, Value x, const Widths& widths, const BuildPart& build) const {
  const Layers own = (*this)[name];
  const auto chosen = options_->widths.find(own.scope_.path());
  return own.enter_part({.name = own.scope_.path(), .widths = widths, .build = build}, x,
                        chosen == options_->widths.end() ? widths.most : chosen->second);
}

Value Layers::mask(Value x) const {
  const auto found = options_->masks.find(scope_.path());
  return found == options_->masks.end() ? x : x * found->second;
}

Value Layers::rest(Value x, const std::function<Value(const Layers&, Value)>& build) const {
  return enter_part(
      {.name = "head", .build = [build](const Layers& s, Value y, int64_t) { return build(s, y); }}, x, 0);
}

}  // namespace gradus
