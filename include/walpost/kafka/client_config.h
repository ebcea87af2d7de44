// From the Java client's settings to librdkafka's.
#pragma once

#include "absl/status/statusor.h"
#include "walpost/config/settings.h"

namespace walpost {

// What differs between builds of librdkafka.
struct KafkaLibrary {
  int version = 0;  // As rd_kafka_version() gives it.
  bool has_oidc = false;

  static KafkaLibrary Linked();
};

// The properties that every client needs to reach and log in to the brokers. They hold secrets.
// Reads the key and trust stores. A security setting that cannot be mapped is a config fault.
absl::StatusOr<Properties> ToLibrdkafka(const KafkaSettings& settings,
                                        const KafkaLibrary& library = KafkaLibrary::Linked());

}  // namespace walpost
