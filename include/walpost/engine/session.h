#pragma once

#include "walpost/engine/checkpointer.h"
#include "walpost/engine/dispatcher.h"
#include "walpost/engine/send_window.h"

namespace walpost {

// What a feed delivers through, for the life of one producer. Any failure ends the session, and the
// next starts from what is stored, so a first start, a reconnect and a takeover are one path.
struct Session {
  SendWindow& window;
  Checkpointer& checkpointer;
  Dispatcher& dispatcher;
};

}  // namespace walpost
