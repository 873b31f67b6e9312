#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/system/compiled_code.hpp>

#include <boost/crc.hpp>
#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <map>
#include <mutex>
#include <random>
#include <sstream>

namespace mirrorflow {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::days cache_lifetime{30};
constexpr std::chrono::minutes draft_lifetime{10};

/// It may have to finish alone. $0 is the library's name and a suffix, and the arguments are the command.
/// Only a whole library gets the name, whoever else is making or loading it, and its last line is its
/// checksum.
constexpr const char* compiling_script = R"sh(trap 'rm -f "$0" "$0.cpp"' EXIT HUP INT TERM
"$@" "$0.cpp" -o "$0" && sum=$(cksum <"$0") && printf '\n%s' "$sum" >>"$0" && mv -f "$0" "${0%.*}")sh";

/// Loading a damaged library would crash, or worse.
bool is_intact(const fs::path& library) {
  std::ostringstream stream;
  stream << std::ifstream(library, std::ios::binary).rdbuf();
  const std::string_view bytes = stream.view();
  const std::size_t size = bytes.rfind('\n');
  if (size == std::string_view::npos) return false;
  // As POSIX defines cksum.
  boost::crc_optimal<32, 0x04c11db7, 0, 0xffffffff, false, false> sum;
  sum.process_bytes(bytes.data(), size);
  for (std::size_t rest = size; rest > 0; rest >>= 8) sum.process_byte(static_cast<unsigned char>(rest));
  return bytes.substr(size + 1) == fmt::format("{} {}", sum.checksum(), size);
}

std::string environment_text(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

/// What is loaded from it runs as the user, so nobody else may be able to write there.
bool is_private_folder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  mkdir(folder.c_str(), S_IRWXU);
  struct stat status{};
  return lstat(folder.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
         (status.st_mode & (S_IWGRP | S_IWOTH)) == 0 && access(folder.c_str(), W_OK) == 0;
}

fs::path cache_folder() {
  fs::path usual = environment_text("XDG_CACHE_HOME");
  if (!usual.is_absolute()) usual = fs::path(environment_text("HOME")) / ".cache";
  std::error_code ignored;
  for (const fs::path& folder : {usual / "mirrorflow", fs::temp_directory_path(ignored) /
                                                           fmt::format("mirrorflow-cache-{}", geteuid())}) {
    if (folder.is_absolute() && is_private_folder(folder)) return folder;
  }
  return {};
}

/// Those in the library's folder whose names start so, with their ages.
std::vector<std::pair<fs::path, fs::file_time_type::duration>> files_beside(const fs::path& library,
                                                                            const std::string& start) {
  std::vector<std::pair<fs::path, fs::file_time_type::duration>> found;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(library.parent_path(), error)) {
    if (!entry.path().filename().string().starts_with(start)) continue;
    const fs::file_time_type written = entry.last_write_time(error);
    if (!error) found.emplace_back(entry.path(), fs::file_time_type::clock::now() - written);
  }
  return found;
}

/// It may outlive this process, so it gets none of its files: no pipe that a reader waits on, and no lock.
/// One that is waited for may keep the stream for errors. Returns its number, or 0.
pid_t start_apart(std::vector<std::string> words, bool shows_errors) {
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (stream != STDERR_FILENO || !shows_errors)
      posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0);
  }
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  pid_t process = 0;
  const int error = posix_spawnp(&process, arguments[0], &files, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  return error == 0 ? process : 0;
}

struct AllCode {
  std::mutex mutex;
  std::map<std::pair<std::string, std::vector<std::string>>, CompiledCode> entries;
};

AllCode& all_code() {
  static auto* const all = new AllCode;
  return *all;
}

}  // namespace

Compilation wanted_compilation() {
  const std::string word = environment_text("MIRRORFLOW_COMPILE");
  if (word.empty() || word == "auto") return Compilation::automatic;
  if (word != "never" && word != "always")
    refuse("MIRRORFLOW_COMPILE must be auto, never or always, not {}", word);
  return word == "never" ? Compilation::never : Compilation::always;
}

CompiledCode& CompiledCode::of(const std::string& source, const std::vector<std::string>& flags) {
  const std::string compiler = environment_text("MIRRORFLOW_COMPILER");
  std::vector<std::string> command{compiler.empty() ? "c++" : compiler, "-shared", "-fPIC", "-nostdlib",
                                   "-pipe"};
  command.append_range(flags);
  const std::scoped_lock lock(all_code().mutex);
  auto& entries = all_code().entries;
  for (auto& entry : entries) entry.second.look_after_compilers(false);
  const std::pair key(source, command);
  if (const auto found = entries.find(key); found != entries.end()) return found->second;
  return entries.emplace(key, CompiledCode(source, command)).first->second;
}

CompiledCode::CompiledCode(std::string source, std::vector<std::string> command)
    : source_(std::move(source)), command_(std::move(command)), library_(cache_folder()) {
  if (library_.empty()) return;
  const std::size_t hash = std::hash<std::string>{}(fmt::format("{}\n{}", fmt::join(command_, " "), source_));
  library_ /= fmt::format("loop-{:016x}-{}.so", hash, source_.size());
}

void CompiledCode::announce(double seconds) {
  const std::scoped_lock lock(all_code().mutex);
  if (load()) return;
  announced_ += seconds;
  const double compiling = 0.05 + 1e-5 * static_cast<double>(source_.size());
  // A shorter run would feel the loss of a core. It leaves the compiler only what is idle, for its next time.
  const Progress due = announced_ > 10 * compiling  ? Progress::urgent
                       : announced_ > compiling / 2 ? Progress::in_spare_time
                                                    : Progress::none;
  if (due > progress_ && !library_.empty()) start_compiler(due);
  if (wanted_compilation() != Compilation::always) return;
  look_after_compilers(true);
  if (library_.empty())
    refuse("MIRRORFLOW_COMPILE is always, but there is no private folder for compiled code");
  if (!load())
    refuse("MIRRORFLOW_COMPILE is always, but {} made nothing that could be loaded from {}", command_[0],
           library_.parent_path().string());
}

void* CompiledCode::symbol(const char* name) {
  const std::scoped_lock lock(all_code().mutex);
  look_after_compilers(false);
  return handle_ == nullptr ? nullptr : dlsym(handle_, name);
}

bool CompiledCode::load() {
  if (handle_ == nullptr && is_intact(library_)) handle_ = dlopen(library_.c_str(), RTLD_NOW | RTLD_LOCAL);
  return handle_ != nullptr;
}

void CompiledCode::start_compiler(Progress urgency) {
  progress_ = urgency;
  // On a busy machine, a series of short runs would pile up compilers that never get their turn.
  for (const auto& [draft, age] : files_beside(library_, library_.filename().string() + ".")) {
    if (urgency == Progress::in_spare_time && age < draft_lifetime) return;
  }
  for (std::error_code ignored; const auto& [path, age] : files_beside(library_, "loop-")) {
    if (age > cache_lifetime) fs::remove(path, ignored);
  }
  const std::string draft = fmt::format("{}.{:x}", library_.string(), std::random_device{}());
  std::ofstream(draft + ".cpp") << source_;
  std::vector<std::string> words{"/bin/sh", "-c", compiling_script, draft};
  if (urgency == Progress::in_spare_time) words.append_range(std::array{"nice", "-n", "19"});
  words.append_range(command_);
  if (const pid_t process = start_apart(std::move(words), wanted_compilation() == Compilation::always))
    compilers_.push_back(process);
}

void CompiledCode::look_after_compilers(bool wait) {
  const auto has_ended = [wait](pid_t process) { return waitpid(process, nullptr, wait ? 0 : WNOHANG) != 0; };
  if (std::erase_if(compilers_, has_ended) > 0) load();
}

}  // namespace mirrorflow
