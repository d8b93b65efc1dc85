#pragma once

#include "gradus/error.h"
#include "models/models.h"

// A model that is in no table, since the user wrote it. Its files hold a recording of how it evaluates, so
// all but training works without the function.
namespace gradus {

inline constexpr std::string_view kOwnFamily = "python/";

/// From images [N, H, W, C] to logits [N, classes].
using ModelFunction = std::function<Value(const Scope& scope, Value images, int64_t classes)>;

Model own_model(const std::string& name, ModelFunction function);

/// The same model, checked and recorded for images of this [H, W, C]. Its name gains a digest of what it
/// computes, so that a changed function starts a new run.
Model recorded(Model model, const Shape& image, int64_t classes);

/// A model that only evaluates.
Model replayed(const std::string& name, const std::string& recording, int64_t classes);

/// For one that is asked to train, or is only known by its name.
Error lacks_function(const std::string& name);

}  // namespace gradus
