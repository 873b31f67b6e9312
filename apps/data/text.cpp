#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/system/memory.hpp>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

namespace mirrorflow {

std::string read_text(const std::filesystem::path& path) {
  std::error_code error;
  if (std::filesystem::is_directory(path, error)) refuse("cannot read {}: it is a folder", path.string());
  std::ifstream file(path, std::ios::binary);
  if (!file) refuse("cannot read {}: {}", path.string(), std::strerror(errno));
  std::string text;
  if (const auto size = std::filesystem::file_size(path, error); !error) {
    check_memory(static_cast<double>(size), "reading " + path.string(), "use a smaller file");
    text.reserve(size);
  }
  std::ostringstream bytes(std::move(text));
  bytes << file.rdbuf();
  text = std::move(bytes).str();
  if (text.contains('\0'))
    refuse("{} is not UTF-8 text (it may be UTF-16, compressed or a workbook); save it as plain UTF-8",
           path.string());
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line(text.begin(),
                              std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(1, text.size()));
  return line;
}

std::size_t line_ends(std::string_view text) {
  std::size_t count = std::ranges::count(text, '\n');
  for (std::size_t at = text.find('\r'); at != std::string_view::npos; at = text.find('\r', at + 1))
    count += text.substr(at).starts_with("\r\n") ? 0 : 1;
  return count;
}

bool is_one_of(std::string_view text, std::span<const std::string_view> words) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::any_of(
      words, [&](std::string_view word) { return std::ranges::equal(text, word, {}, lower); });
}

}  // namespace mirrorflow
