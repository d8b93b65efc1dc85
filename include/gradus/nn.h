#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gradus/init.h"
#include "gradus/ops.h"

namespace gradus {

struct ScopeOptions {
  /// Dropout drops, and batch norm uses the batch's statistics and moves its running ones.
  bool training = false;
  /// Consecutive examples that share batch-norm statistics; 0 for the whole batch.
  int64_t norm_group = 0;
};

/// What a parameter does in its layer. Penalties and optimizers choose parameters by it.
enum class Role : uint8_t { kernel, bias, norm, embedding };

struct Algebra;
struct ScopeTree;

/// A place in a tree of names, such as "layer2.0.conv1". A variable is made when its name is first asked
/// for, so a model called twice, for training and for evaluation, shares its weights.
class Scope {
 public:
  explicit Scope(const Graph& graph, const ScopeOptions& options = {});
  Scope operator[](const std::string& name) const;
  Scope operator[](int index) const;

  const Graph& graph() const;
  const ScopeOptions& options() const;
  const std::string& path() const { return path_; }

  /// A variable that is trained. Without a role, it is a kernel if it has two or more axes, and else a bias.
  Variable parameter(const std::string& name, const Shape& shape, const Initializer& initializer,
                     std::optional<Role> role = {}) const;
  /// A variable that is kept but not trained.
  Variable state(const std::string& name, const TensorType& type, const Initializer& initializer) const;
  /// Notes a change for effect() to make.
  void assign(Variable variable, Value value) const;

  /// What the whole tree has gathered so far, in order.
  std::vector<Variable> parameters() const;
  std::vector<Variable> states() const;
  Effect effect() const;

 private:
  friend struct ScopeTree;
  std::shared_ptr<ScopeTree> tree_;
  std::string path_;
  const Algebra* algebra_;
};

// Layers. Their variables have PyTorch's names: weight, bias, running_mean, running_var.

struct DenseLayer {
  int64_t features = 0;
  bool bias = true;
  Initializer weight = init::fan_in_uniform();
};

struct ConvLayer {
  int64_t channels = 0;
  Size2d kernel = 1;
  Size2d stride = 1;
  Padding padding;
  Size2d dilation = 1;
  int64_t groups = 1;
  bool bias = false;
  Initializer weight = init::fan_out_normal();
};

struct BatchNormLayer {
  double momentum = 0.1;
  double epsilon = 1e-5;
  Initializer weight = init::ones();
};

struct LayerNormLayer {
  double epsilon = 1e-5;
};

struct AttentionLayer {
  int64_t heads = 1;
  Initializer weight = init::fan_in_uniform();
};

/// Of [N, features] or [N, tokens, features].
Value dense(const Scope& scope, const Input& x, const DenseLayer& layer);
Value conv2d(const Scope& scope, const Input& x, const ConvLayer& layer);
Value batch_norm(const Scope& scope, const Input& x, const BatchNormLayer& layer = {});
Value layer_norm(const Scope& scope, const Input& x, const LayerNormLayer& layer = {});
/// Self-attention over [N, tokens, features], between the dense layers "qkv" and "proj".
Value attention(const Scope& scope, const Input& x, const AttentionLayer& layer);
/// In training, zeroes each element with probability `rate` and scales up the others.
Value dropout(const Scope& scope, const Input& x, double rate);

}  // namespace gradus
