#include "walpost/config/options.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace walpost {

struct Options::Shared {
  Properties properties;
  std::set<std::string> asked;
};

Options::Options(Properties properties) : shared_(std::make_shared<Shared>()) {
  shared_->properties = std::move(properties);
  for (auto& [key, value] : shared_->properties) absl::StripAsciiWhitespace(&value);
}

Options Options::Scope(absl::string_view prefix) const {
  Options scope = *this;
  absl::StrAppend(&scope.prefix_, prefix);
  return scope;
}

std::string Options::FullKey(absl::string_view key) const { return absl::StrCat(prefix_, key); }

std::optional<std::string> Options::Find(absl::string_view key) const {
  const auto found = shared_->properties.find(*shared_->asked.insert(FullKey(key)).first);
  if (found == shared_->properties.end()) return std::nullopt;
  return found->second;
}

std::string Options::String(absl::string_view key, absl::string_view fallback) const {
  return Find(key).value_or(std::string(fallback));
}

absl::StatusOr<std::string> Options::Required(absl::string_view key) const {
  std::string value = String(key, "");
  if (value.empty()) return Invalid(key, "is required; add it to the config");
  return value;
}

absl::StatusOr<bool> Options::Boolean(absl::string_view key, bool fallback) const {
  return Choice(key, fallback, {{"true", true}, {"false", false}});
}

absl::StatusOr<int64_t> Options::Integer(absl::string_view key, int64_t fallback, int64_t min,
                                         int64_t max) const {
  const std::string text = String(key, "");
  if (text.empty()) return fallback;
  int64_t value = 0;
  if (!absl::SimpleAtoi(text, &value) || value < min || value > max) {
    return Invalid(key, absl::StrCat("must be a whole number from ", min, " to ", max));
  }
  return value;
}

std::vector<std::string> Options::List(absl::string_view key) const {
  std::vector<std::string> items = absl::StrSplit(String(key, ""), ',', absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

absl::StatusOr<std::string> Options::Word(absl::string_view key, absl::string_view fallback,
                                          const std::vector<absl::string_view>& words) const {
  const std::string text = String(key, "");
  if (text.empty()) return std::string(fallback);
  for (const absl::string_view word : words) {
    if (absl::EqualsIgnoreCase(word, text)) return std::string(word);
  }
  return Invalid(key, absl::StrCat("must be one of ", absl::StrJoin(words, ", ")));
}

Properties Options::All() const {
  Properties scoped;
  for (auto entry = shared_->properties.lower_bound(prefix_);
       entry != shared_->properties.end() && absl::StartsWith(entry->first, prefix_); ++entry) {
    shared_->asked.insert(entry->first);
    scoped.emplace(entry->first.substr(prefix_.size()), entry->second);
  }
  return scoped;
}

absl::Status Options::Invalid(absl::string_view key, absl::string_view problem) const {
  return absl::InvalidArgumentError(absl::StrCat("`", FullKey(key), "`: ", problem));
}

const std::set<std::string>& Options::AskedKeys() const { return shared_->asked; }

const Properties& Options::Written() const { return shared_->properties; }

std::vector<std::string> Options::UnaskedKeys() const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : shared_->properties) {
    if (!shared_->asked.contains(key)) keys.push_back(key);
  }
  return keys;
}

}  // namespace walpost
