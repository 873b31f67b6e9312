#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/output/folder.hpp>
#include <mirrorflow/lib/error.hpp>

#include <algorithm>
#include <set>

namespace mirrorflow {

namespace {

namespace fs = std::filesystem;

/// The highest number among the folders of results/ (with `unfinished`, among those with a checkpoint), or 0.
int last_numbered(bool unfinished) {
  int last = 0;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator("results", error)) {
    const auto number = parse_number(entry.path().filename().string());
    if (number && *number > last && *number < 1e9 &&
        (!unfinished || fs::exists(entry.path() / checkpoint_name)))
      last = static_cast<int>(*number);
  }
  return last;
}

fs::path numbered(int number) { return fs::path("results") / fmt::format("{:03}", number); }

fs::path chosen_folder(const FolderOptions& options, bool& created) {
  if (options.path) {
    created = make_folder(*options.path);
    return *options.path;
  }
  int number = last_numbered(options.resume);
  if (options.resume && number == 0)
    refuse("there is no unfinished run under results/ to resume; name its folder with --out");
  while (!options.resume && !created) created = make_folder(numbered(++number));
  return numbered(number);
}

[[noreturn]] void refuse_to_replace(const fs::path& file, std::string_view reason) {
  refuse("the results would replace {}, which is a file of yours{}; move it away, or choose another --out",
         file.string(), reason);
}

}  // namespace

ResultFolder::ResultFolder(const FolderOptions& options, std::vector<fs::path> inputs,
                           const std::string& fingerprint)
    : path_(chosen_folder(options, created_)), staging_(path_), inputs_(std::move(inputs)) {
  lock_.emplace(path_);
  try {
    staging_.open();
    check_contents(options, fingerprint);
    if (!options.resume) staging_.shelve_checkpoints();
  } catch (...) {
    release();
    throw;
  }
}

ResultFolder::~ResultFolder() { release(); }

void ResultFolder::release() noexcept {
  try {
    if (lock_ && lock_->is_held()) staging_.close();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "note: the next run in this folder must tidy it: %s\n", error.what());
  }
  lock_.reset();
  std::error_code not_empty;
  if (created_) fs::remove(path_, not_empty);
}

void ResultFolder::check_contents(const FolderOptions& options, const std::string& fingerprint) {
  const bool empty = std::ranges::all_of(fs::directory_iterator(path_), [](const fs::path& entry) {
    return entry.filename() == Staging::name || entry.filename() == FolderLock::file_name;
  });
  const bool unfinished = is_checkpoint(checkpoint());
  if (!empty && !options.force && !options.resume) {
    refuse("the folder {} is not empty; choose another --out, or add {}", path_.string(),
           unfinished ? "--resume to continue the run in it or --force to start again"
                      : "--force to replace the results in it");
  }
  earlier_ = Inventory(path_);
  may_replace_ = options.force || unfinished || earlier_.fingerprint() == fingerprint;
  expect("", {summary_name}, false);
}

bool ResultFolder::is_input(const std::string& name) const {
  std::error_code ignored;
  return std::ranges::any_of(
      inputs_, [&](const fs::path& input) { return fs::equivalent(input, path_ / name, ignored); });
}

void ResultFolder::check_replaceable(const std::string& name) const {
  for (fs::path parent = fs::path(name).parent_path(); !parent.empty(); parent = parent.parent_path()) {
    if (fs::exists(fs::symlink_status(path_ / parent)) && !fs::is_directory(path_ / parent))
      refuse_to_replace(path_ / parent, "");
  }
  const fs::path file = path_ / name;
  if (!fs::exists(fs::symlink_status(file))) return;
  if (fs::is_directory(file)) refuse("cannot write {}: it is a folder", file.string());
  if (!earlier_.lists(name)) refuse_to_replace(file, "");
  // Saved results may be run again in place, and that writes their experiment anew.
  const bool input = is_input(name);
  if (input && file.filename() != "experiment.toml") refuse_to_replace(file, " (this run reads it)");
  if (!earlier_.is_untouched(name, input)) refuse_to_replace(file, " (it has changed since it was written)");
  if (!may_replace_) {
    refuse(
        "{} has the results of another experiment, or of other data, and nothing to resume; add --force to "
        "replace them",
        path_.string());
  }
}

void ResultFolder::expect(const std::string& part, const std::vector<std::string>& names, bool report) {
  const std::string prefix = part.empty() ? "" : part + "/";
  // Only a sweep that did not end has points that no summary of its own lists.
  if (!part.empty() && !earlier_.lists(summary_name)) earlier_.include(part);
  for (const std::string& name : names) check_replaceable(prefix + name);
  const fs::path unfinished = path_ / (prefix + checkpoint_name);
  if (fs::exists(fs::symlink_status(unfinished)) && !is_checkpoint(unfinished))
    refuse_to_replace(unfinished, "");
  if (!report) return;
  check_replaceable(prefix + "report.html");
  std::error_code no_figures;
  for (const fs::path& figure : fs::directory_iterator(path_ / (prefix + "figures"), no_figures)) {
    const std::string name = prefix + "figures/" + figure.filename().string();
    if (earlier_.lists(name)) check_replaceable(name);
  }
}

void ResultFolder::check_space(double bytes) const {
  std::error_code error;
  const auto free = static_cast<double>(fs::space(path_, error).available);
  if (!error && free < bytes)
    refuse(
        "the results need about {:.3g} MB, and {} has {:.3g} MB free; save fewer times or paths, or choose "
        "another --out",
        bytes / 1e6, path_.string(), free / 1e6);
}

fs::path ResultFolder::stage(const std::string& name) {
  if (!lock_ || !lock_->is_held())
    refuse("another run has taken over {}; run this one again with another --out", path_.string());
  staged_.push_back(name);
  make_folder((staging() / name).parent_path());
  return staging() / name;
}

fs::path ResultFolder::place_for(const std::string& part) const {
  const bool replaces = earlier_.lists(summary_name) || fs::exists(path_ / part / summary_name);
  return (replaces ? staging() : path_) / part;
}

void ResultFolder::adopt(const ResultFolder& part) {
  for (const std::string& name : part.files()) adopted_.push_back(part.path().filename() / name);
}

std::vector<std::string> ResultFolder::files() const {
  std::vector<std::string> names = staged_;
  names.insert(names.end(), adopted_.begin(), adopted_.end());
  return names;
}

void ResultFolder::commit() {
  record_checksums(staging(), staged_);
  std::vector<std::string> fresh = files();
  const std::set<std::string> kept(fresh.begin(), fresh.end());
  std::erase_if(fresh, [&](const std::string& name) { return !fs::exists(staging() / name); });
  for (const std::string& name : fresh) check_replaceable(name);
  std::ranges::stable_partition(fresh, [](const std::string& name) { return name != summary_name; });
  std::vector<std::string> stale = earlier_.names();
  std::erase_if(stale, [&](const std::string& name) {
    return kept.contains(name) || is_input(name) || !earlier_.is_untouched(name, false);
  });
  staging_.move_in(stale, fresh);
}

}  // namespace mirrorflow
