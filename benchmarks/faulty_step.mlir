// For gpu_check.py to test itself. The filter is converted after it is reversed, its gradient is summed across
// devices in bf16, cuBLAS has no product of such integers, and nothing is donated.
module @faulty {
sdy.mesh @devices = <["all"=2]>
func.func @main(%dy: tensor<8x16x16x64xbf16> {sdy.sharding = #sdy.sharding<@devices, [{"all"}, {}, {}, {}]>},
                %w: tensor<3x3x64x64xf32>, %whole: tensor<64x64xi32>)
    -> (tensor<64x64xi32>, tensor<8x32x32x64xbf16>, tensor<64x64xbf16> {sdy.sharding = #sdy.sharding<@devices, [{}, {}]>}) {
  %turned = stablehlo.reverse %w, dims = [0, 1] : tensor<3x3x64x64xf32>
  %narrow = stablehlo.convert %turned : (tensor<3x3x64x64xf32>) -> tensor<3x3x64x64xbf16>
  %dx = "stablehlo.convolution"(%dy, %narrow) {
      dimension_numbers = #stablehlo.conv<[b, 0, 1, f]x[0, 1, o, i]->[b, 0, 1, f]>,
      lhs_dilation = array<i64: 2, 2>, feature_group_count = 1 : i64, batch_group_count = 1 : i64,
      padding = dense<[[1, 2], [1, 2]]> : tensor<2x2xi64>}
      : (tensor<8x16x16x64xbf16>, tensor<3x3x64x64xbf16>) -> tensor<8x32x32x64xbf16>
  %dw = stablehlo.dot_general %dy, %dy, contracting_dims = [0, 1, 2] x [0, 1, 2]
      : (tensor<8x16x16x64xbf16>, tensor<8x16x16x64xbf16>) -> tensor<64x64xbf16>
  %square = stablehlo.dot %whole, %whole : (tensor<64x64xi32>, tensor<64x64xi32>) -> tensor<64x64xi32>
  return %square, %dx, %dw : tensor<64x64xi32>, tensor<8x32x32x64xbf16>, tensor<64x64xbf16>
}
}
