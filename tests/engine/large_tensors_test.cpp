// Tensors of over 2^31 elements: kernels reach them rightly, and what they cannot count is refused.

#include "engine/batch_norm.hpp"
#include "engine/node.hpp"
#include "engine/operation.hpp"
#include "tests/support/tensors.hpp"

namespace signet::testing {
namespace {

using ::testing::HasSubstr;

constexpr int kBatch = 3;  // no other tensor here starts with an axis of this size
constexpr Index kSpan = Index{5} << 29;

// Runs one operation, with its pictures either dense or with their pixels so far apart that the last lie over 2^31
// elements from the first. Hardly any of that memory is touched, so this is quick.
class OperationTrial {
 public:
  // Without `sparse`, which holds kSpan floats, everything is dense.
  OperationTrial(const Device& device, const Node& node, std::byte* sparse)
      : device_(device.backend()), sparse_(sparse) {
    const Operation& operation = *node.operation;
    const auto stored = [&](TensorType type, bool may_round) {
      if (may_round && device.precision() == Precision::kBfloat16 && type.element == DType::kFloat32) {
        type.element = DType::kBfloat16;
      }
      return type;
    };
    for (const Tensor& input : node.inputs) {
      const bool may_round = operation.demand(static_cast<int>(in_.size())) != Demand::kFloat32;
      in_.push_back(input ? place(stored(input.type(), may_round), operation.reads_slices()) : Array{});
    }
    for (const TensorType& type : node.types) {
      const bool first = out_.empty();
      out_.push_back(place(stored(type, first && operation.can_round()), first && operation.writes_slices()));
    }
    for (const kernels::Call& call : operation.calls(in_, out_)) {
      const kernels::Memory scratch = device_.allocate(device_.plan(call).scratch_bytes + 1);
      device_.build(std::array{kernels::Step{call, scratch.get()}})->run();
      device_.synchronize();
    }
  }

  Floats result() const {
    Floats values;
    for_each_row(out_.front(), [&](std::byte* row, const kernels::View& copy, std::size_t bytes) {
      device_.download(copy.data, row, bytes);
      for (int c = 0; c < copy.channels; ++c) values.push_back(copy.load(c));
    });
    return values;
  }

 private:
  // Gives each row's address, and room for a copy of it.
  template <class Visit>
  static void for_each_row(const Array& array, const Visit& visit) {
    const kernels::View& view = array.view;
    const int element = kernels::bytes_of(view.type);
    Floats room(view.channels);
    for (Index row = 0; row < count_of(array.shape) / view.channels; ++row) {
      visit(view.as<std::byte>() + view.offset(row, 0) * element, kernels::View{room.data(), view.type, view.channels},
            view.channels * element);
    }
  }

  // Sparse pictures share their memory: each has its own slot in every page of 8 KiB.
  Array place(const TensorType& type, bool may_be_sparse) {
    constexpr int kPage = 8192, kSlot = 512;
    const auto number = static_cast<int>(memory_.size());
    Array array{type.view(memory_.emplace_back(device_.allocate(type.bytes())).get()), type.shape};
    if (sparse_ != nullptr && may_be_sparse && type.shape.size() == 4 && type.shape[0] == kBatch &&
        type.element != DType::kUint8) {
      array.view.data = sparse_ + number * kSlot;
      array.view.pitch = kSpan / (count_of(type.shape) / type.channels()) / kPage * kPage;
    }
    Index position = 0;
    for_each_row(array, [&](std::byte* row, const kernels::View& copy, std::size_t bytes) {
      const kernels::Random random = kernels::Random{1}.stream(number);
      for (int c = 0; c < copy.channels; ++c) copy.store(c, 1 + random.symmetric(position++));
      device_.upload(row, copy.data, bytes);
    });
    return array;
  }

  kernels::Device& device_;
  std::byte* sparse_;
  std::vector<kernels::Memory> memory_;
  std::vector<Array> in_, out_;
};

using LargeTensors = OnEachDevice;

TEST_P(LargeTensors, EveryPassReachesPixelsBeyond2To31Elements) {
  kernels::Memory sparse;
  const std::string refusal = error_of([&] { sparse = backend->allocate(kSpan * sizeof(float)); });
  if (!sparse) GTEST_SKIP() << refusal;

  const auto input = [](const Shape& shape) { return Tensor::input(shape); };
  const Tensor x = input({kBatch, 4, 4, 3}), channel = input({64});
  const std::vector weights{input({64, 3, 3, 3}), input({64, 3, 3, 64}), input({2, 2, 64}), input({16, 1, 1, 64})};
  Tensor y = conv(conv(x, weights[0], {.padding = kSame}), weights[1], {.padding = kSame});
  y = batch_norm_training(depthwise_conv(y, weights[2], {.padding = kSame}), channel, channel, {channel, channel}).y;
  y = conv(max_pool(y, 2) * average_pool(y, 2), weights[3]);
  std::vector<Tensor> gradients = grad(sum(y), {x, weights[0], weights[1], weights[2], weights[3]});
  gradients.push_back(y);

  const Device device = fast();
  int compared = 0;
  for (const std::shared_ptr<Node>& node : history_of(gradients)) {
    if (!node->operation || !node->operation->reads_slices()) continue;
    const Floats dense = OperationTrial(device, *node, nullptr).result();
    EXPECT_THAT(OperationTrial(device, *node, sparse.get()).result(), is_close_to(dense, 1e-2))
        << node->operation->name();
    ++compared;
  }
  EXPECT_GE(compared, 20);
}

SIGNET_ON_EACH_TIER(LargeTensors);

TEST(Limits, WhatAnIntCannotCountIsRefused) {
  const auto input = [](const Shape& shape) { return Tensor::input(shape); };
  EXPECT_EQ(conv(input({1024, 224, 224, 64}), input({64, 1, 1, 64})).count(), 3'288'334'336);
  EXPECT_THAT(error_of([&] { input({1 << 20, 1 << 20, 2}); }), HasSubstr("over 2^40 elements"));
  EXPECT_THAT(error_of([&] { input({2'147'483'647}); }), HasSubstr("an axis of over 2000000000"));
  EXPECT_THAT(error_of([&] { flatten(input({1, 1 << 16, 1 << 16})); }), HasSubstr("an axis of 4294967296"));
  const Tensor pictures = input({2000, 1024, 1024, 1}), one = input({1});
  EXPECT_THAT(error_of([&] { max_pool(pictures, 2); }), HasSubstr("over 2000000000 pixels"));
  EXPECT_THAT(error_of([&] { batch_norm(pictures, one, one, {one, one}); }), HasSubstr("2000000000 pixels"));
  EXPECT_THAT(error_of([&] { linear(pictures, input({1, 1})); }), HasSubstr("over 2000000000 rows"));
  EXPECT_THAT(error_of([&] { linear(input({1, 1 << 16}), input({1 << 16, 1 << 16})); }), HasSubstr("2^30 weights"));
  EXPECT_THAT(error_of([&] { max_pool(input({1, 1, 1, 1, 1}), 2048, {.padding = kSame}); }), HasSubstr("taps"));
}

}  // namespace
}  // namespace signet::testing
