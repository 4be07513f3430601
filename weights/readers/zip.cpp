#include "weights/readers/zip.hpp"

#include <zip.h>

namespace signet::weights {

Zip::Zip(const std::filesystem::path& path, Allowance& allowance)
    : archive_(zip_open(path.c_str(), ZIP_RDONLY, nullptr), zip_discard), allowance_(allowance) {
  if (archive_) return;
  throw std::runtime_error(fmt::format("is a zip that is cut off or damaged: no whole directory ends at offset {}",
                                       std::filesystem::file_size(path)));
}

std::vector<std::string> Zip::names() const {
  std::vector<std::string> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    if (const char* name = zip_get_name(archive_.get(), i, 0)) names.emplace_back(name);
  }
  return names;
}

bool Zip::has(const std::string& name) const { return zip_name_locate(archive_.get(), name.c_str(), 0) >= 0; }

std::string Zip::read(const std::string& name) const {
  const auto fault = [&](const char* cause) {
    return std::runtime_error(fmt::format("its member {} cannot be read: {}", name, cause));
  };
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> member(zip_fopen(archive_.get(), name.c_str(), 0),
                                                                  zip_fclose);
  zip_stat_t status;
  if (!member || zip_stat(archive_.get(), name.c_str(), 0, &status) != 0) throw fault(zip_strerror(archive_.get()));

  // Asking for one byte too many reaches the end, which is where libzip compares the CRC.
  std::string bytes(allowance_.take("its member " + name, status.size) + 1, '\0');
  std::size_t done = 0;
  while (const zip_int64_t count = zip_fread(member.get(), bytes.data() + done, bytes.size() - done)) {
    if (count < 0) throw fault(zip_file_strerror(member.get()));
    done += count;
  }
  if (done != status.size) throw fault("it is not of the size that the directory gives");
  bytes.pop_back();
  return bytes;
}

}  // namespace signet::weights
