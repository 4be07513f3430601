#include "tasks/version.hpp"

namespace signet {

std::string_view version() { return SIGNET_VERSION; }

}  // namespace signet
