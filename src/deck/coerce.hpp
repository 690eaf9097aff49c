#pragma once

#include "deck/schema.hpp"
#include "deck/value.hpp"

namespace driftback {

/// The entry's value in the one form that its key's type is stored in, or an InputError.
Value coerce(const Key& key, const Document::Entry& entry);

}  // namespace driftback
