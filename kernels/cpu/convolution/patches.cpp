#include "kernels/cpu/convolution/patches.hpp"

#include <algorithm>

namespace signet::kernels::cpu {
namespace {

bool touches_padding(const Window& window) {
  const Dims last = window.source(window.output() - all(1), window.filter - all(1));
  return window.taps() > 0 && !(window.input.contains(window.source(all(0), all(0))) && window.input.contains(last));
}

}  // namespace

// The buffer holds a stack of padded lines for each depth tap. Pictures follow one another down a stack, each with
// its own padding, so a block of lines may span slices and samples.
Patches::Patches(Scratch& scratch, int threads, const View& input, const Window& window, const Lines& lines,
                 int most_lines)
    : input_(input),
      window_(window),
      lines_(lines),
      in_place_(!touches_padding(window)),
      same_size_pixels_(window.input == window.output() ? static_cast<Index>(lines.count) * lines.pixels : 0) {
  if (in_place_) {
    pixel_pitch_ = input.pitch;
    line_pitch_ = window.input.w * pixel_pitch_;
    depth_tap_pitch_ = window.dilation.d * line_pitch_ * window.input.h;
  } else {
    const Dims padded = (lines.cells * lines.cell - all(1)) * window.stride + window.span() + all(1);
    padded_height_ = padded.h;
    padded_width_ = padded.w;
    line_reach_ = (lines.cell.h - 1) * window.stride.h + window.span().h + 1;
    const Index step = lines.cell.h * window.stride.h;
    const Index seams = ceil_div(most_lines - 1, lines.cells.h);
    pixel_pitch_ = input.channels;
    line_pitch_ = padded_width_ * pixel_pitch_;
    depth_tap_pitch_ =
        ((most_lines - 1) * step + line_reach_ + seams * std::max<Index>(line_reach_ - step, 0)) * line_pitch_;
    buffers_ = {scratch, threads, window.filter.d * depth_tap_pitch_};
  }
  rows_ = {scratch, threads, static_cast<Index>(most_lines) * lines.pixels + kMostTileRows};

  const auto offset = [&](Dims at) { return at.h * line_pitch_ + at.w * pixel_pitch_; };
  for (int t = 0; t < window.taps(); ++t) {
    const Dims tap = window.filter.position(t);
    const Index start = tap.d * depth_tap_pitch_ + offset(tap * window.dilation);
    for (int channel = 0; channel < input.channels; ++channel) columns_.push_back(start + channel);
  }
  columns_.resize(columns_.size() + kMostTileRows);
  const int cell_pixels = lines.cell.volume();
  for (int i = 0; i < lines.pixels; ++i) {
    const Dims pixel = Dims{0, 0, i / cell_pixels} * lines.cell + lines.cell.position(i % cell_pixels);
    along_line_.push_back(offset(pixel * window.stride));
  }
}

Patches::Block Patches::stage(Range lines, int thread) const {
  const Index top = padded_line(lines.first);
  Index* row = rows_[thread];
  for (int line = lines.first; line < lines.end(); ++line) {
    const Dims corner = window_.source(lines_.first_pixel(line), all(0));
    const Index start =
        in_place_ ? (lines_.sample(line) * window_.input.volume() + window_.input.number(corner)) * pixel_pitch_
                  : (padded_line(line) - top) * line_pitch_;
    row = std::ranges::transform(along_line_, row, [start](Index offset) { return start + offset; }).out;
  }
  std::fill_n(row, kMostTileRows, row[-1]);
  if (in_place_) return {input_.as<float>(), rows_[thread]};

  const Index bottom = padded_line(lines.end() - 1) + line_reach_;
  for (int depth_tap = 0; depth_tap < window_.filter.d; ++depth_tap) {
    float* stack = buffers_[thread] + depth_tap * depth_tap_pitch_;
    for (Index line = top; line < bottom; ++line) copy_padded_line(line, depth_tap, stack + (line - top) * line_pitch_);
  }
  return {buffers_[thread], rows_[thread]};
}

// The first line that an output line reads, counted down the stack of all padded pictures.
Index Patches::padded_line(int line) const {
  return static_cast<Index>(line / lines_.cells.h) * padded_height_ + lines_.first_pixel(line).h * window_.stride.h;
}

void Patches::copy_padded_line(Index line, int depth_tap, float* to) const {
  const int picture = line / padded_height_;
  const int left = window_.pad_before.w;
  const int first = std::clamp(left, 0, padded_width_);
  const int end = std::clamp(left + window_.input.w, first, padded_width_);
  const Dims source{window_.source({picture % lines_.cells.d, 0, 0}, {depth_tap, 0, 0}).d,
                    static_cast<int>(line % padded_height_) - window_.pad_before.h, first - left};
  if (!window_.input.contains(source)) {
    std::fill_n(to, line_pitch_, 0);
    return;
  }
  const Index pixel = picture / lines_.cells.d * window_.input.volume() + window_.input.number(source);
  const float* from = input_.as<float>() + input_.offset(pixel, 0);
  const int together = input_.pitch == pixel_pitch_ ? end - first : 1;
  std::fill_n(to, first * pixel_pitch_, 0);
  for (int w = first; w < end; w += together) {
    std::copy_n(from + (w - first) * input_.pitch, together * pixel_pitch_, to + w * pixel_pitch_);
  }
  std::fill(to + end * pixel_pitch_, to + line_pitch_, 0);
}

}  // namespace signet::kernels::cpu
