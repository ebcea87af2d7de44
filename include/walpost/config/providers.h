// Kafka Connect's config providers, and the other kinds of reference that a value may still hold.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "walpost/base/regex.h"
#include "walpost/config/load.h"
#include "walpost/config/options.h"
#include "walpost/config/secret_stores.h"

namespace walpost {

// Whether `text` holds an action of a Helm or Jinja template, such as {{ .Values.name }}.
bool HasTemplateAction(absl::string_view text);

// Whether `path` is below one of `roots`, once links are followed.
bool IsUnderAny(const std::vector<std::string>& roots, const std::string& path);

// Reads each file and secret once. A copy that is made before then reads them afresh.
class ConfigProviders {
 public:
  // Takes the aliases in the worker's `config.providers`. A kind of provider that the worker does
  // not declare is available as `file`, `dir` or `env`. If `offline`, no provider is read.
  static absl::StatusOr<ConfigProviders> Create(const Options& worker, bool offline,
                                                const SecretStores& stores);

  // For a copy that reads what has been read before, perhaps on another thread.
  void PrepareToReadAgain(const Clock& clock) {
    stores_.clock = &clock;
    reads_again_ = true;
  }

  // From here on a provider reads only what `allowance` or its own settings list.
  void Restrict(const Allowance& allowance) { allowance_ = allowance; }

  // Replaces ${alias:path:key} and ${VARIABLE} in the values, in one pass. Returns the keys whose
  // values had a reference. The error lists each reference or template mark that is left,
  // unless a store has given no answer: then it is that fault. With `unresolved`, the keys that the
  // error would list are moved there instead, each with its message.
  absl::StatusOr<std::set<std::string>> Resolve(Properties& properties,
                                                Properties* unresolved = nullptr);

 private:
  struct Provider {
    enum class Kind { kFile, kDirectory, kEnvironment, kStore, kUnsupported };
    Kind kind = Kind::kUnsupported;
    std::vector<std::string> allowed_paths;
    std::optional<Regex> allowed_names;
    SecretAddress store;  // With its parameters as written, and no path.
  };

  absl::StatusOr<std::string> ResolveValue(const std::string& key, absl::string_view value,
                                           bool& had_reference);
  absl::StatusOr<std::string> ReadVariable(const std::string& name) const;
  absl::StatusOr<std::string> ReadEnvironment(const std::string& name,
                                              const std::optional<Regex>& allowed) const;
  absl::StatusOr<std::string> ReadReference(absl::string_view body);
  absl::StatusOr<std::string> ReadFileKey(const std::string& path, const std::string& key);
  absl::StatusOr<std::string> ReadStoreKey(const std::string& alias, const Provider& provider,
                                           std::string path, std::string key);
  absl::StatusOr<Properties> ReadStore(SecretAddress address) const;

  std::map<std::string, Provider> providers_;
  std::map<std::string, Properties> files_;
  std::map<std::string, Properties> secrets_;
  SecretStores stores_;
  std::optional<Allowance> allowance_;
  size_t resolved_bytes_ = 0;
  bool offline_ = false;
  bool reads_again_ = false;
};

}  // namespace walpost
