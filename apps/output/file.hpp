#pragma once

#include <cstdio>
#include <filesystem>
#include <string_view>

namespace mirrorflow {

/// A file being written. Every failure, such as a full disk, is an InputError that names it.
class OutputFile {
 public:
  explicit OutputFile(std::filesystem::path path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  void write(std::string_view bytes);
  /// With `durable`, the bytes are on the disk when it returns.
  void close(bool durable = false);

 private:
  [[noreturn]] void fail() const;

  std::filesystem::path path_;
  std::FILE* file_;
};

void write_file(const std::filesystem::path& path, std::string_view bytes, bool durable = false);

}  // namespace mirrorflow
