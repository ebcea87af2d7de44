// What the converters need of a schema registry. The `registry` folder implements it. One thread.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/config/options.h"

namespace walpost {

enum class RegistryApi { kConfluent, kApicurio2, kApicurio3 };

// How one converter finds the id of a schema.
struct RegistrySettings {
  // Unless it is kOwn or kRegistered, records are written in the schema that the registry gives.
  enum class Choice {
    kOwn,         // The record's own schema, which is registered if it is new.
    kRegistered,  // The record's own schema, which somebody else must have registered.
    kLatest,      // The subject's latest version.
    kFixed,       // The schema that `version` names: an id for Confluent, a version for Apicurio.
  };

  RegistryApi api = RegistryApi::kConfluent;
  std::string url_key;  // In full, for messages.
  std::vector<std::string> urls;
  Choice choice = Choice::kOwn;
  std::string version;
  bool is_avro = true;       // Or else Connect's own description of a schema, in JSON.
  bool normalize = false;    // Whether the registry is asked to overlook differences of form.
  bool content_ids = false;  // Apicurio numbers both versions, by global ids, and their contents.
  Options options;           // The converter's keys, for the login and TLS.
};

struct SchemaText {
  std::string name;  // A record's full name. Empty for any other type.
  std::string text;
  // The records that `text` only names. Each is registered under its name.
  std::vector<SchemaText> references;
};

// Apicurio calls it an artifact.
struct Subject {
  std::string group;
  std::string name;
};

struct RegisteredSchema {
  int64_t id = 0;
  std::string text;             // Empty if it is the schema that was asked about.
  bool is_placeholder = false;  // See RegistryUse::kPreview.
};

// What a command lets its converters do to a registry.
enum class RegistryUse {
  kNone,     // No registry is asked, and each question has the fault kNoAnswer.
  kLookUp,   // Nothing is registered, so a new schema is a TableFault.
  kPreview,  // Nothing is registered. A new schema that would be accepted gets a placeholder id,
             // so the records must not be sent.
  kRegister,
};

class SchemaRegistry {
 public:
  virtual ~SchemaRegistry() = default;

  // Blocks for a bounded time. A schema that is refused or missing is a TableFault, and a registry
  // that is out of order is kNoAnswer. It is never an event's fault.
  virtual absl::StatusOr<RegisteredSchema> Resolve(const Subject& subject,
                                                   const SchemaText& schema) = 0;
  // The schema that records with this id are written in, after all those that it refers to.
  virtual absl::StatusOr<std::vector<std::string>> TextsOf(int64_t id) = 0;
  virtual RegistryUse use() const = 0;
};

class SchemaRegistries {
 public:
  virtual ~SchemaRegistries() = default;

  // Asks nothing yet. A failure is a config fault.
  virtual absl::StatusOr<std::shared_ptr<SchemaRegistry>> Open(RegistrySettings settings) = 0;
};

}  // namespace walpost
