#include "walpost/worker/connector_store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/json.h"
#include "walpost/base/status.h"
#include "walpost/config/connector_file.h"
#include "walpost/config/document.h"
#include "walpost/config/text_file.h"
#include "walpost/http/errors.h"

namespace walpost {
namespace {

constexpr int kSavedVersion = 1;
constexpr size_t kLongestStem = 100;

absl::Status DiskFailure(absl::string_view action, const std::string& path) {
  return absl::InternalError(
      absl::StrCat("cannot ", action, " ", path, ": ", std::strerror(errno)));
}

absl::StatusOr<SavedConnector> ReadSaved(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadTextFile(path));
  ASSIGN_OR_RETURN(const JsonValue root, ParseJsonDocument(text));
  const JsonValue* own = root.Find("walpost");
  const JsonValue* config = root.Find("config");
  if (own != nullptr && own->Text("version") != absl::StrCat(kSavedVersion))
    return absl::InvalidArgumentError("a newer walpost wrote it; run that one");
  const std::optional<TargetState> target =
      own != nullptr ? ParseTargetState(own->Text("state")) : std::nullopt;
  if (!target || config == nullptr || root.Text("name").empty())
    return absl::InvalidArgumentError("walpost did not save it; register it over the REST API");
  ASSIGN_OR_RETURN(Properties properties, FlattenConfig(*config));
  return SavedConnector{root.Text("name"), *target, std::move(properties)};
}

}  // namespace

absl::StatusOr<std::unique_ptr<ConnectorStore>> ConnectorStore::Open(
    const std::string& state_directory) {
  const std::filesystem::path directory = std::filesystem::path(state_directory) / "connectors";
  std::filesystem::path made;
  for (const std::filesystem::path& part : directory) {
    if (mkdir((made /= part).c_str(), S_IRWXU) != 0 && errno != EEXIST)
      return DiskFailure("create the --state-dir", made);
  }
  const int handle = open(directory.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (handle < 0) return DiskFailure("open", directory);
  std::unique_ptr<ConnectorStore> store(new ConnectorStore(directory, handle));
  struct stat facts = {};
  if (fstat(handle, &facts) != 0 || facts.st_uid != geteuid()) {
    return absl::InternalError(
        absl::StrCat(directory.string(),
                     " belongs to another user; run as that one, or give another --state-dir"));
  }
  if (fchmod(handle, S_IRWXU) != 0) return DiskFailure("keep others out of", directory);
  if (flock(handle, LOCK_EX | LOCK_NB) != 0) {
    return absl::InternalError(absl::StrCat("another walpost is using ", directory.string(),
                                            "; give this one its own --state-dir"));
  }
  return store;
}

ConnectorStore::~ConnectorStore() { close(handle_); }

std::vector<SavedConnector> ConnectorStore::Load() {
  std::error_code error;
  const std::set<std::filesystem::path> files(
      std::filesystem::directory_iterator(directory_, error),
      std::filesystem::directory_iterator{});
  std::vector<SavedConnector> all;
  for (const std::filesystem::path& file : files) {
    if (file.extension() != ".json") continue;
    absl::StatusOr<SavedConnector> saved = ReadSaved(file);
    if (saved.ok() && paths_.contains(saved->name))
      saved = absl::InvalidArgumentError("another file has the same connector; remove one");
    if (!saved.ok()) {
      saved = SavedConnector{.name = file.filename(),
                             .fault = Annotate(saved.status(), "cannot load " + file.string())};
    }
    paths_[saved->name] = file;
    all.push_back(*std::move(saved));
  }
  return all;
}

std::string ConnectorStore::PathOf(const std::string& name) const {
  if (const auto found = paths_.find(name); found != paths_.end()) return found->second;
  std::string stem = name.substr(0, kLongestStem);
  for (char& c : stem) c = absl::ascii_isalnum(c) || c == '-' ? c : '_';
  std::string path = absl::StrCat(directory_, "/", stem, ".json");
  for (int number = 2; access(path.c_str(), F_OK) == 0; ++number)
    path = absl::StrCat(directory_, "/", stem, ".", number, ".json");
  return path;
}

absl::Status ConnectorStore::Save(const SavedConnector& connector) {
  const Json own = Json::Object({{"version", kSavedVersion}, {"state", NameOf(connector.target)}});
  const Json config = Json::Object({connector.config.begin(), connector.config.end()});
  const std::string text =
      Json::Object({{"walpost", own}, {"name", connector.name}, {"config", config}}).text() + "\n";
  if (text.size() > kMaxConfigBytes)
    return BadRequest("the config is larger than the limit of 1 MiB");
  const std::string path = PathOf(connector.name);
  const std::string draft = directory_ + "/draft";
  const int file =
      open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (file < 0) return DiskFailure("write", path);
  const absl::Cleanup tidy = [&] {
    close(file);
    unlink(draft.c_str());
  };
  errno = ENOSPC;  // What a short write means.
  if (write(file, text.data(), text.size()) != std::ssize(text) || fsync(file) != 0 ||
      rename(draft.c_str(), path.c_str()) != 0) {
    return DiskFailure("write", path);
  }
  paths_[connector.name] = path;
  return fsync(handle_) == 0 ? absl::OkStatus() : DiskFailure("write", path);
}

absl::Status ConnectorStore::Remove(const std::string& name) {
  const std::string path = PathOf(name);
  if ((unlink(path.c_str()) != 0 && errno != ENOENT) || fsync(handle_) != 0)
    return DiskFailure("remove", path);
  paths_.erase(name);
  return absl::OkStatus();
}

}  // namespace walpost
