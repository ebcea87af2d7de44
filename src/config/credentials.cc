#include "walpost/config/credentials.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"

namespace walpost {

void Credentials::Add(const std::string& key, std::string written, std::string value,
                      const Allowance* allowance) {
  if (!written_.emplace(key, std::move(written)).second) return;
  values_[key] = std::move(value);
  if (allowance == nullptr) return;
  posted_.insert(key);
  allowance_ = *allowance;
}

absl::StatusOr<Properties> Credentials::Resolve(absl::string_view prefix,
                                                const Clock& clock) const {
  Properties operators;
  Properties posted;
  for (const auto& [key, value] : written_) {
    if (absl::StartsWith(key, prefix)) (posted_.contains(key) ? posted : operators)[key] = value;
  }
  // One copy for all keys, so that a user and its password come from one version of a secret.
  ConfigProviders providers = providers_;
  providers.PrepareToReadAgain(clock);
  RETURN_IF_ERROR(providers.Resolve(operators).status());
  providers.Restrict(allowance_);
  RETURN_IF_ERROR(providers.Resolve(posted).status());
  operators.merge(posted);
  return operators;
}

Credentials::Reading Credentials::Read(absl::string_view prefix, const Clock& clock) const {
  const absl::StatusOr<Properties> fresh = Resolve(prefix, clock);
  const std::lock_guard lock(mutex_);
  Reading reading = {.fault = fresh.status()};
  for (const auto& [key, value] : fresh.value_or(Properties())) {
    // A file that is being rewritten is empty for a moment.
    if (!absl::StripAsciiWhitespace(value).empty()) values_[key] = value;
  }
  const std::string warning(reading.fault.message());
  if (Classify(reading.fault) != Fault::kStop &&
      std::exchange(warnings_[std::string(prefix)], warning) != warning && !warning.empty()) {
    LogWarning("keeping the credentials that were read before: ", warning);
  }
  reading.values = Options(values_).Scope(prefix).All();
  return reading;
}

std::string DescribeStaleness(const absl::Status& fault) {
  return fault.ok() ? "" : absl::StrCat(". Newer credentials cannot be read: ", fault.message());
}

absl::Status IdentityLimits::CheckHost(const std::string& key, const std::string& host) const {
  // librdkafka would read a.example:1.allowed.example as a.example, whatever a pattern makes of it.
  static const Regex kHost = *Regex::Compile(R"([\w.-]++|\[?[\da-fA-F:]++\]?)");
  if (!kHost.Matches(host))
    return Options().Invalid(key, "must be HOST:PORT, or a list of them with commas");
  const auto matches = [&](const Regex& regex) { return regex.Matches(host); };
  if (absl::c_any_of(allowance.identity_hosts, matches)) return absl::OkStatus();
  return Options().Invalid(
      key, absl::StrCat("a registered config may not send walpost's own identity to ", host,
                        "; start walpost with --allow-identity ", ShellWord(host)));
}

absl::Status IdentityLimits::CheckFile(const std::string& key, const std::string& path) const {
  if (IsUnderAny(allowance.paths, path)) return absl::OkStatus();
  return Options().Invalid(
      key,
      "a registered config may not log in with this file; start walpost with --allow-path DIR");
}

}  // namespace walpost
