#pragma once

#include <map>
#include <set>
#include <string>

#include "tests/simulation/world.h"
#include "tests/unit/feed/fake_outbox.h"

namespace walpost::simulation {

// Writes to an outbox, remembers all that it wrote, and judges the topics by that alone.
class Application {
 public:
  explicit Application(World& world) : world_(world) {}

  // One transaction. With the world's `bad_events`, some of its rows cannot be sent.
  void Write();
  // Of any table. Nothing if there is no row.
  std::optional<RowRef> PickRow();

  bool IsBad(const std::string& id) const { return written_.at(id).bad; }
  // The ids of the events that are on their own topic, and of the bad ones that have a dead letter.
  std::set<std::string> Delivered() const;
  // What is wrong with the first deliveries on the event topic, if anything.
  std::string FindDisorder() const;

  FakeOutbox outbox;

 private:
  struct Written {
    size_t order;
    std::string table_and_key;
    bool bad;
  };

  World& world_;
  std::map<std::string, Written> written_;
};

}  // namespace walpost::simulation
