#include <oneapi/dnnl/dnnl_threadpool.h>

#include <oneapi/dnnl/dnnl.hpp>
#include <oneapi/dnnl/dnnl_threadpool.hpp>

#include "backends/cpu/kernels/kernels.h"
#include "backends/cpu/limits.h"
#include "ops/primitives.h"

namespace gradus::cpu {
namespace {

using Layout = dnnl::memory::desc;
constexpr auto kFloat = dnnl::memory::data_type::f32;

/// Our pool, as oneDNN wants to see it.
class PoolAdapter : public dnnl::threadpool_interop::threadpool_iface {
 public:
  explicit PoolAdapter(int threads) : threads_(threads) {}
  void use(ThreadPool& pool) { pool_ = &pool; }

  int get_num_threads() const override { return threads_; }
  bool get_in_parallel() const override { return pool_ != nullptr && pool_->busy(); }
  uint64_t get_flags() const override { return 0; }
  void wait() override {}
  void parallel_for(int count, const std::function<void(int, int)>& job) override {
    pool_->for_each(count, [&](int64_t index, int) { job(static_cast<int>(index), count); });
  }

 private:
  int threads_;
  ThreadPool* pool_ = nullptr;
};

/// A few oneDNN primitives that run in order, over a step's two inputs, its output and its workspace.
class Sequence {
 public:
  explicit Sequence(int threads)
      : pool_(threads), stream_(dnnl::threadpool_interop::make_stream(engine_, &pool_)) {
    dnnl_threadpool_interop_set_max_concurrency(threads);  // What the primitives made next will plan for.
    attributes_.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  }

  const dnnl::engine& engine() const { return engine_; }
  const dnnl::primitive_attr& attributes() const { return attributes_; }
  int64_t workspace_floats() const { return workspace_floats_; }

  /// One of a primitive's tensors: its role, how it lies in our memory, and how the primitive wants it.
  struct Argument {
    int role;
    Layout ours, wanted;
  };

  /// Adds the primitive, with a reorder for each argument that it wants in another layout.
  void add_with_reorders(const dnnl::primitive_desc& description, const std::array<Argument, 3>& arguments) {
    std::unordered_map<int, dnnl::memory> given;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const auto& [role, ours, wanted] = arguments[i];
      tensors_[i] = dnnl::memory(ours, engine_, DNNL_MEMORY_NONE);
      given[role] = ours == wanted ? tensors_[i] : in_workspace(wanted);
      if (i < 2 && ours != wanted) add_reorder(tensors_[i], given[role]);
    }
    add(description, given);
    if (arguments[2].ours != arguments[2].wanted) add_reorder(given[arguments[2].role], tensors_[2]);
  }

  void run(const Buffers& buffers) {
    pool_.use(buffers.pool);
    tensors_[0].set_data_handle(buffers.inputs[0]);
    tensors_[1].set_data_handle(buffers.inputs[1]);
    tensors_[2].set_data_handle(buffers.outputs[0]);
    for (const auto& [memory, offset] : temporaries_) memory.set_data_handle(buffers.workspace + offset);
    for (const auto& [primitive, arguments] : calls_) primitive.execute(stream_, arguments);
  }

 private:
  dnnl::memory in_workspace(const Layout& layout) {
    temporaries_.emplace_back(dnnl::memory(layout, engine_, DNNL_MEMORY_NONE), workspace_floats_);
    workspace_floats_ += whole_lines(ceil_div(static_cast<int64_t>(layout.get_size()), kElementBytes));
    return temporaries_.back().first;
  }

  void add(const dnnl::primitive_desc_base& description, std::unordered_map<int, dnnl::memory> arguments) {
    arguments[DNNL_ARG_SCRATCHPAD] = in_workspace(description.scratchpad_desc());
    calls_.emplace_back(dnnl::primitive(description.get()), std::move(arguments));
  }

  void add_reorder(const dnnl::memory& from, const dnnl::memory& to) {
    add(dnnl::reorder::primitive_desc(from, to, attributes_), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
  }

  dnnl::engine engine_{dnnl::engine::kind::cpu, 0};
  PoolAdapter pool_;
  dnnl::stream stream_;
  dnnl::primitive_attr attributes_;
  std::array<dnnl::memory, 3> tensors_;
  std::vector<std::pair<dnnl::memory, int64_t>> temporaries_;
  int64_t workspace_floats_ = 0;
  std::vector<std::pair<dnnl::primitive, std::unordered_map<int, dnnl::memory>>> calls_;
};

Layout image_layout(const Shape& shape, dnnl::memory::data_type type = kFloat) {
  return {{shape[0], shape[3], shape[1], shape[2]}, type, dnnl::memory::format_tag::nhwc};
}

Layout weight_layout(const Shape& w, int64_t groups) {
  if (groups == 1) return {{w[3], w[2], w[0], w[1]}, kFloat, dnnl::memory::format_tag::hwio};
  return {{groups, w[3] / groups, w[2], w[0], w[1]}, kFloat, dnnl::memory::format_tag::hwigo};
}

}  // namespace

Bf16Hardware bf16_hardware() {
  const auto has = [](dnnl::cpu_isa wanted) {  // Each set has the bits of those that it includes.
    return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & static_cast<unsigned>(wanted)) ==
           static_cast<unsigned>(wanted);
  };
  if (vector_lanes() < 16) return Bf16Hardware::none;
  if (has(dnnl::cpu_isa::avx512_core_amx)) return Bf16Hardware::tiles;
  return has(dnnl::cpu_isa::avx512_core_bf16) ? Bf16Hardware::vectors : Bf16Hardware::none;
}

Kernel onednn_matmul_kernel(const KernelRequest& request, const Matmul& matmul) {
  const auto sequence = std::make_shared<Sequence>(request.threads);
  const auto left = [&](dnnl::memory::data_type type) {
    return Layout({matmul.rows, matmul.depth}, type, Shape{matmul.a_row(), matmul.a_depth()});
  };
  constexpr auto kBf16 = dnnl::memory::data_type::bf16;
  const Layout b({matmul.depth, matmul.columns}, kFloat, Shape{matmul.b_depth(), matmul.b_column()});
  const Layout c({matmul.rows, matmul.columns}, kFloat, dnnl::memory::format_tag::ab);
  const dnnl::matmul::primitive_desc product(sequence->engine(), left(kBf16),
                                             Layout(b.get_dims(), kBf16, dnnl::memory::format_tag::any), c,
                                             sequence->attributes());
  sequence->add_with_reorders(product, {{{DNNL_ARG_SRC, left(kFloat), left(kBf16)},
                                         {DNNL_ARG_WEIGHTS, b, product.weights_desc()},
                                         {DNNL_ARG_DST, c, c}}});
  return {"oneDNN", sequence->workspace_floats(),
          [sequence](const Buffers& buffers) { sequence->run(buffers); }};
}

Kernel onednn_convolution_kernel(const KernelRequest& request) {
  const Convolution conv = convolution_of(request);
  const auto sequence = std::make_shared<Sequence>(request.threads);
  const Layout x = image_layout(conv.x);
  const Layout y = image_layout(conv.y);
  const Layout w = weight_layout(conv.w, conv.groups);
  // The inputs are rounded on their way in. The result is always fp32.
  const auto factors = request.node().hints.bf16_inputs && bf16_hardware() != Bf16Hardware::none
                           ? dnnl::memory::data_type::bf16
                           : kFloat;
  const Layout x_in = image_layout(conv.x, factors);
  const Layout y_in = image_layout(conv.y, factors);
  const Layout w_in(w.get_dims(), factors, dnnl::memory::format_tag::any);
  const Layout w_out(w.get_dims(), kFloat, dnnl::memory::format_tag::any);
  const auto pair = [](Size2d size, int64_t less = 0) {
    return Shape{size.height - less, size.width - less};
  };
  const Shape stride = pair(conv.window.stride);
  const Shape gaps = pair(conv.window.dilation, 1);
  const Shape before = pair(conv.window.padding.before);
  const Shape after = pair(conv.window.padding.after);
  constexpr auto kDirect = dnnl::algorithm::convolution_direct;

  const dnnl::convolution_forward::primitive_desc forward(
      sequence->engine(), dnnl::prop_kind::forward_training, kDirect, x_in, w_in, y, stride, gaps, before,
      after, sequence->attributes());
  if (request.node().op == &kConv) {
    sequence->add_with_reorders(
        forward,
        {{{DNNL_ARG_SRC, x, x_in}, {DNNL_ARG_WEIGHTS, w, forward.weights_desc()}, {DNNL_ARG_DST, y, y}}});
  } else if (request.node().op == &kConvInputGradient) {
    const dnnl::convolution_backward_data::primitive_desc backward(sequence->engine(), kDirect, x, w_in, y_in,
                                                                   stride, gaps, before, after, forward,
                                                                   sequence->attributes());
    sequence->add_with_reorders(backward, {{{DNNL_ARG_DIFF_DST, y, y_in},
                                            {DNNL_ARG_WEIGHTS, w, backward.weights_desc()},
                                            {DNNL_ARG_DIFF_SRC, x, x}}});
  } else {
    const dnnl::convolution_backward_weights::primitive_desc backward(sequence->engine(), kDirect, x_in,
                                                                      w_out, y_in, stride, gaps, before,
                                                                      after, forward, sequence->attributes());
    sequence->add_with_reorders(backward, {{{DNNL_ARG_SRC, x, x_in},
                                            {DNNL_ARG_DIFF_DST, y, y_in},
                                            {DNNL_ARG_DIFF_WEIGHTS, w, backward.diff_weights_desc()}}});
  }
  return {"oneDNN", sequence->workspace_floats(),
          [sequence](const Buffers& buffers) { sequence->run(buffers); }};
}

}  // namespace gradus::cpu
