#include "ops/all_reduce.h"

#include "graph/op_call.h"
#include "ops/primitives.h"

namespace gradus {

const OpDef kAllReduce{
    .name = "all_reduce",
    .kind = OpKind::collective,
    .gradient =
        [](const Backward& op) {
          const auto& [ranks, overlaps] = op.attribute<Exchange>();
          return op.wanted == 0 && !overlaps ? all_reduce(op.dy, ranks) : Value();
        },
    .reference =
        [](const Evaluation& op) {
          op.y.values = op.x().values;
          if (op.x(1).values[0] != 0) op.attribute<Exchange>().ranks->sum(op.y.values);
        },
    .samples =
        [] {
          const auto alone = std::make_shared<Communicator>();
          return Samples{{{{3, 5}}, [=](const Values& x) { return all_reduce(x[0], alone); }}};
        }};

Value all_reduce(Value x, std::shared_ptr<Communicator> ranks) {
  return add_node(kAllReduce, {x, constant(x.graph(), 1.0)}, x.type(),
                  Attribute::of(Exchange{std::move(ranks)}));
}

Value late_all_reduce(Value x, Value is_wanted, std::shared_ptr<Communicator> ranks) {
  return add_node(kAllReduce, {x, is_wanted}, x.type(), Attribute::of(Exchange{std::move(ranks), true}));
}

}  // namespace gradus
