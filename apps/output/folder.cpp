#include <mirrorflow/apps/data/text.hpp>
#include <mirrorflow/apps/output/folder.hpp>
#include <mirrorflow/apps/output/summary.hpp>
#include <mirrorflow/lib/error.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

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
        (!unfinished || fs::exists(entry.path() / "checkpoint.bin")))
      last = static_cast<int>(*number);
  }
  return last;
}

fs::path numbered(int number) { return fs::path("results") / fmt::format("{:03}", number); }

bool make_folder(const fs::path& path) {
  std::error_code error;
  const bool created = fs::create_directories(path, error);
  if (error) refuse("cannot make the folder {}: {}", path.string(), error.message());
  return created;
}

bool stays_inside(const fs::path& name) {
  return name.is_relative() && std::ranges::none_of(name, [](const fs::path& part) { return part == ".."; });
}

}  // namespace

ResultFolder::ResultFolder(const FolderOptions& options, std::vector<fs::path> inputs,
                           const std::string& fingerprint)
    : inputs_(std::move(inputs)) {
  if (options.path) {
    path_ = *options.path;
    created_ = make_folder(path_);
  } else if (options.resume) {
    if (last_numbered(true) == 0)
      refuse("there is no unfinished run under results/ to resume; name its folder with --out");
    path_ = numbered(last_numbered(true));
  } else {
    for (int number = last_numbered(false) + 1; !created_; ++number)
      created_ = make_folder(path_ = numbered(number));
  }
  lock();
  try {
    check_contents(options, fingerprint);
    fs::remove_all(staging());
    make_folder(staging());
  } catch (...) {
    release();
    throw;
  }
}

ResultFolder::~ResultFolder() { release(); }

void ResultFolder::release() {
  std::error_code ignored;
  fs::remove_all(staging(), ignored);
  if (created_) fs::remove(path_, ignored);  // only if it is still empty
  close(descriptor_);
}

void ResultFolder::lock() {
  descriptor_ = open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor_ < 0) refuse("cannot open the folder {}: {}", path_.string(), std::strerror(errno));
  // Some network file systems cannot lock a folder; only a lock that another holds stops the run.
  if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    close(descriptor_);
    refuse("another run is writing to {}; wait for it, or choose another --out", path_.string());
  }
}

void ResultFolder::check_contents(const FolderOptions& options, const std::string& fingerprint) {
  const bool empty = std::ranges::all_of(fs::directory_iterator(path_),
                                         [&](const auto& entry) { return entry.path() == staging(); });
  if (empty) return;
  if (!options.force && !options.resume) {
    refuse("the folder {} is not empty; choose another --out, or add {}", path_.string(),
           fs::exists(checkpoint()) ? "--resume to continue the run in it or --force to start again"
                                    : "--force to replace the results in it");
  }
  const auto earlier = read_manifest(path_ / "summary.json");
  if (earlier) earlier_ = earlier->files;
  for (const char* name : {"stats.csv", "paths.csv", "summary.json", "experiment.toml", "report.html"}) {
    check_replaceable(name);
    if (!options.force && !fs::exists(checkpoint()) && fs::exists(path_ / name) &&
        (!earlier || earlier->fingerprint != fingerprint)) {
      refuse(
          "{} has the results of another experiment, or of other data, and nothing to resume; add --force to "
          "replace them",
          path_.string());
    }
  }
  if (!options.resume) fs::remove(checkpoint());
}

bool ResultFolder::is_input(const fs::path& file) const {
  std::error_code ignored;
  return std::ranges::any_of(inputs_,
                             [&](const fs::path& input) { return fs::equivalent(input, file, ignored); });
}

void ResultFolder::check_replaceable(const std::string& name) const {
  const fs::path file = path_ / name;
  if (!fs::exists(file)) return;
  if (fs::is_directory(file)) refuse("cannot write {}: it is a folder", file.string());
  const bool listed_as_ours = std::ranges::count(earlier_, name) > 0;
  const bool own = name == "experiment.toml"
                       ? read_text(file).starts_with(resolved_mark)
                       : !is_input(file) && (listed_as_ours || !name.ends_with("data.csv"));
  if (!own)
    refuse("the results would replace {}, which is a file of yours; choose another --out", file.string());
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
  check_replaceable(name);
  staged_.push_back(name);
  make_folder((staging() / name).parent_path());
  return staging() / name;
}

std::vector<std::string> ResultFolder::files() const {
  std::vector<std::string> names = staged_;
  names.insert(names.end(), adopted_.begin(), adopted_.end());
  return names;
}

void ResultFolder::commit() {
  for (const std::string& name : staged_) make_folder((path_ / name).parent_path());
  // The summary goes first and comes last, so a folder that has one is whole.
  fs::remove(path_ / "summary.json");
  const std::vector<std::string> kept = files();
  for (const std::string& name : earlier_) {
    if (!stays_inside(name) || std::ranges::count(kept, name) > 0 || is_input(path_ / name) ||
        !fs::is_regular_file(path_ / name))
      continue;
    fs::remove(path_ / name);
    std::error_code not_empty;
    for (fs::path parent = fs::path(name).parent_path(); !parent.empty(); parent = parent.parent_path()) {
      if (std::ranges::none_of(staged_,
                               [&](const fs::path& staged) { return staged.parent_path() == parent; }))
        fs::remove(path_ / parent, not_empty);
    }
  }
  std::ranges::stable_partition(staged_, [](const std::string& name) { return name != "summary.json"; });
  for (const std::string& name : staged_) fs::rename(staging() / name, path_ / name);
}

}  // namespace mirrorflow
