// Stands in for the toolkit's header.
#include <emulator/groups.hpp>
