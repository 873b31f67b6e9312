#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/system/memory.hpp>

#include <boost/locale/utf.hpp>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

namespace mirrorflow {

namespace {

/// Takes the first character off `text`; or one byte, and gives nothing, if that starts no UTF-8 character.
std::string_view take_character(std::string_view& text) {
  std::string_view::iterator end = text.begin();
  const bool valid =
      boost::locale::utf::is_valid_codepoint(boost::locale::utf::utf_traits<char>::decode(end, text.end()));
  const std::string_view character(text.begin(), valid ? end : text.begin());
  text.remove_prefix(valid ? character.size() : 1);
  return character;
}

}  // namespace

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
  if (text.find('\0') != std::string::npos)
    refuse("{} is not UTF-8 text (it may be UTF-16, compressed or a workbook); save it as plain UTF-8",
           path.string());
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  return text;
}

std::string_view trimmed(std::string_view text) {
  while (!text.empty() && (text.front() == ' ' || text.front() == '\t')) text.remove_prefix(1);
  while (!text.empty() && (text.back() == ' ' || text.back() == '\t')) text.remove_suffix(1);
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

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (take_character(text).empty()) return false;
  }
  return true;
}

std::string shown(std::string_view text) {
  constexpr std::size_t longest = 60;
  std::string copy;
  bool foreign = false;
  while (!text.empty() && copy.size() < longest) {
    const auto first = static_cast<unsigned char>(text.front());
    const std::string_view character = take_character(text);
    foreign = foreign || character.empty();
    copy += character.empty() ? fmt::format("\\x{:02X}", first) : std::string(first < ' ' ? " " : character);
  }
  return fmt::format("\"{}{}\"{}", copy, text.empty() ? "" : "...",
                     foreign ? " (not UTF-8; perhaps Windows-1252)" : "");
}

}  // namespace mirrorflow
