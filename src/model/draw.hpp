#pragma once

#include "core/field.hpp"
#include "core/streams.hpp"
#include "model/mixture.hpp"

namespace driftback {

/// Sets these rows of `position` to draws of `law`, each of which depends only on the stream and its id.
void draw(const Mixture& law, Stream stream, IdRange ids, Field& position);

/// The same draws in double precision, on the host.
Points draw(const Mixture& law, Stream stream, IdRange ids);

}  // namespace driftback
