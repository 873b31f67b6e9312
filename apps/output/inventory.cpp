#include <mirrorflow/apps/output/checksum.hpp>
#include <mirrorflow/apps/output/file.hpp>
#include <mirrorflow/apps/output/inventory.hpp>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <fstream>

namespace mirrorflow {

namespace fs = std::filesystem;
using Json = nlohmann::ordered_json;

Inventory::Inventory(fs::path folder) : folder_(std::move(folder)) {
  fingerprint_ = read("");
  for (const fs::path name : names()) {
    if (name.filename() == summary_name && name.has_parent_path()) include(name.parent_path());
  }
}

void Inventory::include(const std::string& part) { read(part + "/"); }

std::string Inventory::read(const std::string& prefix) {
  const fs::path path = folder_ / (prefix + summary_name);
  if (!fs::is_regular_file(path)) return "";
  try {
    Json summary = Json::parse(std::ifstream(path));
    auto checksums = summary.value("checksums", std::map<std::string, std::string>());
    // The summary's own checksum is that of the rest of it.
    if (const auto own = checksums.find(summary_name); own != checksums.end()) {
      summary["checksums"].erase(summary_name);
      if (own->second == checksum(summary.dump())) own->second = file_checksum(path);
    }
    auto fingerprint = summary.at("fingerprint").get<std::string>();
    const fs::file_time_type listed_at = fs::last_write_time(path);
    for (const std::string& name : summary.at("files").get<std::vector<std::string>>()) {
      const auto sum = checksums.find(name);
      if (stays_inside(name)) files_[prefix + name] = {sum == checksums.end() ? "" : sum->second, listed_at};
    }
    return fingerprint;
  } catch (const Json::exception&) {
    return "";
  }
}

std::vector<std::string> Inventory::names() const {
  std::vector<std::string> all;
  all.reserve(files_.size());
  for (const auto& file : files_) all.push_back(file.first);
  return all;
}

bool Inventory::is_untouched(const std::string& name, bool strictly) const {
  const fs::path path = folder_ / name;
  if (!lists(name) || !fs::is_regular_file(fs::symlink_status(path))) return false;
  const Entry& entry = files_.at(name);
  if (!entry.checksum.empty()) return file_checksum(path) == entry.checksum;
  return fs::last_write_time(path) <= entry.listed_at + std::chrono::seconds(strictly ? 0 : 2);
}

void record_checksums(const fs::path& folder, const std::vector<std::string>& names) {
  Json summary = Json::parse(std::ifstream(folder / summary_name));
  for (const std::string& name : names) {
    if (name != summary_name) summary["checksums"][name] = file_checksum(folder / name);
  }
  const std::string own = checksum(summary.dump());
  summary["checksums"][summary_name] = own;
  // ext4 writes a file out at once if it was truncated.
  fs::remove(folder / summary_name);
  write_file(folder / summary_name, summary.dump(1) + "\n");
}

bool stays_inside(const std::string& name) {
  const fs::path path = name;
  return path.is_relative() && name.find('\n') == std::string::npos &&
         std::ranges::none_of(path, [](const fs::path& part) { return part == ".." || part == "."; });
}

}  // namespace mirrorflow
