// Stands in for the CUDA back end in a build without nvcc.

#include "kernels/device.hpp"

namespace signet::kernels {

CudaSurvey survey_cuda() { return {.build = "CPU only", .why_none = "this build has no CUDA kernels"}; }

std::unique_ptr<Device> open_cuda(int /*index*/, Tier /*highest*/) { throw DeviceError(survey_cuda().why_none); }

}  // namespace signet::kernels
