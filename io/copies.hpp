// Files with the same bytes. One on each side of a split would make a model look better than it is.
#pragma once

#include "io/data_set.hpp"

namespace signet::io {

// Sets Sample::twins, and keeps one of the twins in each class. Twins in different classes stay for now, since
// only one of those classes may be chosen.
void drop_copies_within_classes(DataSet& data);

// Keeps twins in one part only.
void drop_copies_across_parts(DataSet& data);

}  // namespace signet::io
