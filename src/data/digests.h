#pragma once

#include "base/files.h"
#include "data/dataset.h"

// Knowing examples by their content.

namespace gradus {

/// Fills in the `digests` of one of the data's splits. Those of a large folder are cached, so that a later
/// start reads only the files whose stamp has changed.
void read_digests(const Dataset& data, Split& split, int threads);

/// The eight lowest digests of a split, in hexadecimal. Data that has one of them shares examples with it.
std::string sample_of_digests(const Split& split);

bool holds_some_of(const Split& split, const std::string& sample);

/// One hash of the digests of all splits.
std::string content_digest(const Dataset& data);

}  // namespace gradus
