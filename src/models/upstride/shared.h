#pragma once

#include "models/models.h"

// What several of UpStride's families have in common.
namespace gradus::upstride {

/// The model "upstride/NAME", for RGB images of this side: with 10 classes at 32 pixels, and else 1000.
Model model(const std::string& name, const std::string& description, int64_t side,
            std::function<Value(Layers&, Value)> build, std::optional<double> drop_path = std::nullopt,
            double dropout = 0);

/// The dense layer "fc", in which all but SqueezeNet end.
Value classifier(const Layers& s, Value features);

/// Batch norm and ReLU, before the convolution of this number.
Value preactivated(const Layers& s, int number, Value x);

// The operations of NASNet's and P-DARTS's cells. Each starts with a ReLU and ends in a batch norm.

Value projected(const Layers& s, Value x, int64_t width);
/// A depthwise and a 1 x 1 convolution.
Value separable(const Layers& s, Value x, int64_t width, int64_t kernel, int64_t stride,
                const ConvDetails& details = {});
/// The same twice, the second time at stride 1.
Value separable_twice(const Layers& s, Value x, int64_t width, int64_t kernel, int64_t stride);
/// Halves the size: half of the channels come from the even pixels, and half from the odd ones.
Value factorized_reduction(const Layers& s, Value x, int64_t width);

// Each family has a file of its own.
std::vector<Model> complex_family();
std::vector<Model> fbnet_family();
std::vector<Model> inverted_residual_family();
std::vector<Model> nasnet_family();
std::vector<Model> pdarts_family();
std::vector<Model> plain_family();
std::vector<Model> residual_family();

}  // namespace gradus::upstride
