// Operations that store clips, and make batches of the stored ones.
#pragma once

#include "engine/random.hpp"

namespace signet {

// From one clip's float [fields, height, width, 2], in pixels, to uint8 [1, still + fields, height, width, 2], in
// which motion is cut at `bound`. The first `still` fields show none.
Tensor quantise_flow(const Tensor& flow, float bound, int still = 0);

// As sample_photos, from uint8 [clips, frames, height, width, 3] to float [batch, frames, height, width, channels].
// All frames of a clip are changed alike, but for their noise.
Tensor sample_clips(const Tensor& clips, const PhotoSampling& sampling);

// The same from quantised flow to floats of -1 to 1, with 2 `channels` or a third of zeros. Flow has no colours, light
// or noise, so only the changes of geometry apply.
Tensor sample_flow(const Tensor& clips, const PhotoSampling& sampling, int channels = 2);

// The entries along the first axis of float `rows` that int32 [batch] `picks` names. It has no gradient.
Tensor pick_rows(const Tensor& rows, const Tensor& picks);

}  // namespace signet
