#pragma once

namespace driftback {

/// Asks long loops in this process to stop. Safe in a signal handler.
void request_stop();
/// The same, once this many seconds have passed.
void request_stop_in(double seconds);

bool stop_requested();

/// Throws an Error with the status `stopped` if a stop was requested. Ranks learn of a stop at different
/// moments, so call it only where they go on to agree on errors.
void check_stop();

}  // namespace driftback
