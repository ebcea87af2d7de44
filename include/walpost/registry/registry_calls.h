// The calls that walpost makes to a registry, in Confluent's API or in Apicurio's.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/convert/schema_registry.h"
#include "walpost/registry/registry_client.h"

namespace walpost {

// The faults are those of RegistryClient. One thread.
class RegistryCalls {
 public:
  struct Version {
    int64_t id = 0;          // Of the kind that records carry.
    std::string label = {};  // Its number within its subject, by which others refer to it.
    std::string text = {};   // Set only by Get().
  };
  // A version that a schema refers to, under its subject's name.
  struct Reference {
    Subject subject;
    std::string label;
  };
  struct Offer {
    Subject subject;
    std::string text;
    std::vector<Reference> references;
  };

  virtual ~RegistryCalls() = default;

  // Changes nothing. Empty if the subject has no such version.
  virtual absl::StatusOr<std::optional<Version>> Find(const Offer& offer) = 0;
  // Gives the version that the subject has already, if it has one.
  virtual absl::StatusOr<Version> Register(const Offer& offer) = 0;
  // Changes nothing. A TableFault if the subject's rules would not allow it as a new version.
  virtual absl::Status Test(const Offer& offer) = 0;
  // `which` is empty for the latest. With `whole`, the text has all that it refers to.
  virtual absl::StatusOr<Version> Get(const Subject& subject, const std::string& which,
                                      bool whole) = 0;
  // As SchemaRegistry::TextsOf().
  virtual absl::StatusOr<std::vector<std::string>> TextsOf(int64_t id) = 0;
};

// The settings and the client must outlive the result.
std::unique_ptr<RegistryCalls> MakeConfluentCalls(const RegistrySettings& settings,
                                                  RegistryClient& client);
std::unique_ptr<RegistryCalls> MakeApicurioCalls(const RegistrySettings& settings,
                                                 RegistryClient& client);

inline constexpr int kHttpNotFound = 404;

}  // namespace walpost
