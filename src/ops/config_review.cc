#include "walpost/ops/config_review.h"

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/config/faulty_keys.h"
#include "walpost/config/posted.h"
#include "walpost/config/resolved_config.h"
#include "walpost/kafka/client_config.h"
#include "walpost/ops/loaded_config.h"
#include "walpost/secrets/stores.h"

namespace walpost {
namespace {

// Each fault costs up to three more readings of the config.
constexpr size_t kMostConfigFaults = 25;
constexpr size_t kMostConfigReadings = 4 * kMostConfigFaults;

Doubts FindDoubts(const FaultyKeys& faulty, const Settings& settings) {
  Doubts doubts;
  doubts.database = faulty.AnyUnder({"database.", "driver.", "connector.class", "walpost.source"});
  doubts.brokers = faulty.AnyUnder({"producer.override.bootstrap.", "producer.override.security.",
                                    "producer.override.ssl.", "producer.override.sasl."});
  doubts.own_topics =
      faulty.AnyUnder({"topic.prefix", "slot.name", "walpost.position.", "errors.deadletter"});
  doubts.slot = faulty.AnyUnder({"slot.", "snapshot."});
  doubts.capture =
      faulty.AnyUnder({"table.", "schema.include.", "schema.exclude.", "schema.white",
                       "schema.black", "signal.data.", "skipped.", "publi", "replica."});
  doubts.chain = faulty.AnyUnder({"transforms", "predicates"});
  doubts.records =
      (doubts.chain && settings.options.List("transforms").empty()) ||
      !faulty.AllUnder({"transforms", "predicates", "key.converter", "value.converter",
                        "header.converter", "producer.", "errors.", "exactly.", "heartbeat.",
                        "slot.", "snapshot.", "signal.", "notification.", "topic.creation.",
                        "plugin.", "walpost.position.", "walpost.poll.", "walpost.bulk."});
  return doubts;
}

// Reading the login stops at a fault of TLS, so SASL is read once more without that.
std::vector<std::string> FindKafkaLoginFaults(KafkaSettings kafka) {
  std::vector<std::string> faults;
  for (int reading = 0; reading < 2; ++reading) {
    const std::string fault(ToLibrdkafka(kafka).status().message());
    if (!fault.empty() && !absl::c_linear_search(faults, fault)) faults.push_back(fault);
    std::erase_if(kafka.client,
                  [](const auto& key) { return absl::StartsWith(key.first, "ssl."); });
  }
  return faults;
}

class ConfigReviewer {
 public:
  ConfigReviewer(const ConfigSources& sources, ResolvedConfig config, int64_t written_us,
                 const Clock& clock, ConfigReview& review)
      : sources_(sources),
        config_(std::move(config)),
        written_us_(written_us),
        clock_(clock),
        review_(review) {}

  void AddUnresolved(const Properties& unresolved) {
    for (const auto& [key, message] : unresolved) {
      review_.faults.push_back(message);
      faulty_.Note(key);
    }
  }

  absl::Status Review() {
    ASSIGN_OR_RETURN(std::unique_ptr<Connector> connector, ReadPastFaults());
    if (connector == nullptr) {
      review_.warnings.emplace_back("more faults may show once these are fixed");
      return absl::OkStatus();
    }
    for (const std::string& warning : connector->warnings) {
      // The nearest known key of a misspelt one may be the one that is missing.
      if (!faulty_.Explains(absl::StrCat("`", KeyOfFault(warning), "`")))
        review_.warnings.push_back(warning);
    }
    if (!review_.faults.empty()) {
      faulty_.DropAlteredParts();
      connector = Read().value_or(nullptr);
      if (connector == nullptr) return absl::OkStatus();
      review_.doubts = FindDoubts(faulty_, connector->settings);
    }
    review_.connector = std::move(connector);
    if (sources_.offline) return absl::OkStatus();
    if (!review_.doubts.database) review_.connector->AddDatabase();
    if (!review_.doubts.brokers) review_.doubts.brokers = !AddKafka(*review_.connector);
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<std::unique_ptr<Connector>> Read() const {
    ASSIGN_OR_RETURN(Settings settings, ReadSettings(config_, sources_));
    return Connector::Assemble(std::move(settings), sources_, written_us_, clock_);
  }

  // Null if it gives up.
  absl::StatusOr<std::unique_ptr<Connector>> ReadPastFaults() {
    for (size_t i = 0; i < kMostConfigReadings && review_.faults.size() < kMostConfigFaults; ++i) {
      absl::StatusOr<std::unique_ptr<Connector>> connector = Read();
      const Fault fault = Classify(connector.status());
      if (connector.ok() || fault == Fault::kNoAnswer || fault == Fault::kStop) return connector;
      const absl::string_view message = connector.status().message();
      if (!faulty_.Explains(message)) review_.faults.emplace_back(message);
      if (!faulty_.SetAside(message)) break;
    }
    return nullptr;
  }

  bool AddKafka(Connector& connector) {
    if (const absl::Status named = CheckBrokersAreNamed(config_.raw, connector.settings);
        !named.ok()) {
      review_.faults.emplace_back(named.message());
      return false;
    }
    // The signal consumer has a login of its own, which may have lost a key.
    if (!review_.faults.empty()) connector.settings.signals.topic.clear();
    const absl::Status added = connector.AddKafka();
    if (added.ok()) return true;
    connector.sink.reset();
    std::vector<std::string> faults = FindKafkaLoginFaults(connector.settings.kafka);
    if (faults.empty()) faults.emplace_back(added.message());
    absl::c_move(faults, std::back_inserter(review_.faults));
    return false;
  }

  const ConfigSources& sources_;
  ResolvedConfig config_;
  FaultyKeys faulty_{config_.raw};
  const int64_t written_us_;
  const Clock& clock_;
  ConfigReview& review_;
};

}  // namespace

std::string ConfigReview::Redact(absl::string_view message) const {
  return absl::StrReplaceAll(message, references);
}

absl::StatusOr<ConfigReview> ReviewConfig(ConfigSources sources, const Clock& clock) {
  ConfigReview review;
  const SecretStores stores = RealSecretStores(clock);
  Properties unresolved;
  if (sources.posted) {
    ASSIGN_OR_RETURN(review.references, CheckReferences(sources, stores, &unresolved));
    // Only that call knows what a posted config may read, so the next must not see these.
    for (const auto& [key, message] : unresolved) sources.posted->erase(key);
  }
  const int64_t written_us = ConfigWrittenAt(sources, clock);
  absl::StatusOr<ResolvedConfig> config = ResolveConfig(sources, stores, &unresolved);
  if (!config.ok()) {
    if (unresolved.empty())
      return MakeFault(Classify(config.status()), review.Redact(config.status().message()));
    for (const auto& [key, message] : unresolved) review.faults.push_back(message);
    return review;
  }
  ConfigReviewer reviewer(sources, *std::move(config), written_us, clock, review);
  reviewer.AddUnresolved(unresolved);
  RETURN_IF_ERROR(reviewer.Review());
  for (std::string& fault : review.faults) fault = review.Redact(fault);
  return review;
}

}  // namespace walpost
