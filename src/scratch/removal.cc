#include "walpost/scratch/removal.h"

#include <algorithm>
#include <memory>
#include <set>

#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/base/stoppable_clock.h"
#include "walpost/postgres/scratch_sql.h"
#include "walpost/scratch/plan.h"

namespace walpost {
namespace {

constexpr absl::Duration kRemovalPatience = absl::Seconds(30);
constexpr absl::Duration kRemovalPause = absl::Milliseconds(250);

// After a failover the old primary has the slot too, and a standby may have a copy.
struct HostListing {
  std::string address;
  Connection connection;
  ScratchListing listing;
};

std::vector<HostListing> ListHosts(const DatabaseSettings& database, const Clock& clock,
                                   Removal& removal) {
  std::vector<HostListing> hosts;
  removal.unchecked.clear();
  for (const Properties& keywords : Connection::SplitHosts(database)) {
    const std::string address = absl::StrCat(keywords.at("host"), ":", keywords.at("port"));
    const auto list = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(Connection connection,
                       Connection::Open(keywords, Connection::Kind::kSql, clock, database.login));
      ASSIGN_OR_RETURN(ScratchListing listing, ListScratch(connection, ScratchNames::kSqlPrefix));
      // The primary's session needs database.initial.statements, which may set the owning role.
      if (!listing.standby && !database.initial_statements.empty()) {
        DatabaseSettings only_this = database;
        only_this.connection = keywords;
        ASSIGN_OR_RETURN(connection, Connection::OpenPrimary(only_this, clock));
      }
      hosts.push_back({address, std::move(connection), std::move(listing)});
      return absl::OkStatus();
    };
    if (const absl::Status listed = list(); !listed.ok())
      removal.unchecked.push_back(absl::StrCat(address, " (", listed.message(), ")"));
  }
  return hosts;
}

bool HasPrimary(const std::vector<HostListing>& hosts) {
  return std::any_of(hosts.begin(), hosts.end(),
                     [](const HostListing& host) { return !host.listing.standby; });
}

std::string DescribeOn(const ScratchObject& object, const HostListing& host) {
  return absl::StrCat(object.Describe(), " on ", host.address);
}

void RemoveFromDatabase(const DatabaseSettings& database, const Clock& clock,
                        const std::set<std::string>& names, Removal& removal) {
  const absl::Time deadline = clock.Now() + kRemovalPatience;
  std::vector<std::string> left;
  bool may_pass = false;
  do {
    left.clear();
    std::vector<HostListing> hosts = ListHosts(database, clock, removal);
    may_pass = !HasPrimary(hosts);
    if (may_pass) left.emplace_back("the slot, publication and schema: no primary answers");
    for (HostListing& host : hosts) {
      for (const ScratchObject& object : host.listing.objects) {
        if (!names.contains(object.name)) continue;
        const absl::Status dropped = DropScratch(host.connection, object);
        if (dropped.ok()) {
          removal.removed.push_back(DescribeOn(object, host));
        } else {
          left.push_back(absl::StrCat("the ", DescribeOn(object, host), ": ", dropped.message()));
          may_pass |= Classify(dropped) == Fault::kOutage;
        }
      }
    }
  } while (may_pass && clock.Now() < deadline && SleepUnlessStopped(kRemovalPause, clock));
  removal.left.insert(removal.left.end(), left.begin(), left.end());
}

void RemoveTopics(KafkaSink& sink, const Clock& clock, const std::vector<std::string>& topics,
                  Removal& removal) {
  const absl::Time deadline = clock.Now() + kRemovalPatience;
  for (const std::string& topic : topics) {
    absl::Status deleted;
    do {
      const absl::StatusOr<std::unique_ptr<Client>> client = sink.OpenScanner();
      deleted = client.ok()
                    ? RetryUntilDeadline(clock, [&] { return DeleteTopic(**client, topic); })
                    : client.status();
    } while (Classify(deleted) == Fault::kNoAnswer && clock.Now() < deadline &&
             !clock.stop_requested());
    if (deleted.ok()) {
      removal.removed.push_back("topic " + topic);
    } else {
      removal.left.push_back(absl::StrCat(
          "the topic ", topic, ": ", WithScratchAcls(deleted, /*exactly_once=*/false).message()));
    }
  }
}

absl::StatusOr<std::vector<std::string>> ListAllTopics(Connector& connector) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, connector.sink->OpenScanner());
  absl::StatusOr<std::vector<std::string>> topics;
  RETURN_IF_ERROR(
      RetryUntilDeadline(connector.clock, [&] { return (topics = ListTopics(*client)).status(); }));
  return topics;
}

}  // namespace

Removal RemoveRun(const DatabaseSettings& database, KafkaSink& sink, const Clock& clock,
                  const ScratchNames& names, const std::vector<std::string>& topics) {
  Removal removal;
  RemoveFromDatabase(database, clock, {names.sql_name()}, removal);
  RemoveTopics(sink, clock, topics, removal);
  return removal;
}

absl::StatusOr<Removal> CleanUp(Connector& connector, bool remove) {
  const Settings& settings = connector.settings;
  Removal removal;
  // A run opens its session before it creates a topic, so in this order none is taken for dead.
  const absl::StatusOr<std::vector<std::string>> all_topics = ListAllTopics(connector);
  const std::vector<HostListing> hosts = ListHosts(settings.database, connector.clock, removal);
  if (!HasPrimary(hosts)) {
    return Outage("no primary answers, and only that can tell which runs are still going on",
                  removal.unchecked.empty() ? "" : ": " + removal.unchecked.front());
  }
  std::set<std::string> running;
  for (const HostListing& host : hosts)
    running.insert(host.listing.sessions.begin(), host.listing.sessions.end());
  removal.running.assign(running.begin(), running.end());
  std::set<std::string> dead;
  for (const HostListing& host : hosts) {
    for (const ScratchObject& object : host.listing.objects) {
      if (!ScratchNames::OfSqlName(object.name) || running.contains(object.name)) continue;
      dead.insert(object.name);
      if (!remove) removal.found.push_back(DescribeOn(object, host));
    }
  }
  std::vector<std::string> topics;
  for (const std::string& topic : all_topics.value_or(std::vector<std::string>())) {
    // Another connector's may belong to a run on another server, whose sessions are not seen here.
    const std::optional<ScratchNames> names = ScratchNames::OfTopic(topic);
    if (!names || running.contains(names->sql_name()) ||
        !(dead.contains(names->sql_name()) || names->IsOf(settings.kafka.position_topic))) {
      continue;
    }
    topics.push_back(topic);
    if (!remove) removal.found.push_back("topic " + topic);
  }
  if (remove) {
    RemoveFromDatabase(settings.database, connector.clock, dead, removal);
    RemoveTopics(*connector.sink, connector.clock, topics, removal);
  }
  // The slot holds WAL, so it goes even while Kafka is down.
  if (!all_topics.ok())
    removal.unchecked.push_back(absl::StrCat("Kafka (", all_topics.status().message(), ")"));
  return removal;
}

}  // namespace walpost
