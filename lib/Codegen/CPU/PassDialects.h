//===- PassDialects.h - What the generated pass classes need ----*- C++ -*-===//

#ifndef QOPS_LIB_CODEGEN_CPU_PASSDIALECTS_H
#define QOPS_LIB_CODEGEN_CPU_PASSDIALECTS_H

#include "Codegen/PassDialects.h"
#include "qops/Codegen/CPU/Passes.h"

#endif // QOPS_LIB_CODEGEN_CPU_PASSDIALECTS_H
