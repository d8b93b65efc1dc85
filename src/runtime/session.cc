#include "gradus/session.h"

#include <algorithm>
#include <exception>
#include <set>
#include <utility>

#include "graph/op_call.h"
#include "runtime/several_devices.h"

namespace gradus {

struct Results::Data {
  void wait() noexcept {
    try {
      if (arrival) std::exchange(arrival, {})(tensors);
    } catch (...) {
      failure = std::current_exception();
    }
  }

  Values values;
  std::vector<Tensor> tensors;
  Executable::PendingResults arrival;
  std::exception_ptr failure;
};

Tensor Results::operator[](Value fetched) const {
  for (size_t i = 0; data_ && i < data_->values.size(); ++i) {
    if (!data_->values[i].is(fetched)) continue;
    data_->wait();
    if (data_->failure) std::rethrow_exception(data_->failure);
    return data_->tensors[i];
  }
  throw error("Results", "{} was not fetched", describe(fetched)).fix("add it to the run's fetches");
}

class Session::State {
 public:
  struct Plan {
    std::unique_ptr<Executable> executable;
    std::shared_ptr<Results::Data> results;
  };

  State(Graph graph, std::shared_ptr<Backend> own, const DeviceOptions& options)
      : graph_(std::move(graph)),
        backend_(several_devices(
            std::move(own), {&Node::device, [this](int variable) { return data().nodes[variable].device; }},
            [this, options](int device) {
              DeviceOptions one = options;
              one.count = 1;
              return device_backend(data().devices[device], one);
            })) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  /// Results that the caller holds must not keep a device open.
  ~State() {
    plans_.clear();
    for (const auto& results : under_way_) {
      if (const auto held = results.lock()) held->wait();
    }
  }

  Backend& backend() { return *backend_; }

  void note_under_way(const std::shared_ptr<Results::Data>& results) {
    std::erase_if(under_way_, [&](const auto& other) { return other.expired() || other.lock() == results; });
    under_way_.push_back(results);
  }

  /// Allocates nothing after the first run with the same feeds, fetches and batch size.
  Plan& plan(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches) {
    const int64_t batch = check_feeds(feeds);
    key_.assign({batch, std::ssize(feeds)});
    for (const Feed& feed : feeds) key_.push_back(id(feed.placeholder));
    for (const Fetch& fetch : fetches) {
      if (const auto* value = std::get_if<Value>(&fetch)) {
        key_.push_back(id(*value));
        continue;
      }
      for (const auto& [variable, value] : std::get<Effect>(fetch).assignments) {
        key_.insert(key_.end(), {-1, id(variable), id(value)});
      }
    }
    const auto known = plans_.find(key_);
    if (known != plans_.end()) return known->second;
    return plans_.emplace(key_, compile(feeds, fetches, batch)).first->second;
  }

  int id(Value value) const {
    if (&GraphData::of(value) != &data())
      throw error("Session", "{} belongs to another graph", describe(value));
    return GraphData::id(value);
  }

  void write(int variable, const Tensor& value) {
    backend_->write(variable, value);
    written_.insert(variable);
  }
  void initialize(int variable) { write(variable, data().initial_value(variable)); }
  void initialize_once(int variable) {
    if (!written_.contains(variable)) initialize(variable);
  }

 private:
  const GraphData& data() const { return GraphData::of(graph_); }

  /// The batch size that the feeds agree on, or 0.
  int64_t check_feeds(const std::vector<Feed>& feeds) const {
    int64_t batch = 0;
    for (const auto& [placeholder, value] : feeds) {
      if (data().nodes[id(placeholder)].op != &kPlaceholder) {
        throw error("Session::run", "{} is fed, but is not a placeholder", describe(placeholder));
      }
      const int64_t before = batch;
      const auto fits = [&](int64_t wanted, int64_t given) {
        if (wanted == kBatch && batch == 0) batch = given;
        return given == (wanted == kBatch ? batch : wanted);
      };
      if (placeholder.dtype() != value.type().dtype ||
          !std::ranges::equal(placeholder.shape(), value.shape(), fits)) {
        throw error("Session::run", "the placeholder {} was fed {}{}", describe(placeholder),
                    to_string(value.type()),
                    before == 0 ? "" : fmt::format(", after a feed that set the batch to {}", before));
      }
    }
    return batch;
  }

  Plan compile(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches, int64_t batch) {
    Program request;
    auto results = std::make_shared<Results::Data>();
    std::set<int> seen;
    const auto once = [&](Value leaf, std::string_view verb) {
      if (!seen.insert(id(leaf)).second) throw error("Session::run", "{} is {} twice", describe(leaf), verb);
      return id(leaf);
    };
    for (const Feed& feed : feeds) request.feeds.push_back(once(feed.placeholder, "fed"));
    for (const Fetch& fetch : fetches) {
      if (const auto* value = std::get_if<Value>(&fetch)) {
        request.outputs.push_back(id(results->values.emplace_back(*value)));
        continue;
      }
      for (const auto& [variable, value] : std::get<Effect>(fetch).assignments) {
        assign(variable, value);  // Checks an Assignment that was made by hand.
        request.stores.push_back({once(variable, "assigned"), id(value)});
      }
    }

    const Program program = extract(data(), std::move(request), batch);
    for (const Node& node : program.nodes) {
      if (node.op == &kVariable) initialize_once(node.attribute.get<int>());
    }
    for (const Program::Store& store : program.stores) initialize_once(store.variable);
    for (const int output : program.outputs) results->tensors.emplace_back(program.nodes[output].type);
    return {backend_->compile(program), results};
  }

  Graph graph_;
  std::shared_ptr<Backend> backend_;
  std::set<int> written_;
  std::map<std::vector<int64_t>, Plan> plans_;
  std::vector<int64_t> key_;
  std::vector<std::weak_ptr<Results::Data>> under_way_;
};

Session::Session(const Graph& graph, std::shared_ptr<Backend> backend, const DeviceOptions& options) {
  if (backend.use_count() != 1) {
    throw error("Session", "needs a back end of its own")
        .fix("pass a new one, such as cpu_backend(), or move it in");
  }
  state_ = std::make_unique<State>(graph, std::move(backend), options);
}

Session::Session(Session&&) noexcept = default;
Session& Session::operator=(Session&&) noexcept = default;
Session::~Session() = default;

void Session::close() { state_.reset(); }

Session::State& Session::state() {
  if (!state_) throw error("Session", "is closed").fix("open a new one");
  return *state_;
}

Results Session::run(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches) {
  State::Plan& plan = state().plan(feeds, fetches);
  // The last run's results are written over only where the caller has let go of them.
  if (plan.results.use_count() > 1) plan.results = std::make_shared<Results::Data>(*plan.results);
  for (Tensor& tensor : plan.results->tensors) {
    if (tensor.is_shared()) tensor = Tensor(tensor.type());
  }
  plan.results->failure = nullptr;
  plan.results->arrival = plan.executable->run(feeds, plan.results->tensors);
  if (plan.results->arrival) state().note_under_way(plan.results);
  Results results;
  results.data_ = plan.results;
  return results;
}

Tensor Session::eval(Value value, const std::vector<Feed>& feeds) { return run(feeds, {value})[value]; }

int64_t Session::prepare(const std::vector<Feed>& feeds, const std::vector<Fetch>& fetches) {
  state().plan(feeds, fetches);
  return state().backend().planned_bytes();
}

Tensor Session::read(Variable variable) {
  const int id = state().id(variable);
  state().initialize_once(id);
  return state().backend().read(id);
}

void Session::write(Variable variable, const Tensor& value) {
  if (value.type() != variable.type()) {
    throw error("Session::write", "{} cannot take {}", describe(variable), to_string(value.type()));
  }
  state().write(state().id(variable), value);
}

void Session::initialize(Variable variable) { state().initialize(state().id(variable)); }

}  // namespace gradus
