// The one source that differs between the two programs.
#include "methods.hpp"

bool compare::is_child_program() {
#ifdef GRIDFOLD_COMPARE_CHILD
  return true;
#else
  return false;
#endif
}
