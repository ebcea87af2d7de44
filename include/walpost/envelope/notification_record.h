#pragma once

#include "absl/strings/string_view.h"
#include "walpost/base/arena.h"
#include "walpost/model/notification.h"
#include "walpost/model/record.h"

namespace walpost {

// What Debezium's sink channel hands to the first transform. It borrows from all three arguments.
Record NotificationRecord(const Notification& notification, absl::string_view topic, Arena& arena);

}  // namespace walpost
