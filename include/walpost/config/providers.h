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

namespace walpost {

// Whether `text` holds an action of a Helm or Jinja template, such as {{ .Values.name }}.
bool HasTemplateAction(absl::string_view text);

class ConfigProviders {
 public:
  // Takes the aliases in the worker's `config.providers`. A kind of provider that the worker does
  // not declare is available as `file`, `dir` or `env`. If `offline`, no provider is read.
  static absl::StatusOr<ConfigProviders> Create(const Options& worker, bool offline);

  // From here on a provider reads only what `allowance` or its own settings list.
  void Restrict(const Allowance& allowance) { allowance_ = allowance; }

  // Replaces ${alias:path:key} and ${VARIABLE} in the values, in one pass. Returns the keys whose
  // values had a reference. The error lists each reference or template mark that is left.
  absl::StatusOr<std::set<std::string>> Resolve(Properties& properties);

 private:
  struct Provider {
    enum class Kind { kFile, kDirectory, kEnvironment, kUnsupported };
    Kind kind = Kind::kUnsupported;
    std::vector<std::string> allowed_paths;
    std::optional<Regex> allowed_names;
  };

  absl::StatusOr<std::string> ResolveValue(const std::string& key, absl::string_view value,
                                           bool& had_reference);
  absl::StatusOr<std::string> ReadVariable(const std::string& name) const;
  absl::StatusOr<std::string> ReadEnvironment(const std::string& name,
                                              const std::optional<Regex>& allowed) const;
  absl::StatusOr<std::string> ReadReference(absl::string_view body);
  absl::StatusOr<std::string> ReadFileKey(const std::string& path, const std::string& key);

  std::map<std::string, Provider> providers_;
  std::map<std::string, Properties> files_;
  std::optional<Allowance> allowance_;
  size_t resolved_bytes_ = 0;
  bool offline_ = false;
};

}  // namespace walpost
