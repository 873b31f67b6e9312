#include <mirrorflow/discretize/study/quoting.hpp>

#include <boost/locale/utf.hpp>
#include <fmt/format.h>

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
