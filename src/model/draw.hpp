#pragma once

#include "core/field.hpp"
#include "core/streams.hpp"
#include "model/mixture.hpp"

namespace driftback {

/// Sets each owned row of `position` to a draw of `law` that depends only on the stream and the row's id.
void draw(const Mixture& law, Stream stream, Field& position);

/// The same draws in double precision, on the host.
Points draw(const Mixture& law, Stream stream, IdRange ids);

}  // namespace driftback
