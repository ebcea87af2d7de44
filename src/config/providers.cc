#include "walpost/config/providers.h"

#include <fnmatch.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/config/java_properties.h"
#include "walpost/config/keys.h"
#include "walpost/config/text_file.h"

namespace walpost {
namespace {

constexpr size_t kMaxListedFaults = 20;
constexpr size_t kMaxSecrets = 32;

bool IsVariableName(absl::string_view name) {
  return !name.empty() && !absl::ascii_isdigit(name.front()) &&
         std::all_of(name.begin(), name.end(), [](char c) {
           return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-';
         });
}

// @NAME@ and <name>, as build tools and READMEs leave them.
bool HasPlaceholder(absl::string_view value) {
  static const Regex kPlaceholder = *Regex::Compile(R"([\w.-]*+@[\w.]++@[\w.-]*+|<[\w .-]++>)");
  return kPlaceholder.Matches(value);
}

std::optional<StoreKind> StoreOfClass(absl::string_view class_name) {
  constexpr std::pair<const char*, StoreKind> kClasses[] = {
      {".KubernetesSecretConfigProvider", StoreKind::kKubernetesSecret},
      {".KubernetesConfigMapConfigProvider", StoreKind::kKubernetesConfigMap},
      {".VaultSecretProvider", StoreKind::kLensesVault},
      {".kafka.config.vault.VaultConfigProvider", StoreKind::kCustenborderVault},
      {".config.providers.SecretsManagerConfigProvider", StoreKind::kAwsSecretsManager}};
  for (const auto& [suffix, kind] : kClasses) {
    if (absl::EndsWithIgnoreCase(class_name, suffix)) return kind;
  }
  return std::nullopt;
}

// Strimzi's key may be a pattern such as *.crt, which stands for the values joined.
absl::StatusOr<std::string> PickFromSecret(const Properties& secret, const std::string& key,
                                           const SecretAddress& store) {
  if (key.empty() && secret.size() != 1) {
    return absl::InvalidArgumentError("name one of the secret's keys, as ${ALIAS:PATH:KEY}");
  }
  const bool takes_patterns =
      store.kind == StoreKind::kKubernetesSecret || store.kind == StoreKind::kKubernetesConfigMap;
  std::vector<absl::string_view> values;
  for (const auto& [name, value] : secret) {
    if (key.empty() || name == key ||
        (takes_patterns && fnmatch(key.c_str(), name.c_str(), 0) == 0))
      values.emplace_back(value);
  }
  if (values.empty())
    return absl::InvalidArgumentError(absl::StrCat("the secret has no key ", key));
  std::string text = absl::StrJoin(values, "\n");
  if (!absl::StrContains(text, '\0')) return text;
  return absl::InvalidArgumentError("the value is not text; mount it as a file instead");
}

bool IsStoresFault(const absl::Status& status) {
  return Classify(status) == Fault::kNoAnswer || Classify(status) == Fault::kStop;
}

absl::Status FileKeyMissing(const std::string& path) {
  const std::filesystem::path file(path);
  return absl::InvalidArgumentError(
      absl::StrCat("write a path and a key, as ${file:PATH:KEY}, or take a whole file with ${dir:",
                   file.parent_path().string(), ":", file.filename().string(), "}"));
}

}  // namespace

bool IsUnderAny(const std::vector<std::string>& roots, const std::string& path) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::weakly_canonical(path, error);
  return !error && std::any_of(roots.begin(), roots.end(), [&](const std::string& root) {
    const std::filesystem::path inside =
        real.lexically_relative(std::filesystem::weakly_canonical(root, error));
    return !inside.empty() && *inside.begin() != "..";
  });
}

bool HasTemplateAction(absl::string_view text) {
  for (size_t at = text.find("{{"); at != absl::string_view::npos; at = text.find("{{", at + 2)) {
    // A comma would make it one of SQL's array literals.
    const size_t end = text.find_first_of("{},", at + 2);
    if (end == absl::string_view::npos) return false;
    const absl::string_view action = text.substr(at + 2, end - at - 2);
    if (absl::StartsWith(text.substr(end), "}}") &&
        std::any_of(action.begin(), action.end(), absl::ascii_isalpha)) {
      return true;
    }
  }
  return false;
}

absl::StatusOr<ConfigProviders> ConfigProviders::Create(const Options& worker, bool offline,
                                                        const SecretStores& stores) {
  struct Builtin {
    const char* alias;
    const char* class_name;
    Provider::Kind kind;
  };
  constexpr Builtin kBuiltins[] = {{"file", ".FileConfigProvider", Provider::Kind::kFile},
                                   {"dir", ".DirectoryConfigProvider", Provider::Kind::kDirectory},
                                   {"env", ".EnvVarConfigProvider", Provider::Kind::kEnvironment}};
  ConfigProviders all;
  all.offline_ = offline;
  all.stores_ = stores;
  std::set<Provider::Kind> declared;
  for (const std::string& alias : worker.List("config.providers")) {
    const Options options = worker.Scope(absl::StrCat("config.providers.", alias, "."));
    ASSIGN_OR_RETURN(const std::string class_name, options.Required("class"));
    Provider& provider = all.providers_[alias];
    for (const Builtin& builtin : kBuiltins) {
      if (absl::EndsWithIgnoreCase(class_name, builtin.class_name)) provider.kind = builtin.kind;
    }
    if (const std::optional<StoreKind> store = StoreOfClass(class_name)) {
      provider.kind = Provider::Kind::kStore;
      provider.store = {*store, options.FullKey("param.")};
      for (const auto& [key, value] : options.Scope("param.").All())
        provider.store.parameters[provider.store.provider + key] = value;
    }
    declared.insert(provider.kind);
    provider.allowed_paths = options.List("param.allowed.paths");
    if (const std::optional<std::string> pattern = options.Find("param.allowlist.pattern")) {
      const absl::StatusOr<Regex> regex = Regex::Compile(*pattern);
      if (!regex.ok()) return options.Invalid("param.allowlist.pattern", regex.status().message());
      provider.allowed_names = *regex;
    }
  }
  // A default alias beside a declared one would be a way around its restrictions.
  for (const Builtin& builtin : kBuiltins) {
    if (declared.contains(builtin.kind)) continue;
    all.providers_.emplace(builtin.alias, Provider{.kind = builtin.kind});
  }
  return all;
}

absl::StatusOr<std::string> ConfigProviders::ReadEnvironment(
    const std::string& name, const std::optional<Regex>& allowed) const {
  if (allowed && !allowed->Matches(name)) {
    return absl::InvalidArgumentError(
        absl::StrCat("the provider's `allowlist.pattern` does not allow ", name));
  }
  const auto matches = [&](const Regex& regex) { return regex.Matches(name); };
  if (allowance_ && !allowed &&
      std::none_of(allowance_->variables.begin(), allowance_->variables.end(), matches)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a registered config may not read this variable; start walpost with --allow-env ",
        ShellWord(name)));
  }
  const char* value = std::getenv(name.c_str());
  if (value != nullptr) return value;
  return absl::InvalidArgumentError(absl::StrCat(
      "the variable ", name, " is not set; export it, render the template, or use --set"));
}

absl::StatusOr<std::string> ConfigProviders::ReadVariable(const std::string& name) const {
  const auto provider = std::find_if(providers_.begin(), providers_.end(), [](const auto& entry) {
    return entry.second.kind == Provider::Kind::kEnvironment;
  });
  return ReadEnvironment(
      name, provider == providers_.end() ? std::nullopt : provider->second.allowed_names);
}

absl::StatusOr<std::string> ConfigProviders::ReadFileKey(const std::string& path,
                                                         const std::string& key) {
  if (!files_.contains(path)) {
    ASSIGN_OR_RETURN(Properties file, ReadJavaProperties(path));
    files_[path] = std::move(file);
  }
  const Properties& file = files_[path];
  if (const auto found = file.find(key); found != file.end()) return found->second;
  return absl::InvalidArgumentError(absl::StrCat(path, " has no key ", key));
}

absl::StatusOr<Properties> ConfigProviders::ReadStore(SecretAddress address) const {
  CHECK(stores_.read != nullptr);
  // The parameters are the operator's, and may take the store's own login from a file or a
  // variable.
  ConfigProviders local;
  local.providers_ = providers_;
  std::erase_if(local.providers_,
                [](const auto& entry) { return entry.second.kind == Provider::Kind::kStore; });
  RETURN_IF_ERROR(local.Resolve(address.parameters).status());
  return stores_.read(address, *stores_.clock);
}

absl::StatusOr<std::string> ConfigProviders::ReadStoreKey(const std::string& alias,
                                                          const Provider& provider,
                                                          std::string path, std::string key) {
  // People also write ${vault:PATH#KEY}, and ${secrets:NAME} for a secret of one value.
  if (path.empty()) {
    const size_t hash = key.find('#');
    path = key.substr(0, hash);
    key = hash == std::string::npos ? "" : key.substr(hash + 1);
  }
  // AWS's provider takes a time after which to read again, which a new connection does anyway.
  key = key.substr(0, key.find("?ttl="));
  const std::string name = absl::StrCat(alias, ":", path);
  if (provider.allowed_names && !provider.allowed_names->Matches(path)) {
    return absl::InvalidArgumentError("the provider's `allowlist.pattern` does not allow the path");
  }
  const auto matches = [&](const Regex& regex) { return regex.Matches(name); };
  if (allowance_ && !provider.allowed_names &&
      std::none_of(allowance_->secrets.begin(), allowance_->secrets.end(), matches)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "a registered config may not read this secret; start walpost with --allow-secret ",
        ShellWord(name)));
  }
  if (!secrets_.contains(name)) {
    if (secrets_.size() == kMaxSecrets) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the config names more than the limit of ", kMaxSecrets, " secrets"));
    }
    SecretAddress address = provider.store;
    address.path = path;
    ASSIGN_OR_RETURN(Properties secret, ReadStore(std::move(address)));
    secrets_[name] = std::move(secret);
  }
  return PickFromSecret(secrets_[name], key, provider.store);
}

absl::StatusOr<std::string> ConfigProviders::ReadReference(absl::string_view body) {
  const std::vector<std::string> parts = absl::StrSplit(body, absl::MaxSplits(':', 2));
  const auto found = providers_.find(parts.front());
  if (found == providers_.end() || found->second.kind == Provider::Kind::kUnsupported) {
    return absl::InvalidArgumentError(
        absl::StrCat("walpost has no config provider `", parts.front(),
                     found == providers_.end()
                         ? "`; pass the worker's file that declares it with --worker, or "
                         : "`, whose class is not among those in docs/operating/secrets.md; ",
                     "give the value with --set or a file, dir or env provider"));
  }
  const Provider& provider = found->second;
  const bool environment = provider.kind == Provider::Kind::kEnvironment;
  const std::string path = parts.size() == 3 ? parts[1] : "";
  const std::string& key = parts.back();
  if (environment && !path.empty()) {
    return absl::InvalidArgumentError("the env provider takes only a name, as ${env:NAME}");
  }
  const bool store = provider.kind == Provider::Kind::kStore;
  if (!environment && !store && path.empty()) return FileKeyMissing(key);
  if (offline_) return absl::StrCat("${", body, "}");
  if (store) return ReadStoreKey(found->first, provider, path, key);
  if (environment) return ReadEnvironment(key, provider.allowed_names);
  const bool directory = provider.kind == Provider::Kind::kDirectory;
  if (directory && absl::StrContains(key, '/')) {
    return absl::InvalidArgumentError("the key must be a file's name, with no slash");
  }
  const std::string file = directory ? absl::StrCat(path, "/", key) : path;
  if (!provider.allowed_paths.empty() && !IsUnderAny(provider.allowed_paths, file)) {
    return absl::InvalidArgumentError("the path is outside the provider's `allowed.paths`");
  }
  if (allowance_ && provider.allowed_paths.empty() && !IsUnderAny(allowance_->paths, file)) {
    return absl::InvalidArgumentError(
        "a registered config may not read this path; start walpost with --allow-path DIR");
  }
  if (std::error_code error; reads_again_ && std::filesystem::is_other(file, error))
    return absl::InvalidArgumentError("a pipe can be read only once");
  return directory ? ReadTextFile(file) : ReadFileKey(path, key);
}

absl::StatusOr<std::string> ConfigProviders::ResolveValue(const std::string& key,
                                                          absl::string_view value,
                                                          bool& had_reference) {
  const bool secret = IsSecretKey(key);
  if (!secret && (HasTemplateAction(value) || HasPlaceholder(value))) {
    return absl::InvalidArgumentError(
        "its value is a placeholder of an unrendered template; render the file, or use --set");
  }
  std::string out;
  while (true) {
    const size_t open = value.find("${");
    const size_t close = value.find('}', open);
    if (close == absl::string_view::npos) return absl::StrCat(out, value);
    absl::StrAppend(&out, value.substr(0, open));
    const absl::string_view reference = value.substr(open, close + 1 - open);
    const std::string body(reference.substr(2, reference.size() - 3));
    const std::string name = body.substr(0, body.find(':'));
    value.remove_prefix(close + 1);
    const bool variable = name == body;
    // A password may have such characters in it. Only a provider's alias, or standing alone, shows
    // that they are a reference, and so safe to quote.
    const bool alone = (out.empty() || out.back() == '"') && (value.empty() || value[0] == '"');
    if (!IsVariableName(name) || (variable && TakesGroupReferences(key)) ||
        (secret && variable && offline_) ||
        (secret && !alone && (variable || !providers_.contains(name)))) {
      absl::StrAppend(&out, reference);
      continue;
    }
    const absl::StatusOr<std::string> text = variable ? ReadVariable(name) : ReadReference(body);
    if (!text.ok()) return Annotate(text.status(), absl::StrCat("cannot resolve ", reference));
    if ((resolved_bytes_ += text->size()) > kMaxConfigBytes) {
      return absl::ResourceExhaustedError(
          absl::StrCat("the resolved values pass the limit of ", kMaxConfigBytes, " bytes"));
    }
    had_reference = true;
    out += *text;
  }
}

absl::StatusOr<std::set<std::string>> ConfigProviders::Resolve(Properties& properties,
                                                               Properties* unresolved) {
  std::set<std::string> referring;
  std::vector<std::string> faults;
  for (auto& [key, value] : properties) {
    bool had_reference = false;
    absl::StatusOr<std::string> resolved =
        ResolveValue(key, absl::StripAsciiWhitespace(value), had_reference);
    if (resolved.ok()) {
      value = *std::move(resolved);
      if (had_reference) referring.insert(key);
      continue;
    }
    if (IsStoresFault(resolved.status()))
      return Annotate(resolved.status(), absl::StrCat("`", key, "`"));
    faults.push_back(absl::StrCat("`", key, "`: ", resolved.status().message()));
    if (faults.size() == kMaxListedFaults || absl::IsResourceExhausted(resolved.status()))
      return absl::InvalidArgumentError(absl::StrJoin(faults, ". Also "));
    if (unresolved != nullptr) (*unresolved)[key] = faults.back();
  }
  if (unresolved != nullptr) {
    for (const auto& [key, message] : *unresolved) properties.erase(key);
    return referring;
  }
  if (!faults.empty()) return absl::InvalidArgumentError(absl::StrJoin(faults, ". Also "));
  return referring;
}

}  // namespace walpost
