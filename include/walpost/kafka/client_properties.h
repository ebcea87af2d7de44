// librdkafka's settings for each kind of client that walpost makes.
#pragma once

#include "walpost/config/settings.h"
#include "walpost/ports/record_sink.h"

namespace walpost {

// The version of librdkafka that has fetch.queue.backoff.ms.
inline constexpr int kFetchQueueBackoffSince = 0x020200ff;

// The timeouts. The others take these as `common`, and Client adds the brokers and the login.
Properties CommonProperties(const KafkaSettings& kafka);

// For one record at a time.
Properties LoneProducerProperties(const KafkaSettings& kafka, const Properties& common);
// For the stream of a session.
Properties ProducerProperties(const KafkaSettings& kafka, const Properties& common,
                              Transactions transactions);

Properties ConsumerProperties(Properties common);
// For a consumer that reads much.
Properties ScannerProperties(const Properties& common);
// For a consumer whose questions about a topic make the brokers create it, if they do that.
Properties TopicCreatorProperties(const Properties& common);

}  // namespace walpost
