//===- KernelRequests.cpp - The schedules that a user asks for ------------===//

#include "KernelRequests.h"

#include "qops/Dialect/IR/AttributeNames.h"

using namespace mlir;
using namespace mlir::qops;

FailureOr<SmallVector<KernelRequest, 0>>
qops::getRequests(func::FuncOp function) {
  Attribute attribute = function->getDiscardableAttr(kCpuScheduleAttrName);
  auto all = dyn_cast_if_present<StringAttr>(attribute);
  SmallVector<KernelRequest, 0> requests;
  size_t count = 0;
  function.walk([&](linalg::GenericOp op) {
    std::optional<SumOfProducts> products = SumOfProducts::match(op);
    if (!products)
      return;
    bool isUsers = !op->hasAttr(kSumBlockAttrName);
    count += isUsers;
    requests.push_back({*products, all && isUsers ? all.getValue() : ""});
  });
  if (all || !attribute)
    return requests;
  auto each = dyn_cast<ArrayAttr>(attribute);
  if (!each || each.size() != count ||
      !llvm::all_of(each, llvm::IsaPred<StringAttr>))
    return emitError(function.getLoc())
           << kCpuScheduleAttrName << " is " << attribute
           << ", expected a string, or a list of " << count
           << ": one for each contraction";
  auto schedule = each.getAsValueRange<StringAttr>().begin();
  for (KernelRequest &request : requests)
    if (!request.products.op->hasAttr(kSumBlockAttrName))
      request.schedule = *schedule++;
  return requests;
}

FailureOr<KernelChoice> qops::chooseKernel(const KernelRequest &request,
                                           ArrayRef<KernelChoice> ranked,
                                           const CpuTarget &target) {
  constexpr int64_t kLargestTask = 1 << 20;
  auto refuse = [&] {
    return emitError(request.products.op->getLoc())
           << kCpuScheduleAttrName << " is '" << request.schedule << "', ";
  };
  if (ranked.empty())
    return refuse() << "but this runs as plain vector loops";
  auto [name, size] = request.schedule.split('/');
  const auto *found =
      llvm::find_if(ranked, [name = name](const KernelChoice &choice) {
        return name.empty() || choice.name == name;
      });
  if (found == ranked.end())
    return refuse() << "expected for " << target.name
                    << " one of, from the best: "
                    << llvm::join(llvm::map_range(
                                      ranked, std::mem_fn(&KernelChoice::name)),
                                  " ");
  KernelChoice choice = *found;
  if (!request.schedule.contains('/'))
    return choice;
  if (choice.taskSize == 0)
    return refuse() << "but " << choice.name << " takes no task size";
  if (size.getAsInteger(10, choice.taskSize) || choice.taskSize < 1 ||
      choice.taskSize > kLargestTask)
    return refuse() << "expected a task size from 1 to " << kLargestTask;
  choice.taskSize = llvm::divideCeilSigned(choice.taskSize, choice.taskStep) *
                    choice.taskStep;
  return choice;
}
