#pragma once

#include <string>

namespace walpost {

// The columns in which an outbox event router finds the parts of an event.
struct RouterColumns {
  std::string id;
  std::string key;
  std::string route;
  std::string payload;
  std::string type;       // May be empty.
  std::string timestamp;  // May be empty.
};

}  // namespace walpost
