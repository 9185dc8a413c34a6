// Calls of cuDNN, and convolutions as its operation graphs.

#include "CudnnGraph.h"

#include <array>

namespace hlogpu::runtime::cuda {
namespace {

/// cuDNN has an operation for each unknown, with its own names for the same attributes.
struct ConvolutionForm {
  cudnnBackendDescriptorType_t operation;
  std::array<Setting::Name, 3> arguments;
  Setting::Name window, alpha, beta;
};

constexpr ConvolutionForm kConvolutionForms[] = {
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX},
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY,
      CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW},
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA},
    {CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
     {CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
      CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
     CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA}};

void buildConvolution(CudnnGraph &graph, const CallT &call) {
  const ConvolutionT &convolution = *call.routine.AsConvolution();
  bool isDouble = call.views[0]->element_type == "f64";
  Descriptor window = describe(
      CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
      {{CUDNN_ATTR_CONVOLUTION_COMP_TYPE, isDouble ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT},
       {CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_TYPE_CONVOLUTION_MODE, CUDNN_CROSS_CORRELATION},
       {CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, Sizes{std::ssize(convolution.strides)}},
       {CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, convolution.padding},
       {CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, convolution.padding},
       {CUDNN_ATTR_CONVOLUTION_DILATIONS, convolution.dilations},
       {CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, convolution.strides}});
  auto weigh = [&](Setting::Name name, float weight) {
    return isDouble ? Setting(name, CUDNN_TYPE_DOUBLE, double(weight))
                    : Setting(name, CUDNN_TYPE_FLOAT, weight);
  };
  const ConvolutionForm &form = kConvolutionForms[size_t(convolution.unknown)];
  graph.addOperation(form.operation, {{form.arguments[0], graph.addArgument(0, *call.views[0])},
                                      {form.arguments[1], graph.addArgument(1, *call.views[1])},
                                      {form.arguments[2], graph.addArgument(2, *call.views[2])},
                                      {form.window, window},
                                      weigh(form.alpha, 1),
                                      weigh(form.beta, 0)});
}

} // namespace

ReadyCall prepareCudnnCall(const CallT &call, uint64_t workspaceBytes, Handle &handle) {
  CudnnGraph graph;
  if (call.routine.AsAttention())
    buildAttention(graph, call);
  else
    buildConvolution(graph, call);
  bool mayUseTensorCores = call.views[0]->element_type != "f32" || usesTf32(call);
  // The heuristics may put an engine first that copies a large input, and takes five times as long.
  const ConvolutionT *convolution = call.routine.AsConvolution();
  size_t rivals = convolution && convolution->unknown == Unknown::Y ? 4 : 1;
  return std::move(graph).build(workspaceBytes, {mayUseTensorCores, rivals}, handle);
}

} // namespace hlogpu::runtime::cuda
