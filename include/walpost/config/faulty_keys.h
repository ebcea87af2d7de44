// Reading a config stops at its first fault. To find the next, the key at fault is taken out and
// the config is read again. What is left serves only to find more faults, and must never be run.
#pragma once

#include <initializer_list>
#include <set>
#include <string>

#include "absl/strings/string_view.h"
#include "walpost/config/connector_file.h"

namespace walpost {

// The first text in backquotes, which in a config's fault is the key to blame. Empty if none is.
std::string KeyOfFault(absl::string_view message);

class FaultyKeys {
 public:
  explicit FaultyKeys(RawConfig& config) : config_(config) {}

  // For a key that has been taken out already.
  void Note(const std::string& key);
  // Takes out the key that `fault` names. If it is absent, it gets a stand-in, and if that fails
  // too, the transform or group of keys that needs it goes. False if there is nothing left to take.
  bool SetAside(absl::string_view fault);
  // Drops what would work differently for the keys that it has lost: such a converter, and such a
  // transform with all after it.
  void DropAlteredParts();

  // Whether a message is about a key that was set aside, and so may only follow from that.
  bool Explains(absl::string_view message) const;
  bool AnyUnder(std::initializer_list<absl::string_view> prefixes) const;
  bool AllUnder(std::initializer_list<absl::string_view> prefixes) const;

 private:
  // The key and those below it. False if there was none.
  bool EraseFamily(const std::string& key);
  bool DropListedOwner(const std::string& key);
  void DropAlias(const std::string& list, const std::string& alias);

  RawConfig& config_;
  std::set<std::string> keys_;
  std::set<std::string> stood_in_;
  std::string transforms_;  // The list as it was before any was dropped.
};

}  // namespace walpost
