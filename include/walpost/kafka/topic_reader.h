#pragma once

#include <cstdint>
#include <string>

#include "walpost/kafka/client.h"
#include "walpost/relay/sink.h"

namespace walpost {

// Sink::Read on a consumer, which joins no group and so needs no right to one.
absl::Status ReadTopic(const Client& consumer, const Host& host, const std::string& name,
                       int64_t tail, Sink::Visitor visitor);

}  // namespace walpost
