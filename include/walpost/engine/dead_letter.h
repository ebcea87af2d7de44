// Dead letters: a bad event's row, whole, with why it failed. docs/reference/stored-formats.md
// gives the format.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "walpost/config/settings.h"
#include "walpost/pipeline/pipeline.h"
#include "walpost/position/position.h"

namespace walpost {

// The JSON text of a dead letter. It holds the row's values as they are, and escapes them only as
// it is written, since a row may be too large to hold twice.
class LetterValue {
 public:
  enum class Form { kJson, kString, kBase64String };

  void Append(Form form, std::string bytes) { pieces_.push_back({form, std::move(bytes)}); }
  // Passes the text to `write` in short slices, until that fails.
  absl::Status Write(absl::FunctionRef<absl::Status(absl::string_view)> write) const;

 private:
  struct Piece {
    Form form;
    std::string bytes;
  };

  std::vector<Piece> pieces_;
};

// The value of the dead letter for a change, or for a logical message.
LetterValue DescribeChange(const Table& table, const Plan& plan, const Change& change,
                           const Provenance& provenance);
LetterValue DescribeMessage(absl::string_view prefix, std::string content,
                            const Provenance& provenance);

struct DeadLetter {
  HeldEvent event;
  std::string origin;  // The table, or the message's prefix.
  std::string topic;   // Where it was bound, if it got as far as having a topic.
  LetterValue value;
};

// Passes the letter to `send` as one record, or in numbered parts if it exceeds `limit_bytes`.
absl::Status SplitDeadLetter(const DeadLetter& letter, const Settings& settings, size_t limit_bytes,
                             absl::FunctionRef<absl::Status(const EncodedRecord&)> send);

}  // namespace walpost
