#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace mirrorflow {

inline constexpr const char* summary_name = "summary.json";

/// The files that earlier runs wrote into a folder, as its summary.json and those of its points list them.
class Inventory {
 public:
  Inventory() = default;
  /// Empty if the folder has no summary, or a file of that name that is not one.
  explicit Inventory(std::filesystem::path folder);

  /// Adds what the summary in a subfolder lists.
  void include(const std::string& part);

  const std::string& fingerprint() const { return fingerprint_; }
  std::vector<std::string> names() const;
  bool lists(const std::string& name) const { return files_.contains(name); }
  /// Whether a listed file is still as it was written. A summary without checksums leaves only the file's
  /// date to go by; a copy's may be a little off, which `strictly` does not excuse.
  bool is_untouched(const std::string& name, bool strictly) const;

 private:
  struct Entry {
    std::string checksum;
    std::filesystem::file_time_type listed_at;
  };

  /// Returns the summary's fingerprint.
  std::string read(const std::string& prefix);

  std::filesystem::path folder_;
  std::string fingerprint_;
  std::map<std::string, Entry> files_;
};

/// Writes the checksums of these files of a folder into its summary.json.
void record_checksums(const std::filesystem::path& folder, const std::vector<std::string>& names);

/// Whether a listed name is a plain one that cannot lead out of its folder.
bool stays_inside(const std::string& name);

}  // namespace mirrorflow
