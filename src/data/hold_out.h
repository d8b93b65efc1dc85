#pragma once

#include "data/dataset.h"

namespace gradus {

/// Takes a fraction of each class out of a split, and returns it. The choice depends on the data alone:
/// for image files on their names, so that adding a file moves at most one other between the splits.
/// A group stays whole, so with groups the fractions are only as near as those allow.
Split hold_out(Split& whole, double fraction);

}  // namespace gradus
