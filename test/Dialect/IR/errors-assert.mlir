// RUN: qops-opt %s --split-input-file --verify-diagnostics

func.func @no_such_value(%ok: i1, %n: index) {
  // expected-error @+1 {{in its message that stands for none of its 1 values}}
  qops.assert %ok, "{1}" (%n : index)
  return
}

// -----

func.func @too_many(%ok: i1, %n: index) {
  // expected-error @+1 {{has 5 values in its message, expected at most 4}}
  qops.assert %ok, "{0} {0} {0} {0} {0}" (%n : index)
  return
}
