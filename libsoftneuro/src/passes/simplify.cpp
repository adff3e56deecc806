#include "passes/simplify.hpp"

#include "passes/simplify/editor.hpp"

namespace softneuro {

void simplify(Net& net, const Texts& keep) { Editor(net, keep).finish(); }

}  // namespace softneuro
