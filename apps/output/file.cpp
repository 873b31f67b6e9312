#include <mirrorflow/apps/output/file.hpp>
#include <mirrorflow/lib/error.hpp>

#include <unistd.h>

#include <cstring>
#include <utility>

namespace mirrorflow {

OutputFile::OutputFile(std::filesystem::path path)
    : path_(std::move(path)), file_(std::fopen(path_.c_str(), "wb")) {
  if (file_ == nullptr) fail();
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) std::fclose(file_);
}

void OutputFile::write(std::string_view bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) fail();
}

void OutputFile::close(bool durable) {
  if (durable && (std::fflush(file_) != 0 || fsync(fileno(file_)) != 0)) fail();
  if (std::fclose(std::exchange(file_, nullptr)) != 0) fail();
}

void OutputFile::fail() const { refuse("cannot write {}: {}", path_.string(), std::strerror(errno)); }

void write_file(const std::filesystem::path& path, std::string_view bytes, bool durable) {
  OutputFile file(path);
  file.write(bytes);
  file.close(durable);
}

}  // namespace mirrorflow
