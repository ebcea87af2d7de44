// Turns libpq's errors into the faults of base/fault.h.
#pragma once

#include <libpq-fe.h>

#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace walpost {

// What the server said of a statement that failed. The detail is left out, as it may quote a row.
struct SqlError {
  static SqlError Of(const PGresult* result);

  // An outage if a new session may do well, and otherwise fatal. A missing right has the code
  // PermissionDenied.
  absl::Status ToStatus() const;

  std::string state;  // The SQLSTATE. Empty if libpq itself failed.
  std::string severity;
  std::string schema;  // Of the table that the error is about, if it names one.
  std::string message;
};

// The SQLSTATE of an error that came from the server, or empty.
std::string SqlStateOf(const absl::Status& status);

// For an error of a query on users' rows. The server's words for a value that it cannot convert or
// compute quote that value, so they are replaced.
absl::Status WithoutData(const absl::Status& status);

// A connection that could not be made. libpq gives no code for that, only its text, in which
// verbose mode puts the SQLSTATEs.
struct ConnectError {
  // Fatal only if the server, or the check of its certificate, has refused the connection.
  absl::Status ToStatus() const;

  std::string text;
  std::string user;
  bool needs_password = false;
  bool replication = false;
};

// libpq's text as one line, without the places in the server's source.
std::string OneLine(absl::string_view text);

}  // namespace walpost
