#include "passes/simplify.hpp"

#include "passes/simplify/rewrites.hpp"

namespace softneuro {
namespace {

void simplify_subnets(Editor& /*editor*/, Layer& layer) {
  for (const auto& [name, value] : layer.params) {
    if (const auto* subnet = std::get_if<Subnet>(&value)) {
      Net body = **subnet;
      simplify(body);
      layer.params.set(name, std::make_shared<const Net>(std::move(body)));
    }
  }
}

}  // namespace

void simplify(Net& net, const Texts& keep) {
  Editor editor(net, keep);
  editor.sweep(remove_identity);
  editor.sweep(matmul_to_dense());  // before a weight's transpose is folded into a copy
  editor.sweep(fold_constant);
  editor.sweep(matmul_to_dense());
  editor.sweep(recognize_activation);
  editor.sweep(recognize_norm);
  editor.sweep(fold_pad);
  editor.sweep(fold_affine);
  editor.sweep(hoist_affine);
  editor.sweep(fold_affine);
  editor.sweep(simplify_subnets);
  editor.finish();
}

}  // namespace softneuro
