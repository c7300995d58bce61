!c = tensor<2x?xi8>

func.func @main(%past: !c {qops.cache}, %new: !c, %at: tensor<2xi32>, %length: index) -> !c {
  %y = qops.append %past, %new at(%at) length(%length) axis = 1 : (!c, !c, tensor<2xi32>, index) -> !c
  return %y : !c
}

func.func @lowered(%past: !c, %new: !c, %buffer: memref<2x?xi8>, %shared: index) {
  %y = qops.append_in_place %past, %new shared(%shared) axis = 1 into %buffer
      : (!c, !c, memref<2x?xi8>, index) -> !c
  return
}
