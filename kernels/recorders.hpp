// Each kernel's header holds a call, which is plain data, and declares the `record` with which each back end
// turns that call into launches.
#pragma once

namespace signet::kernels {

namespace cpu {
class Recorder;
}  // namespace cpu

namespace cuda {
class Recorder;
}  // namespace cuda

}  // namespace signet::kernels
