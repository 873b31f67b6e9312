#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace mirrorflow {

/// Sixteen hexadecimal digits that reveal a change by accident or by hand. They are stored in files, so they
/// must be the same in every build and release.
std::string checksum(std::string_view bytes);

/// That of the file's bytes; empty if it cannot be read.
std::string file_checksum(const std::filesystem::path& path);

}  // namespace mirrorflow
