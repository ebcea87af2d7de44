#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace walpost {

using Properties = std::map<std::string, std::string>;

// Typed access to the keys under one prefix, such as "transforms.outbox.". Values are trimmed and
// words match in any letter case. An error names the full key and what it accepts. Copies and
// sub-scopes share one list of the keys asked for, so that the rest can be reported as unknown.
class Options {
 public:
  explicit Options(Properties properties = {});

  // The keys that start with `prefix`, without it.
  Options Scope(absl::string_view prefix) const;

  // `key` as the user wrote it, for messages.
  std::string FullKey(absl::string_view key) const;

  std::optional<std::string> Find(absl::string_view key) const;
  std::string String(absl::string_view key, absl::string_view fallback) const;
  absl::StatusOr<std::string> Required(absl::string_view key) const;
  absl::StatusOr<bool> Boolean(absl::string_view key, bool fallback) const;
  absl::StatusOr<int64_t> Integer(absl::string_view key, int64_t fallback, int64_t min,
                                  int64_t max) const;
  // Split at commas, each item trimmed, empty ones dropped.
  std::vector<std::string> List(absl::string_view key) const;
  // The lower-case word from `words` that the value spells.
  absl::StatusOr<std::string> Word(absl::string_view key, absl::string_view fallback,
                                   const std::vector<absl::string_view>& words) const;

  template <typename T>
  absl::StatusOr<T> Choice(absl::string_view key, T fallback,
                           std::initializer_list<std::pair<absl::string_view, T>> choices) const {
    std::vector<absl::string_view> words;
    for (const auto& choice : choices) words.push_back(choice.first);
    const absl::StatusOr<std::string> word = Word(key, "", words);
    if (!word.ok()) return word.status();
    for (const auto& choice : choices) {
      if (choice.first == *word) return choice.second;
    }
    return fallback;
  }

  // Every key of this scope with its value. They all count as asked for.
  Properties All() const;

  // "`full key`: `problem`", as a config fault.
  absl::Status Invalid(absl::string_view key, absl::string_view problem) const;

  // Full keys, across all scopes: those asked for, present or not, and those present but never
  // asked for.
  const std::set<std::string>& AskedKeys() const;
  std::vector<std::string> UnaskedKeys() const;
  // Every full key with its value. Looking here does not count as asking.
  const Properties& Written() const;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
  std::string prefix_;
};

}  // namespace walpost
