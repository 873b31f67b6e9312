#include <mirrorflow/apps/output/file.hpp>
#include <mirrorflow/apps/output/inventory.hpp>
#include <mirrorflow/apps/output/staging.hpp>
#include <mirrorflow/lib/error.hpp>

#include <unistd.h>

#include <fstream>
#include <iomanip>

namespace mirrorflow {

namespace fs = std::filesystem;

namespace {

void move_file(const fs::path& from, const fs::path& to) {
  make_folder(to.parent_path());
  fs::rename(from, to);
}

}  // namespace

bool is_checkpoint(const fs::path& file) {
  std::string word;
  if (fs::is_regular_file(file)) std::ifstream(file) >> std::setw(64) >> word;
  return word == checkpoint_mark;
}

std::vector<std::string> checkpoints_in(const fs::path& folder) {
  if (!is_checkpoint(folder / checkpoint_name)) return {};
  std::vector<std::string> names;
  for (const fs::path& entry : fs::directory_iterator(folder)) {
    const std::string part = entry.filename();
    const bool is_point = part.starts_with("point-") && part.find_first_not_of("0123456789", 6) == part.npos;
    if (is_point && is_checkpoint(entry / checkpoint_name)) names.push_back(part + "/" + checkpoint_name);
  }
  // Last, since it stands for them all.
  names.emplace_back(checkpoint_name);
  return names;
}

bool make_folder(const fs::path& path) {
  std::error_code error;
  const bool created = fs::create_directories(path, error);
  if (error) refuse("cannot make the folder {}: {}", path.string(), error.message());
  return created;
}

void Staging::open() const {
  if (fs::exists(path())) {
    // A run that came as far as a checkpoint or results of its own has taken the earlier one's place.
    if (fs::exists(journal()) || fs::exists(folder_ / checkpoint_name)) drop_shelved_checkpoints();
    if (fs::exists(journal())) follow_journal();
    close();
  }
  make_folder(path());
}

void Staging::shelve_checkpoints() const {
  for (const std::string& file : checkpoints_in(folder_)) move_file(folder_ / file, shelf() / file);
}

void Staging::drop_shelved_checkpoints() const {
  for (const std::string& file : checkpoints_in(shelf())) {
    if (!fs::exists(folder_ / file)) remove_with_empty_folders(file);
  }
  fs::remove_all(shelf());
}

void Staging::move_in(const std::vector<std::string>& stale, const std::vector<std::string>& fresh) const {
  // The summary goes first and comes last, so a folder that has one is whole.
  std::string lines = fmt::format("-{}\n", summary_name);
  for (const std::string& file : stale) lines += "-" + file + "\n";
  for (const std::string& file : fresh) {
    make_folder((folder_ / file).parent_path());
    lines += "+" + file + "\n";
  }
  write_file(path() / "unfinished-journal", lines);
  fs::rename(path() / "unfinished-journal", journal());
  follow_journal();
  drop_shelved_checkpoints();
}

void Staging::follow_journal() const {
  // With its summary gone from here, the journal has been followed to its end.
  std::ifstream lines(journal());
  for (std::string line; fs::exists(path() / summary_name) && std::getline(lines, line);) {
    const std::string file = line.substr(std::min<std::size_t>(1, line.size()));
    if (file.empty() || !stays_inside(file)) continue;
    if (line[0] == '-') remove_with_empty_folders(file);
    if (line[0] == '+' && fs::exists(path() / file)) move_file(path() / file, folder_ / file);
  }
  lines.close();
  fs::remove(journal());
}

void Staging::remove_with_empty_folders(const fs::path& file) const {
  fs::remove(folder_ / file);
  for (fs::path parent = file.parent_path(); !parent.empty(); parent = parent.parent_path())
    rmdir((folder_ / parent).c_str());
}

void Staging::close() const {
  if (fs::exists(journal())) return;
  if (const std::vector<std::string> shelved = checkpoints_in(shelf()); !shelved.empty()) {
    for (const std::string& file : checkpoints_in(folder_)) remove_with_empty_folders(file);
    for (const std::string& file : shelved) move_file(shelf() / file, folder_ / file);
  }
  fs::remove_all(path());
}

}  // namespace mirrorflow
