#include "io/ffmpeg.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

namespace signet::io::ffmpeg {
namespace {

int number_of(void* file) { return static_cast<const Descriptor*>(file)->number(); }

int read_bytes(void* file, std::uint8_t* bytes, int size) {
  const ssize_t count = read(number_of(file), bytes, size);
  if (count < 0) return AVERROR(errno);
  return count == 0 ? AVERROR_EOF : static_cast<int>(count);
}

// The bytes are const from FFmpeg 7 on.
template <class Byte>
int write_bytes(void* file, Byte* bytes, int size) {
  for (ssize_t done = 0, count = 0; done < size; done += count) {
    count = write(number_of(file), bytes + done, size - done);
    if (count < 0) return AVERROR(errno);
  }
  return size;
}

std::int64_t seek_bytes(void* file, std::int64_t offset, int whence) {
  if (whence == AVSEEK_SIZE) {
    struct stat status{};
    return fstat(number_of(file), &status) == 0 ? status.st_size : AVERROR(errno);
  }
  const off_t position = lseek(number_of(file), offset, whence & ~AVSEEK_FORCE);
  return position < 0 ? AVERROR(errno) : position;
}

}  // namespace

Handle<AVIOContext> bytes_of(const Descriptor& file, bool writing) {
  constexpr int kBufferBytes = 1 << 16;
  auto* buffer = static_cast<unsigned char*>(av_malloc(kBufferBytes));
  if (buffer == nullptr) throw std::bad_alloc();
  AVIOContext* bytes = avio_alloc_context(buffer, kBufferBytes, writing ? 1 : 0, const_cast<Descriptor*>(&file),
                                          read_bytes, write_bytes, seek_bytes);
  if (bytes == nullptr) av_free(buffer);
  return own(bytes);
}

}  // namespace signet::io::ffmpeg
