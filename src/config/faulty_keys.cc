#include "walpost/config/faulty_keys.h"

#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace walpost {
namespace {

constexpr char kStandIn[] = "unknown";

bool IsUnder(absl::string_view key, std::initializer_list<absl::string_view> prefixes) {
  return absl::c_any_of(prefixes, [&](auto prefix) { return absl::StartsWith(key, prefix); });
}

std::vector<std::string> AliasesIn(const Properties& config, const std::string& list) {
  const auto found = config.find(list);
  if (found == config.end()) return {};
  return Options({*found}).List(list);
}

}  // namespace

std::string KeyOfFault(absl::string_view message) {
  const std::vector<std::string> parts = absl::StrSplit(message, absl::MaxSplits('`', 2));
  return parts.size() > 2 ? parts[1] : "";
}

void FaultyKeys::Note(const std::string& key) {
  keys_.insert(key);
  // A replacement is judged by the groups of its pattern.
  absl::string_view stem = key;
  if (absl::ConsumeSuffix(&stem, "regex")) EraseFamily(absl::StrCat(stem, "replacement"));
}

bool FaultyKeys::SetAside(absl::string_view fault) {
  const std::string key = KeyOfFault(fault);
  if (key.empty()) return false;
  Note(key);
  if (!stood_in_.contains(key)) {
    if (EraseFamily(key)) return true;
    // A transform that offers a choice of keys would go on to ask for what goes with this one.
    if (!absl::StrContains(fault, "is required") && DropListedOwner(key)) return true;
    stood_in_.insert(key);
    config_.connector[key] = kStandIn;
    return true;
  }
  config_.connector.erase(key);
  if (DropListedOwner(key)) return true;
  for (std::string family = key; absl::StrContains(family, '.');) {
    family.erase(family.rfind('.'));
    if (EraseFamily(family)) return true;
  }
  return false;
}

bool FaultyKeys::EraseFamily(const std::string& key) {
  const auto belongs = [&, below = key + "."](const auto& entry) {
    if (entry.first != key && !absl::StartsWith(entry.first, below)) return false;
    keys_.insert(entry.first);
    return true;
  };
  return std::erase_if(config_.connector, belongs) + std::erase_if(config_.worker, belongs) > 0;
}

bool FaultyKeys::DropListedOwner(const std::string& key) {
  for (const std::string list : {"transforms", "predicates", "post.processors"}) {
    for (const std::string& alias : AliasesIn(config_.connector, list)) {
      if (!absl::StartsWith(key, absl::StrCat(list, ".", alias, "."))) continue;
      DropAlias(list, alias);
      return true;
    }
  }
  return false;
}

void FaultyKeys::DropAlias(const std::string& list, const std::string& alias) {
  Properties& connector = config_.connector;
  if (list == "transforms" && transforms_.empty()) transforms_ = connector[list];
  std::vector<std::string> aliases = AliasesIn(connector, list);
  std::erase(aliases, alias);
  connector[list] = absl::StrJoin(aliases, ",");
  EraseFamily(absl::StrCat(list, ".", alias));
  if (list != "predicates") return;
  for (const std::string& transform : AliasesIn(connector, "transforms")) {
    const std::string key = absl::StrCat("transforms.", transform, ".predicate");
    if (connector.contains(key) && connector[key] == alias) EraseFamily(key);
  }
}

void FaultyKeys::DropAlteredParts() {
  Properties& connector = config_.connector;
  const bool chain_differs = AnyUnder({"transforms", "predicates"});
  if (chain_differs) {
    if (!transforms_.empty()) connector["transforms"] = transforms_;
    std::vector<std::string> aliases = AliasesIn(connector, "transforms");
    const auto is_altered = [&](const std::string& alias) {
      const std::string prefix = absl::StrCat("transforms.", alias, ".");
      return AnyUnder({prefix}) ||
             (AnyUnder({"predicates"}) && connector.contains(prefix + "predicate"));
    };
    aliases.erase(absl::c_find_if(aliases, is_altered), aliases.end());
    connector["transforms"] = absl::StrJoin(aliases, ",");
  }
  // The default converters take records of any shape, and ask no registry.
  for (const std::string converter : {"key.converter", "value.converter", "header.converter"}) {
    if (chain_differs || AnyUnder({converter})) EraseFamily(converter);
  }
}

bool FaultyKeys::Explains(absl::string_view message) const {
  return absl::c_any_of(keys_, [&](const std::string& key) {
    return absl::StrContains(message, absl::StrCat("`", key, "`")) ||
           absl::StrContains(message, absl::StrCat("`", key, "="));
  });
}

bool FaultyKeys::AnyUnder(std::initializer_list<absl::string_view> prefixes) const {
  return absl::c_any_of(keys_, [&](const std::string& key) { return IsUnder(key, prefixes); });
}

bool FaultyKeys::AllUnder(std::initializer_list<absl::string_view> prefixes) const {
  return absl::c_all_of(keys_, [&](const std::string& key) { return IsUnder(key, prefixes); });
}

}  // namespace walpost
