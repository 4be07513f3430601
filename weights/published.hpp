// The published weights that convert makes a model of. Signet never downloads anything.
#pragma once

#include <string_view>

namespace signet::weights {

struct PublishedWeights {
  std::string_view what;
  std::string_view address;
  std::string_view licence;
  std::string_view command;
};

inline constexpr std::string_view kOxfordLicence = "CC BY 4.0 (ported from the Oxford VGG group's release)";
inline constexpr std::string_view kSlimLicence = "Apache 2.0 (ported from TensorFlow's checkpoints)";

inline constexpr PublishedWeights kPublishedWeights[] = {
    {"VGG16 from timm", "https://huggingface.co/timm/vgg16.tv_in1k/resolve/main/model.safetensors",
     "BSD 3-Clause, by its model card", "signet convert model.safetensors --as vgg16 --out vgg16.safetensors"},
    {"VGG16 from torchvision", "https://download.pytorch.org/models/vgg16-397923af.pth",
     "none stated: torchvision is BSD 3-Clause, and warns that the terms of ImageNet may apply",
     "signet convert vgg16-397923af.pth --as vgg16 --out vgg16.safetensors"},
    {"VGG16 from Keras",
     "https://storage.googleapis.com/tensorflow/keras-applications/vgg16/vgg16_weights_tf_dim_ordering_tf_kernels.h5",
     kOxfordLicence, "signet convert vgg16_weights_tf_dim_ordering_tf_kernels.h5 --as vgg16 --out vgg16.safetensors"},
    {"VGG16 from Keras, with no top",
     "https://storage.googleapis.com/tensorflow/keras-applications/vgg16/"
     "vgg16_weights_tf_dim_ordering_tf_kernels_notop.h5",
     kOxfordLicence,
     "signet convert vgg16_weights_tf_dim_ordering_tf_kernels_notop.h5 --as vgg16 --out vgg16.safetensors"},
    {"MobileNet from Keras (for other widths, 7_5, 5_0 or 2_5 in place of 1_0)",
     "https://storage.googleapis.com/tensorflow/keras-applications/mobilenet/mobilenet_1_0_224_tf.h5", kSlimLicence,
     "signet convert mobilenet_1_0_224_tf.h5 --as mobilenet --out mobilenet.safetensors"},
    {"MobileNet 0.25 from Keras, with no top (for other widths, 5_0, 7_5 or 1_0 in place of 2_5)",
     "https://storage.googleapis.com/tensorflow/keras-applications/mobilenet/mobilenet_2_5_224_tf_no_top.h5",
     kSlimLicence, "signet convert mobilenet_2_5_224_tf_no_top.h5 --as mobilenet --out mobilenet.safetensors"},
};

}  // namespace signet::weights
